"""Tells the formats apart by their first bytes, since a file's name proves nothing."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from foreseal.isolation.confinement import CrashedError, OutOfTimeError, run_confined
from foreseal.schema.errors import BadData, TooLarge
from foreseal.schema.formats import Format
from foreseal.settings import GIB, Limits
from foreseal.tables.archive import Archive, pack
from foreseal.tables.delimited import read_delimited
from foreseal.tables.grid import Grid, Wanted, check_unpacked
from foreseal.tables.parquet import read_parquet
from foreseal.tables.workbook import check_archive, read_workbook

_ZIP, _OLE, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_SECONDS = 600
_MOST_GROWTH = 1000
"""Bytes of memory for each byte of a file. Real tables need far fewer."""


def read_grid(content: bytes, wanted: Wanted, form: Format, limits: Limits) -> Grid:
    check_unpacked(len(content), limits)
    if not content:
        raise BadData("it is empty")
    if not _is_packed(content):
        return read_delimited(content, wanted, form, limits)
    if content.startswith(_ZIP):
        check_archive(content, limits)
    # A few bytes of these formats can ask for any amount of memory, and their parsers abort if they do not get it.
    task = {"wanted": asdict(wanted), "format": form.model_dump(), "limits": limits.model_dump()}
    memory = GIB + min(_MOST_GROWTH * len(content), 3 * limits.file_bytes)
    try:
        parts = Archive(run_confined(Path(__file__), task, content, seconds=_SECONDS, memory=memory))
    except (CrashedError, OutOfTimeError):
        raise TooLarge(
            f"it is damaged, or cannot be unpacked within {memory:,} bytes of memory and {_SECONDS} s"
        ) from None
    return Grid({name: parts[name] for name in parts if name}, parts[""], **parts.facts)


def answer(task: dict[str, Any], content: bytes) -> bytes:
    """Runs in the child process."""
    wanted, limits = Wanted(**task["wanted"]), Limits(**task["limits"])
    if content.startswith((_ZIP, _OLE)):
        grid = read_workbook(content, wanted, Format(**task["format"]), limits)
    else:
        grid = read_parquet(content, wanted, limits)
    check_unpacked(sum(int(column.str.len_bytes().cast(int).sum()) for column in grid.columns.values()), limits)
    return pack({"typed": grid.typed, "sheet": grid.sheet}, {"": grid.rows, **grid.columns})


def _is_packed(content: bytes) -> bool:
    # Text could begin with a column named PAR1. In Parquet, a Thrift field header follows.
    return content.startswith((_ZIP, _OLE, _PARQUET + b"\x15")) or content[:4] == content[-4:] == _PARQUET
