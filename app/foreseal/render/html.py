"""The report as one page, with no script and nothing to fetch."""

from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from foreseal.render.plots.canvas import draw
from foreseal.render.sections import outline_of
from foreseal.schema.evaluations import NoteView
from foreseal.schema.report import Report


def render_html(report: Report, notes: Sequence[NoteView]) -> str:
    return _templates().get_template("report.html").render(outline=outline_of(report, notes))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("foreseal.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["svg"] = lambda spec: draw(spec, font="Helvetica, Arial, sans-serif")
    return templates
