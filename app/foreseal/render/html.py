"""The report as one page, with no script and nothing to fetch."""

from collections.abc import Sequence

from foreseal.approval import Judgement
from foreseal.render.sections import outline_of
from foreseal.render.templating import template
from foreseal.schema.evaluations import NoteView
from foreseal.schema.report import Report, WithheldLook


def render_html(report: Report | WithheldLook, notes: Sequence[NoteView], judgement: Judgement | None = None) -> str:
    return template("report.html").render(outline=outline_of(report, notes, judgement))
