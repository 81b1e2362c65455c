"""Excel workbooks. A cell's value is read, not its display, and becomes text, so that one set of rules reads it."""

import io
import zipfile
import zlib
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from foreseal.schema.errors import BadData
from foreseal.schema.formats import FileReading
from foreseal.schema.matching import column_key
from foreseal.settings import Limits
from foreseal.tables.raw import HEADER_ROWS, ColumnRequest, RawTable, blank_rows, check_rows, keep_rows, quote
from foreseal.tables.sheet_markup import read_markup

_EXACT_DIGITS = 15


def read_workbook(content: bytes, request: ColumnRequest, reading: FileReading, limits: Limits) -> RawTable:
    """Runs in the child process."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _choose_sheet(workbook, request, reading.format.sheet)
        markup = read_markup(content, sheet.name)
    except (CalamineError, OSError, ParseError, zipfile.BadZipFile, zlib.error, LookupError, ValueError):
        raise BadData("it is a damaged workbook, or an archive of something else; upload the table itself") from None
    header_row, header = _find_header(sheet, request)
    positions = request.locate(header, limits)
    top, left = sheet.start or (0, 0)
    first_row = top + header_row + 2
    for name, position in positions.items():
        if row := markup.uncalculated(left + position, first_row):
            raise BadData(
                f"column '{name}', row {row}, has a formula that seems never to have been calculated. Open the "
                "workbook in a spreadsheet, recalculate it all, and paste the column over itself as values"
            )
    body = sheet.to_python(preserve_errors=True)[header_row + 1 :]
    _fill_merged(body, sheet, positions, first_row)

    def text(position: int) -> pl.Series:
        return pl.Series([_as_text(row[position]) for row in body], dtype=pl.String)

    blank = blank_rows(map(text, range(len(header))), len(body))
    columns, rows = keep_rows({name: text(at) for name, at in positions.items()}, first_row, len(body), blank)
    check_rows(len(rows), limits)
    found = {
        "sheet": sheet.name.strip(),
        "other_sheets": len(workbook.sheet_names) - 1 or None,
        "hidden_rows": len(set(markup.hidden_rows).intersection(rows)) or None,
    }
    typed = [name for name, at in positions.items() if any(_is_fraction(row[at]) for row in body)]
    return RawTable(columns, rows, reading.model_copy(update=found), typed)


def _choose_sheet(workbook: CalamineWorkbook, request: ColumnRequest, name: str | None) -> CalamineSheet:
    """The sheet that is named, or else the visible one with the requested columns, if no other is much like it."""
    worksheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if name is None:
        names = [sheet.name for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        names = [sheet.name for sheet in worksheets if sheet.name.strip().casefold() == name.casefold()]
        if not names:
            present = ", ".join(quote(sheet.name) for sheet in worksheets[:20])
            raise BadData(f"it has no sheet {quote(name)}, which format.sheet names; its sheets are {present}")
    sheets = [sheet for sheet in map(workbook.get_sheet_by_name, names) if sheet.height]
    if not sheets:
        raise BadData("it is empty, or its sheets are hidden and need format.sheet")
    best = max(sheets, key=lambda sheet: request.score(_find_header(sheet, request)[1]))
    header = _find_header(best, request)[1]
    if request.required and request.score(header) == request.score(request.required):
        alike = [sheet.name for sheet in sheets if _resembles(sheet, request, header)]
        if len(alike) > 1:
            raise BadData(
                f"sheets {', '.join(map(quote, alike[:20]))} have all or most of the same columns; give format.sheet, "
                "or put their rows on one sheet if they belong together"
            )
    return best


def _resembles(sheet: CalamineSheet, request: ColumnRequest, header: list[str]) -> bool:
    """Whether the sheet has most of the required columns, or most of the header's. It may hold more of the rows."""
    for names in (request.required, header):
        wanted = ColumnRequest(list({column_key(name) for name in names} - {""}))
        if 2 * wanted.score(_find_header(sheet, wanted)[1]) > len(wanted.required):
            return True
    return False


def _find_header(sheet: CalamineSheet, request: ColumnRequest) -> tuple[int, list[str]]:
    rows = ([_as_text(cell) for cell in row] for row in sheet.to_python(nrows=HEADER_ROWS, preserve_errors=True))
    return max(enumerate(rows), key=lambda numbered: request.score(numbered[1]))


def _fill_merged(body: list[Any], sheet: CalamineSheet, positions: dict[str, int], first_row: int) -> None:
    """Cells that are merged down a column all have the value that it shows. The file holds it only in the first."""
    left = sheet.start[1] if sheet.start else 0
    names = {position: name for name, position in positions.items()}
    for (top, start), (bottom, end) in sheet.merged_cell_ranges:
        first, position = top + 1 - first_row, start - left
        if not (0 <= first < len(body) and 0 <= position < len(body[first])) or body[first][position] == "":
            continue
        if end > start and (name := next((names[at] for at in names if position <= at <= end - left), None)):
            raise BadData(
                f"column '{name}', row {top + 1}, is merged with its neighbour; unmerge the cells and give each its "
                "value, or delete the row if it is a heading or a note"
            )
        for row in body[first + 1 : first + 1 + bottom - top]:
            row[position] = body[first][position]


def _is_fraction(cell: object) -> bool:
    return isinstance(cell, float) and not cell.is_integer()


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        # A spreadsheet has rounded any longer integer. With this exponent it is still a number, but no id.
        return repr(cell).removesuffix(".0") if abs(cell) < 10**_EXACT_DIGITS else f"{cell:.0f}e+00"
    if isinstance(cell, bool):
        return str(cell).upper()
    return cell.value if isinstance(cell, CellError) else str(cell)
