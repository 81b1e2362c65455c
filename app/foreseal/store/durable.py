"""Files that survive a power cut."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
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
    with ExitStack() as stack:
        folder = os.open(path.parent, os.O_RDONLY)
        stack.callback(os.close, folder)
        draft, link = _draft(path.parent)
        yield stack.enter_context(draft)
        draft.flush()
        os.fsync(draft.fileno())
        os.link(link, path.name, dst_dir_fd=folder)  # with a folder's descriptor, it follows the link in /proc
        os.fsync(folder)


def create_secret(path: Path, content: bytes) -> None:
    """Creates `path`, unless it exists."""
    with suppress(FileExistsError), new_private_file(path, parents=True) as file:
        file.write(content)


def _draft(folder: Path) -> tuple[IO[bytes], str]:
    """An open file and a path to it. Where the system allows, it has no name, so not even a kill leaves it behind."""
    if (unnamed := getattr(os, "O_TMPFILE", None)) and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            descriptor = os.open(folder, unnamed | os.O_WRONLY, 0o600)
            return os.fdopen(descriptor, "wb"), f"/proc/self/fd/{descriptor}"
    named = tempfile.NamedTemporaryFile(dir=folder, prefix="unfinished-")  # noqa: SIM115
    return named, named.name
