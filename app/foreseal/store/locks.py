"""Locks on files. The system releases one when its process ends, however it ends."""

import fcntl
from pathlib import Path
from typing import BinaryIO


def lock_shared(path: Path) -> BinaryIO | None:
    """The file to keep open, or None while somebody holds it alone."""
    return _lock(path, fcntl.LOCK_SH)


def lock_alone(path: Path) -> BinaryIO | None:
    """The file to keep open, or None while anybody else holds it."""
    return _lock(path, fcntl.LOCK_EX)


def _lock(path: Path, kind: int) -> BinaryIO | None:
    file = path.open("a+b")
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file
