"""JSON Lines, or a JSON array of objects. Numbers keep their spelling, so a long id loses no digit."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from foreseal.schema.errors import BadData
from foreseal.schema.formats import FileReading
from foreseal.settings import Limits
from foreseal.tables.raw import ColumnRequest, RawTable, check_cells, check_columns, check_rows

_ONE_OBJECT_A_ROW = "write one object for each row, as pandas does with orient='records'"


class _Fraction(str):
    """A number with a decimal point or an exponent, as it was written."""


_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=_Fraction, parse_constant=lambda word: None if word == "NaN" else word
)


def read_json(text: bytes, request: ColumnRequest, reading: FileReading, limits: Limits) -> RawTable:
    """Runs in the child process. A key that a row lacks is a missing value."""
    records: dict[int, dict[str, Any]] = {}
    keys: dict[str, Any] = {}
    for number, record in _parse(text):
        if not isinstance(record, dict):
            raise BadData(f"row {number} is JSON, but not an object; {_ONE_OBJECT_A_ROW}")
        if any(value is not None for value in record.values()):
            records[number] = record
        keys |= record
        check_rows(len(records), limits)
        check_columns(len(keys), limits)
    if len(records) == 1 and all(isinstance(value, dict | list) for value in keys.values()):
        raise BadData(f"it is a single JSON object; {_ONE_OBJECT_A_ROW}")
    header = list(keys)
    positions = request.locate(header, limits)
    check_cells(len(records) * len(positions), limits)
    columns, typed = {}, []
    for name, position in positions.items():
        cells = [record.get(header[position]) for record in records.values()]
        kinds = set(map(type, cells))
        if kinds.isdisjoint((dict, list)):
            columns[name] = pl.Series([str(cell) if cell is not None else None for cell in cells], dtype=pl.String)
            typed += [name] if _Fraction in kinds else []
        elif request.names(name):
            raise BadData(f"column '{name}' holds lists or objects; write it as text, numbers or dates")
    return RawTable(columns, pl.Series(list(records), dtype=pl.UInt32), reading, typed)


def _parse(text: bytes) -> Iterator[tuple[int, Any]]:
    line = 0
    try:
        if re.match(rb"\s*\[", text):
            yield from enumerate(_DECODER.decode(text.decode()), 1)
            return
        for line, content in enumerate(text.split(b"\n")):
            if content.strip():
                yield line + 1, _DECODER.decode(content.decode())
    except (json.JSONDecodeError, RecursionError) as error:
        line += getattr(error, "lineno", 1)
        raise BadData(f"line {line} is not valid JSON; {_ONE_OBJECT_A_ROW}, each on one line") from None
