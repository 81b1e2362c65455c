"""Delimited text. The declared columns locate the header and the separator."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from math import inf

import charset_normalizer
import polars as pl

from foreseal.schema.errors import BadData, TooLarge
from foreseal.schema.formats import Format
from foreseal.settings import MIB, Limits
from foreseal.tables.grid import HEADER_ROWS, Grid, Wanted, check_cells, check_rows, gather_rows

_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: list[str]
    header_row: int
    lines: int
    """Up to the header's end. A quoted cell can span several."""
    below: list[list[str]]
    """The first few rows under the header."""

    @property
    def trailing_separator(self) -> bool:
        """Whether rows end in a separator that the header lacks, as some exports write them."""
        filled = [row for row in self.below if any(row)]
        return bool(filled) and all(row[len(self.header) :] == [""] for row in filled)


def read_delimited(content: bytes, wanted: Wanted, form: Format, limits: Limits) -> Grid:
    text = _decode(content, form.encoding)
    layout = _find_layout(text, wanted)
    positions = wanted.locate(layout.header, limits)
    lines = text.count(b"\n")
    check_cells(lines * len(positions), limits)
    # Short rows are padded, so a small file under a wide header could fill the memory.
    if lines * len(layout.header) > 8 * len(text) + 16 * MIB:
        raise TooLarge("its rows are far shorter than its header, and too many to fill out with missing cells")

    def parse(regular: bytes, skip: int) -> Grid:
        if regular.startswith(b"x"):  # polars would take "x^" for the start of a zlib stream, and unpack it.
            regular, skip = b"\n" + regular, skip + 1
        cells = pl.scan_csv(
            regular,
            has_header=False,
            separator=layout.separator,
            skip_lines=skip,
            schema={str(position): pl.String for position in range(len(layout.header))},
            missing_columns="insert",
            raise_if_empty=False,
        )
        grid = gather_rows(cells, positions, layout.header_row + 1, limits)
        if lines > layout.lines + len(grid.rows) and b'"' in regular:
            _check_not_swallowed(cells, layout)
        return replace(grid, semicolons=layout.separator == ";")

    # polars would keep the quotes of a cell that has a space before them.
    if b' "' not in text:
        try:
            return parse(text, layout.lines)
        except pl.exceptions.PolarsError:
            pass  # It names no row, and refuses harmless things too, such as the quote in 5'10".
    return parse(_regularise(text, layout, limits), 0)


def _check_not_swallowed(cells: pl.LazyFrame, layout: _Layout) -> None:
    """Two stray quotes in one column, such as ditto marks, make a single cell of all the rows between them."""
    cell = pl.exclude("row")
    breaks, separators = (cell.str.count_matches(mark, literal=True) for mark in ("\n", layout.separator))
    opened_alone = cell.str.head(1).is_in(["\n", layout.separator])
    whole_rows = (separators == breaks * (len(layout.header) - 1)) & ((breaks > 2) | (opened_alone & (breaks > 0)))
    found = cells.with_row_index("row", layout.header_row + 1).filter(pl.any_horizontal(whole_rows)).head(1).collect()
    if found.height and len(layout.header) > 1:
        raise BadData(f"row {found['row'][0]} has a double quote that takes the rows below it into one cell; remove it")


def _decode(content: bytes, encoding: str | None) -> bytes:
    """The file as UTF-8, with every line ending in a line feed."""
    encodings = [encoding] if encoding else _ENCODINGS
    matches = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=inf, preemptive_behaviour=False)
    # The library ranks by likeness to prose, which a table is not: it would read a UTF-8 "≥65" as cp1252.
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise BadData(
            f"it is not an xlsx workbook, a Parquet file or text in {encoding or 'UTF-8, UTF-16 or cp1252'}; "
            "for other text, give format.encoding"
        )
    text = str(match).encode().removeprefix("\ufeff".encode()).removesuffix(b"\x1a")
    if (nul := text.find(b"\0")) >= 0:
        line = text.count(b"\n", 0, nul) + 1
        raise BadData(f"line {line} has a NUL byte, so it is damaged, is not a table, or needs format.encoding")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _find_layout(text: bytes, wanted: Wanted) -> _Layout:
    """The first row that names most of the required columns, split so as to give the most cells."""
    head = text[:MIB].decode(errors="ignore")
    best = None
    for separator in _SEPARATORS:
        rows = list(islice(_leading_rows(head, separator), HEADER_ROWS))
        for index, (row, lines) in enumerate(rows):
            score = wanted.score(row)
            rank = (score, -index if score else 0, len(row))
            if best is None or rank > best[0]:
                below = [cells for cells, _ in rows[index + 1 : -1]] or [cells for cells, _ in rows[index + 1 :]]
                best = rank, _Layout(separator, row, index + 1, lines, below)
            if wanted.required and score == len(wanted.required):
                break
    if best is None:
        raise BadData("it has no header row")
    return best[1]


def _leading_rows(head: str, separator: str) -> Iterator[tuple[list[str], int]]:
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield row, reader.line_num
    except csv.Error:
        return


def _regularise(text: bytes, layout: _Layout, limits: Limits) -> bytes:
    """The rows under the header, written again with standard quoting, or an error that names the row at fault."""
    lines = islice(io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="\n"), layout.lines, None)
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
    out = io.StringIO()
    writer = csv.writer(out, delimiter=layout.separator, lineterminator="\n")
    width, spare = len(layout.header), int(layout.trailing_separator)
    number, filled = layout.header_row, 0
    try:
        for number, row in enumerate(reader, layout.header_row + 1):
            if any(row[width:]) or (len(row) > width + spare and any(row)):
                raise BadData(
                    f"row {number} has {len(row)} cells, but the header has {width}; "
                    f"a cell that holds {layout.separator!r} must be in double quotes"
                )
            filled += any(row)
            check_rows(filled, limits)
            writer.writerow(row[:width])
    except csv.Error:
        raise BadData(
            f"row {number + 1} has a cell that opens with a double quote and does not end with one, or is too long"
        ) from None
    return out.getvalue().encode()
