"""The report as PDF. The outline reaches Typst as JSON input, never as source."""

import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from foreseal.approval import Judgement
from foreseal.render.outline import Status
from foreseal.render.sections import outline_of
from foreseal.schema.errors import MissingExtra
from foreseal.schema.evaluations import NoteView
from foreseal.schema.report import Report, WithheldLook

if TYPE_CHECKING:
    from typst import Fonts


def render_pdf(report: Report | WithheldLook, notes: Sequence[NoteView], judgement: Judgement | None = None) -> bytes:
    try:
        import typst
    except ImportError as error:
        raise MissingExtra(
            "PDF reports need the extra `pdf`: install Foreseal with it, or use the HTML view"
        ) from error
    return typst.compile(
        (files("foreseal.render") / "templates/report.typ").read_bytes(),
        font_paths=_fonts(),
        sys_inputs={"outline": json.dumps(outline_of(report, notes, judgement), default=_plain)},
        timestamp=int(report.issued_at.timestamp()),
    )


@cache
def _fonts() -> "Fonts":
    """Typst's own, which set the report, and the system's, for the scripts that those lack."""
    from typst import Fonts

    return Fonts()


def _plain(part: object) -> dict[str, Any]:
    fields = {"kind": type(part).__name__, **vars(part)}
    if isinstance(part, Status):
        fields["sign"] = part.sign
    return fields
