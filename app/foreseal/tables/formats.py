"""From a file's bytes to its raw table, by the reader that its first bytes call for."""

from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from foreseal.isolation.confinement import CrashedError, OutOfTimeError, run_confined
from foreseal.schema.errors import BadData, MissingExtra, TooLarge
from foreseal.schema.formats import FileReading, Format
from foreseal.settings import GIB, Limits
from foreseal.tables.archive import Archive, pack
from foreseal.tables.compression import decompress
from foreseal.tables.decoding import decode
from foreseal.tables.delimited import read_delimited
from foreseal.tables.json_records import read_json
from foreseal.tables.parquet import read_parquet
from foreseal.tables.raw import ColumnRequest, RawTable, check_unpacked
from foreseal.tables.signatures import binary_kind, text_kind
from foreseal.tables.statistical import PROGRAMS, read_statistical
from foreseal.tables.workbook import read_workbook

_CONFINED_READERS = {"json": read_json, "parquet": read_parquet, "xlsx": read_workbook} | dict.fromkeys(
    PROGRAMS, read_statistical
)
_SECONDS = 600
_MOST_GROWTH = 1000
"""Bytes of memory for each byte of a file. Real tables need far fewer."""


def read_raw(content: bytes, request: ColumnRequest, form: Format, limits: Limits) -> RawTable:
    check_unpacked(len(content), limits)
    content, compression = decompress(content, limits)
    if not content:
        raise BadData("it is empty")
    kind, encoding = binary_kind(content), None
    if kind is None:
        content, encoding = decode(content, form.encoding)
        kind = text_kind(content)
    if kind in PROGRAMS and not find_spec("pyreadstat"):
        raise MissingExtra(
            f"{PROGRAMS[kind]} files need the extra `readstat`: pip install '.[readstat]'. Or export the table as CSV."
        )
    reading = FileReading(format=form, kind=kind, compression=compression, encoding=encoding)
    return (read_delimited if kind == "text" else _read_confined)(content, request, reading, limits)


def _read_confined(content: bytes, request: ColumnRequest, reading: FileReading, limits: Limits) -> RawTable:
    """A few bytes of these formats can ask for any amount of memory, and their parsers abort if they do not get it."""
    task = {"request": asdict(request), "reading": reading.model_dump(), "limits": limits.model_dump()}
    memory = GIB + min(_MOST_GROWTH * len(content), 3 * limits.file_bytes)
    try:
        parts = Archive(run_confined(Path(__file__), task, content, seconds=_SECONDS, memory=memory))
    except (CrashedError, OutOfTimeError):
        raise TooLarge(
            f"it is damaged, or cannot be unpacked within {memory:,} bytes of memory and {_SECONDS} s"
        ) from None
    columns = {name: parts[name] for name in parts if name}
    return RawTable(columns, parts[""], FileReading(**parts.facts["reading"]), parts.facts["typed"])


def answer(task: dict[str, Any], content: bytes) -> bytes:
    """Runs in the child process."""
    reading, limits = FileReading(**task["reading"]), Limits(**task["limits"])
    raw = _CONFINED_READERS[task["reading"]["kind"]](content, ColumnRequest(**task["request"]), reading, limits)
    texts = (column for column in raw.columns.values() if column.dtype == pl.String)
    check_unpacked(sum(int(column.str.len_bytes().cast(int).sum()) for column in texts), limits)
    return pack({"typed": raw.typed, "reading": raw.reading.model_dump()}, {"": raw.rows, **raw.columns})
