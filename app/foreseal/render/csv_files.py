"""Tables as CSV. No text from a user can become a spreadsheet's formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from foreseal.render.outline import Cell, Table
from foreseal.schema.report import Report

Value = str | float | None

_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")
"""The start of a cell, also where a spreadsheet that expects another separator would take one to start."""
_NUMBERS = ("estimate", "lower", "upper", "standard_error", "scale", "method", "reason")


def results_csv(report: Report) -> str:
    """Every result of every analysis, unrounded. The primary analysis has no name."""
    analyses = [("", report.results), *((each.id, each.results) for each in report.analyses or [])]
    rows = (
        [
            *(id, result.metric, result.threshold),
            *((result.subgroup.column, result.subgroup.level) if result.subgroup else ("", "")),
            *(getattr(result, name) for name in _NUMBERS),
        ]
        for id, results in analyses
        for result in results
    )
    return _write([["analysis", "metric", "threshold", "subgroup", "level", *_NUMBERS], *rows])


def table_csv(table: Table) -> str:
    """As the page shows it, with the mark by which spreadsheets know UTF-8."""

    def text(cell: Cell) -> str:
        return f"{cell.text} [{cell.note}]" if cell.note else cell.text

    rows = [[column.title for column in table.columns], *([*map(text, row)] for row in table.rows)]
    return "\N{ZERO WIDTH NO-BREAK SPACE}" + _write(rows)


def _write(rows: Iterable[Sequence[Value]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [_FORMULA.sub(r"\1'", each) if isinstance(each, str) else each for each in row] for row in rows
    )
    return text.getvalue()
