"""Delimited text. It is parsed a batch of rows at a time, so only the requested columns are ever held whole."""

import re
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from foreseal.schema.errors import BadData, TooLarge
from foreseal.schema.formats import FileReading
from foreseal.settings import MIB, Limits
from foreseal.tables.layout import Layout, explain_fault, find_layout
from foreseal.tables.raw import ColumnRequest, RawTable, blank_rows, check_cells, check_rows, keep_rows

_SPARE_SPACES = re.compile(rb'("[^"]*+")|^ +| ++$| +(?= )', re.MULTILINE)


def read_delimited(text: bytes, request: ColumnRequest, reading: FileReading, limits: Limits) -> RawTable:
    layout = find_layout(text, request)
    positions = request.locate(layout.header, limits)
    lines = text.count(b"\n")
    check_cells(lines * len(positions), limits)
    # Short rows are padded, so a small file under a wide header could fill the memory.
    if lines * len(layout.header) > 8 * len(text) + 16 * MIB:
        raise TooLarge("its rows are far shorter than its header, and too many to fill out with missing cells")
    if layout.separator == " ":
        text = _SPARE_SPACES.sub(rb"\1", text)

    def parse(standard: bytes) -> RawTable:
        columns, rows = _gather(_batches(standard, layout), layout, positions, limits)
        if lines > layout.lines + len(rows) and b'"' in standard:
            _check_not_swallowed(_batches(standard, layout), layout)
        return RawTable(columns, rows, reading.model_copy(update={"separator": layout.separator}))

    # polars would keep the quotes of a cell that has a space before them.
    if layout.separator == " " or b'"' not in text or b' "' not in text:
        with suppress(pl.exceptions.PolarsError):
            return parse(text)
    text = _standard_quoting(text, layout)
    try:
        return parse(text)
    except pl.exceptions.PolarsError:
        raise explain_fault(text, layout) from None


def _batches(text: bytes, layout: Layout) -> Iterator[tuple[int, pl.DataFrame]]:
    """The rows under the header, and the number of the first in each batch."""
    skip, row = layout.lines, layout.header_row + 1
    if text.startswith(b"x"):  # polars would take "x^" for the start of a zlib stream, and unpack it.
        text, skip = b"\n" + text, skip + 1
    cells = pl.scan_csv(
        text,
        has_header=False,
        separator=layout.separator,
        skip_lines=skip,
        schema={str(position): pl.String for position in range(len(layout.header) + layout.trailing_separator)},
        missing_columns="insert",
        raise_if_empty=False,
    )
    for batch in cells.collect_batches():
        yield row, batch
        row += batch.height


def _gather(
    batches: Iterator[tuple[int, pl.DataFrame]], layout: Layout, positions: dict[str, int], limits: Limits
) -> tuple[dict[str, pl.Series], pl.Series]:
    columns = {name: pl.Series(dtype=pl.String) for name in positions}
    rows = pl.Series(dtype=pl.UInt32)
    for first_row, batch in batches:
        blank = blank_rows(batch.iter_columns(), batch.height)
        requested = {name: batch.to_series(position) for name, position in positions.items()}
        kept, numbers = keep_rows(requested | {"": batch.to_series(-1)}, first_row, batch.height, blank)
        _check_width(kept[""], numbers, layout)
        check_rows(len(rows.append(numbers)), limits)
        for name, column in columns.items():
            column.append(kept[name])
    return columns, rows


def _check_width(last: pl.Series, rows: pl.Series, layout: Layout) -> None:
    """Refuses the rows that the parser lets pass, though their cells may be under the wrong names."""
    if layout.trailing_separator and (filled := last != "").any():
        raise BadData(
            f"row {rows.filter(filled)[0]} has more cells than the header; "
            f"a cell that holds {layout.separator!r} must be in double quotes"
        )
    if layout.separator == " " and last.has_nulls():
        raise BadData(
            f"row {rows.filter(last.is_null())[0]} has fewer cells than the header. Where spaces separate cells, "
            "nothing shows which one is empty, so write NA in it"
        )


def _check_not_swallowed(batches: Iterator[tuple[int, pl.DataFrame]], layout: Layout) -> None:
    """Two stray quotes in one column, such as ditto marks, make a single cell of all the rows between them."""
    if len(layout.header) == 1:
        return
    for first_row, batch in batches:
        for column in batch.iter_columns():
            if not (breaks := column.str.count_matches("\n", literal=True)).sum():
                continue
            whole_rows = column.str.count_matches(layout.separator, literal=True) == breaks * (batch.width - 1)
            opened_alone = column.str.head(1).is_in(["\n", layout.separator])
            if (swallowing := whole_rows & ((breaks > 2) | (opened_alone & (breaks > 0)))).any():
                row = first_row + swallowing.arg_true()[0]
                raise BadData(f"row {row} has a double quote that takes the rows below it into one cell; remove it")


def _standard_quoting(text: bytes, layout: Layout) -> bytes:
    """Mends harmless things that polars refuses: spaces around quotes, the inch in 5'10", and long blank rows."""
    mark = re.escape(layout.separator.encode())
    padding = b"" if layout.separator == " " else b" *+"
    quoted = rb'%s(?P<quoted>"(?:[^"]|"")*+")%s(?=%s|$)' % (padding, padding, mark)
    inner_quote = rb' *+(?P<bare>[^%s\n"]++"[^%s\n]*+)' % (mark, mark)
    cells = re.compile(rb"^%s++$|(?:^|(?<=%s))(?:%s|%s)" % (mark, mark, quoted, inner_quote), re.MULTILINE)

    def mend(cell: re.Match[bytes]) -> bytes:
        return b'"%s"' % cell["bare"].replace(b'"', b'""') if cell["bare"] else cell["quoted"] or b""

    *above, body = text.split(b"\n", layout.lines)
    return b"\n".join([*above, cells.sub(mend, body)])
