"""Spreadsheets. A cell's value is read, not its display, and becomes text, so that one set of rules reads it."""

import io
import zipfile
from dataclasses import replace

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from foreseal.schema.errors import BadData
from foreseal.schema.formats import Format
from foreseal.settings import Limits
from foreseal.tables.grid import HEADER_ROWS, Grid, Wanted, check_unpacked, gather_rows, quote

_DAMAGED = "it is a damaged workbook, or an archive of something else; upload the table itself"
_EXACT_DIGITS = 15


def check_archive(content: bytes, limits: Limits) -> None:
    """The quick refusal, by the sizes that the archive declares. One that lies meets the limit on memory instead."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_unpacked(sum(member.file_size for member in archive.infolist()), limits)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise BadData(_DAMAGED) from None


def read_workbook(content: bytes, wanted: Wanted, form: Format, limits: Limits) -> Grid:
    try:
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)), wanted, form.sheet)
    except PasswordError:
        raise BadData("it is protected by a password; save a copy without one") from None
    except (CalamineError, OSError):
        raise BadData(_DAMAGED) from None
    header_row, header = _find_header(sheet, wanted)
    positions = wanted.locate(header, limits)
    body = sheet.to_python(preserve_errors=True)[header_row + 1 :]
    columns = {str(at): pl.Series([_as_text(row[at]) for row in body], dtype=pl.String) for at in range(len(header))}
    top = sheet.start[0] if sheet.start else 0
    typed = [name for name, at in positions.items() if any(_is_fraction(row[at]) for row in body)]
    grid = gather_rows(pl.LazyFrame(columns), positions, top + header_row + 2, limits)
    return replace(grid, typed=typed, sheet=sheet.name.strip())


def _choose_sheet(workbook: CalamineWorkbook, wanted: Wanted, name: str | None) -> CalamineSheet:
    """The sheet that is named, or else the only visible one with the declared columns."""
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
        raise BadData("it is empty")
    scores = [wanted.score(_find_header(sheet, wanted)[1]) for sheet in sheets]
    complete = [
        sheet.name for sheet, score in zip(sheets, scores, strict=True) if score == wanted.score(wanted.required)
    ]
    if wanted.required and len(complete) > 1:
        raise BadData(f"sheets {', '.join(map(quote, complete[:20]))} all have the declared columns; give format.sheet")
    return sheets[scores.index(max(scores))]


def _find_header(sheet: CalamineSheet, wanted: Wanted) -> tuple[int, list[str]]:
    rows = ([_as_text(cell) for cell in row] for row in sheet.to_python(nrows=HEADER_ROWS, preserve_errors=True))
    return max(enumerate(rows), key=lambda numbered: wanted.score(numbered[1]))


def _is_fraction(cell: object) -> bool:
    return isinstance(cell, float) and not cell.is_integer()


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        # A spreadsheet has rounded any longer integer. Written as it shows them, such ids are refused.
        return repr(cell).removesuffix(".0") if abs(cell) < 10**_EXACT_DIGITS else f"{cell:.{_EXACT_DIGITS}E}"
    if isinstance(cell, bool):
        return str(cell).upper()
    return cell.value if isinstance(cell, CellError) else str(cell)
