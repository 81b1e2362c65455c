"""Files on the caller's side: paths and data frames, ready to upload or to hash."""

import hashlib
import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Protocol, runtime_checkable

from foreseal.schema.errors import Invalid


@runtime_checkable
class PandasFrame(Protocol):
    to_csv: Any
    index: Any
    columns: Any


@runtime_checkable
class PolarsFrame(Protocol):
    write_csv: Any


Table = str | os.PathLike[str] | PandasFrame | PolarsFrame


@dataclass(frozen=True)
class Source:
    """Bytes that can be read again from the start, as a retry needs."""

    name: str
    open: Callable[[], BinaryIO]


def as_source(table: object, folder: Path = Path()) -> Source:
    """A frame goes as CSV, whose bytes depend least on library versions: the same frame is then the same file."""
    match table:
        case Source():
            return table
        case str() | os.PathLike():
            path = (folder / Path(table).expanduser()).absolute()
            if not path.is_file():
                raise Invalid(f"there is no file {path}")
            return Source(path.name, lambda: path.open("rb"))
        case PolarsFrame():
            text = table.write_csv()
        case PandasFrame():
            named_index = any(name is not None and name not in table.columns for name in table.index.names)
            text = table.to_csv(index=named_index, lineterminator="\n")
        case _:
            raise Invalid(f"expected a path or a pandas or polars DataFrame, not {type(table).__name__}")
    content = text.encode()
    return Source("frame.csv", lambda: io.BytesIO(content))


def artifact_sha256(path: Path) -> str:
    """A file's SHA-256. For a folder, that of what `sha256sum` prints for its files, sorted by relative path."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    found = sorted(path.rglob("*"), key=lambda member: os.fsencode(member.as_posix()))
    if linked := [member for member in found if member.is_symlink() and not member.is_file()]:
        raise Invalid(f"{linked[0]} links to a folder or to nothing, so a digest would not cover it")
    lines = [f"{artifact_sha256(file)}  {file.relative_to(path).as_posix()}\n" for file in found if file.is_file()]
    if not lines:
        raise Invalid(f"there is no file at or under {path}")
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
