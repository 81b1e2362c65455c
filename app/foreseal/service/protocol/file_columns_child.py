"""What a child process runs to list a file's columns."""

import json
from dataclasses import replace

from foreseal.schema.base import Record
from foreseal.schema.errors import BadData
from foreseal.schema.formats import FileReading, Format
from foreseal.settings import Limits
from foreseal.tables import Table
from foreseal.tables.formats import read_raw
from foreseal.tables.levels import level_names
from foreseal.tables.raw import ColumnRequest, RawTable

_EVERY_COLUMN = ColumnRequest([], others=True)
_MOST_LEVELS, _MOST_SPELLINGS = 20, 200
_FIRST_ROWS = 1000
"""Enough to pass over a column of ids or measurements without reading all of it."""


class FileColumns(Record):
    names: list[str]
    rows: int
    reading: FileReading
    levels: dict[str, list[str]]
    """Of each column that has few. It never says how often one occurs."""


def read(parts: list[bytes]) -> list[bytes]:
    order = json.loads(parts[0])
    try:
        raw = read_raw(parts.pop(), _EVERY_COLUMN, Format.model_validate_json(parts[1]), Limits(**order["limits"]))
    except BadData as error:
        raise BadData(f"The file cannot be read: {error}.") from None
    if raw.rows.is_empty() or not raw.columns:
        raise BadData("The file needs a header that names its columns, and rows under it.")
    levels = {name: few for name in raw.columns if (few := _few_levels(raw, name))}
    found = FileColumns(names=list(raw.columns), rows=len(raw.rows), reading=raw.reading, levels=levels)
    return [found.model_dump_json().encode()]


def _few_levels(raw: RawTable, name: str) -> list[str]:
    cells = raw.columns[name]
    if cells.head(_FIRST_ROWS).n_unique() > _MOST_SPELLINGS or len(cells := cells.unique()) > _MOST_SPELLINGS:
        return []
    alone = replace(raw, columns={name: cells}, rows=raw.rows.head(len(cells)))
    found = level_names(Table.from_raw(alone, _EVERY_COLUMN, "the file", None).levels(name))
    return found.to_list() if len(found) <= _MOST_LEVELS else []
