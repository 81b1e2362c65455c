"""Files on the caller's side: paths, folders of parts, S3 addresses and data frames, ready to upload or to hash."""

import hashlib
import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Protocol, runtime_checkable

from foreseal.client.parts import Parts, joined_parquet
from foreseal.schema.errors import Invalid


@runtime_checkable
class PandasFrame(Protocol):
    to_csv: Any
    index: Any
    columns: Any


@runtime_checkable
class PolarsFrame(Protocol):
    def write_csv(self, *arguments: Any, **options: Any) -> Any: ...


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
        case str() if table.startswith("s3://"):
            from foreseal.client.buckets import read_address  # an optional extra

            name, found = table.rstrip("/").rpartition("/")[2], read_address(table)
            return _held(name, found) if isinstance(found, bytes) else _joined(table, name, found)
        case str() | os.PathLike():
            path = (folder / Path(table).expanduser()).absolute()
            if path.is_dir():
                parts = {file.relative_to(path).as_posix(): file.read_bytes for file in files_under(path)}
                return _joined(str(path), path.name, parts)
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
    return _held("frame.csv", text.encode())


def _held(name: str, content: bytes) -> Source:
    """In memory, so that no copy of patients' data is left on this machine's disk."""
    return Source(name, lambda: io.BytesIO(content))


def _joined(folder: str, name: str, parts: Parts) -> Source:
    return _held(f"{name.removesuffix('.parquet')}.parquet", joined_parquet(folder, parts))


def files_under(folder: Path) -> list[Path]:
    """Sorted by path. A folder that cannot be listed or followed is an error, since its files would be left out."""
    found = []
    for member in folder.iterdir():
        if member.is_symlink() and not member.is_file():
            raise Invalid(f"{member} links to a folder or to nothing, so what it holds would be left out")
        found += files_under(member) if member.is_dir() else [member] if member.is_file() else []
    return sorted(found, key=lambda member: os.fsencode(member.as_posix()))


def artifact_sha256(path: Path) -> str:
    """A file's SHA-256. For a folder, that of what `sha256sum` prints for its files, sorted by relative path."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return listing_sha256(file_digests(path))


def file_digests(folder: Path) -> dict[Path, str]:
    """By relative path, in its order."""
    if not (found := files_under(folder) if folder.is_dir() else []):
        raise Invalid(f"there is no file at or under {folder}")
    return {file.relative_to(folder): artifact_sha256(file) for file in found}


def listing_sha256(digests: dict[Path, str]) -> str:
    lines = [f"{sha256}  {name.as_posix()}\n" for name, sha256 in digests.items()]
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
