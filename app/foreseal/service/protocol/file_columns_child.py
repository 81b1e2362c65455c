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
from foreseal.tables.raw import ColumnRequest

_MOST_LEVELS = 20


class FileColumns(Record):
    names: list[str]
    rows: int
    reading: FileReading
    levels: list[str] | None
    """Those of the one column that was asked about, if they are few. It never says how often each occurs."""


def read(parts: list[bytes]) -> list[bytes]:
    order, request = json.loads(parts[0]), ColumnRequest([], others=True)
    try:
        raw = read_raw(parts.pop(), request, Format(**order["format"]), Limits(**order["limits"]))
    except BadData as error:
        raise BadData(f"The file cannot be read: {error}.") from None
    if raw.rows.is_empty() or not raw.columns:
        raise BadData("The file needs a header that names its columns, and rows under it.")
    names, rows, reading, levels = list(raw.columns), len(raw.rows), raw.reading, None
    if (column := order["levels_of"]) in names:
        alone = Table.from_raw(replace(raw, columns={column: raw.columns[column]}), request, "the file", None)
        found = level_names(alone.levels(column))
        levels = found.to_list() if len(found) <= _MOST_LEVELS else None
    return [FileColumns(names=names, rows=rows, reading=reading, levels=levels).model_dump_json().encode()]
