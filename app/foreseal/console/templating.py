"""The console's templates, which escape all that they are given. They share the report's blocks and style sheet."""

import hashlib
from datetime import UTC, datetime
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from foreseal import wording
from foreseal.console import statuses
from foreseal.console.labels import LABELS, in_the_forms_words
from foreseal.render.templating import template

TEMPLATES = Environment(
    loader=ChoiceLoader([PackageLoader("foreseal.console"), PackageLoader("foreseal.render")]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


@cache
def style_sheet() -> tuple[str, str]:
    """Its text, and a digest for its address, so that a browser may keep it for good."""
    text = "\n".join(TEMPLATES.get_template(name).render() for name in ("report.css", "console.css"))
    return text, hashlib.sha256(text.encode()).hexdigest()[:12]


def day(time: datetime) -> str:
    return f"{time.astimezone(UTC):%d %b %Y}".lstrip("0")


def chance(share: float) -> str:
    """No simulation shows that something is certain."""
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"


def sentence(text: str) -> str:
    """Some refusals are written to follow a colon."""
    return text[:1].upper() + text[1:] + ("." if text[-1:] not in ".?" else "")


TEMPLATES.filters = template("blocks.html").environment.filters | {
    each.__name__: each
    for each in (
        day,
        chance,
        sentence,
        in_the_forms_words,
        wording.moment,
        wording.in_words,
        wording.counted,
        wording.listed,
        wording.percent,
    )
}
TEMPLATES.globals |= {
    "labels": LABELS,
    "zip": zip,
    "style_sheet": style_sheet,
    "statuses": statuses,
    "place_in_series": wording.place_in_series,
}
