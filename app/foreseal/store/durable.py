"""Files that survive a power cut."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def new_private_file(path: Path, *, parents: bool = False) -> Iterator[IO[bytes]]:
    """A file that its owner alone can read, and that gets its name only once it is whole. It overwrites nothing."""
    if parents:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    unnamed = _open_unnamed(path.parent)
    with _linked(unnamed, path) if unnamed is not None else _renamed(path) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    sync(path.parent)


def create_secret(path: Path, content: bytes) -> None:
    """Creates `path`, unless it exists."""
    with suppress(FileExistsError), new_private_file(path, parents=True) as file:
        file.write(content)


def _open_unnamed(folder: Path) -> int | None:
    """A file with no name, which not even a kill can leave behind. Only Linux has them, and not on every disk."""
    if (flag := getattr(os, "O_TMPFILE", None)) and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.open(folder, flag | os.O_WRONLY, 0o600)
    return None


@contextmanager
def _linked(descriptor: int, path: Path) -> Iterator[IO[bytes]]:
    with os.fdopen(descriptor, "wb") as file:
        yield file
        # Any `src_dir_fd` makes Python call linkat, which follows the link in /proc. An absolute path ignores it.
        os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)


@contextmanager
def _renamed(path: Path) -> Iterator[IO[bytes]]:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix="unfinished-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
        try:
            path.hardlink_to(draft)
        except OSError:
            if path.exists():
                raise
            Path(draft).rename(path)  # a removable disk or a network share may have no hard links
    finally:
        Path(draft).unlink(missing_ok=True)
