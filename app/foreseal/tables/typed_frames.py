"""What Parquet and the statistical packages share: columns that have types, and nulls of their own."""

from collections.abc import Iterable
from itertools import chain

import polars as pl

from foreseal.schema.formats import FileReading
from foreseal.tables.columns import as_text
from foreseal.tables.raw import RawTable, blank_rows, keep_rows


def from_typed(frame: pl.DataFrame, unread: Iterable[pl.Series], reading: FileReading) -> RawTable:
    """`unread` gives the file's other columns. They are used only to tell whether a row is blank."""
    columns = {column.name.strip(): _simplified(column) for column in frame.iter_columns()}
    blank = blank_rows(chain(columns.values(), unread), frame.height)
    typed = [name.strip() for name, kind in frame.schema.items() if kind.is_numeric()]
    return RawTable(*keep_rows(columns, 1, frame.height, blank), reading, typed)


def _simplified(column: pl.Series) -> pl.Series:
    """Numbers and timestamps stay as they are, which is far quicker than text. All else becomes text."""
    kind = column.dtype
    if kind.is_float():
        return column.fill_nan(None)
    if kind == pl.Datetime:
        return column.dt.cast_time_unit("us")
    if kind == pl.Binary:
        return _from_binary(column)
    return column if kind.is_integer() else as_text(column)


def _from_binary(column: pl.Series) -> pl.Series:
    """Text that was stored as bytes, as pandas gets it from SAS; or else a UUID or a hash, in hexadecimal."""
    try:
        text = column.cast(pl.String)
        if not text.str.contains(r"[\x00-\x08]").any():
            return text
    except pl.exceptions.PolarsError:
        pass
    return column.bin.encode("hex").str.replace("^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5")
