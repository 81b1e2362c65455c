"""Parquet. A column that is not requested may be of any type."""

import io
import json
from collections.abc import Iterator

import polars as pl

from foreseal.schema.errors import BadData
from foreseal.schema.formats import FileReading
from foreseal.settings import Limits
from foreseal.tables.raw import ColumnRequest, RawTable, check_cells, check_rows
from foreseal.tables.typed_frames import from_typed


def read_parquet(content: bytes, request: ColumnRequest, reading: FileReading, limits: Limits) -> RawTable:
    """Runs in the child process."""
    try:
        return _read(content, request, reading, limits)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise BadData("it is a Parquet file that is damaged or cut short; upload it again") from None


def _read(content: bytes, request: ColumnRequest, reading: FileReading, limits: Limits) -> RawTable:
    file = pl.scan_parquet(content)
    rows = file.select(pl.len()).collect().item()
    check_rows(rows, limits)
    file = file.with_columns(_range_index(content, rows, file.collect_schema().names()))
    schema = file.collect_schema()
    names, types = schema.names(), schema.dtypes()
    read = []
    for name, position in request.locate(names, limits).items():
        if not (types[position].is_nested() or types[position] == pl.Duration):
            read.append(position)
        elif request.names(name):
            raise BadData(
                f"column '{name}' holds {types[position].base_type()} values; write it as text, numbers or dates"
            )
    check_cells(rows * len(read), limits)

    def unread() -> Iterator[pl.Series]:
        for position in sorted(set(range(len(names))) - set(read)):
            yield file.select(pl.when(pl.nth(position).is_not_null()).then(True)).collect().to_series()

    return from_typed(file.select(pl.nth(read)).collect(), unread(), reading)


def _range_index(content: bytes, rows: int, names: list[str]) -> list[pl.Expr]:
    """pandas stores a named index of consecutive ids as a note of its start and step, and not as a column."""
    try:
        indexes = json.loads(pl.read_parquet_metadata(io.BytesIO(content))["pandas"])["index_columns"]
        return [
            (pl.int_range(pl.len(), dtype=pl.Int64) * index["step"] + index["start"]).alias(index["name"])
            for index in indexes
            if isinstance(index, dict) and isinstance(index["name"], str) and index["name"] not in names
            # Another program may have dropped rows and kept the note.
            if len(range(index["start"], index["stop"], index["step"])) == rows
        ]
    except (LookupError, TypeError, ValueError):
        return []
