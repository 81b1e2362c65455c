"""Scratch folders beside the embedded database. They hold copies of it, so none may outlive its process for long."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foreseal.schema.errors import Conflict
from foreseal.store.locks import lock_alone

_PREFIX = ".scratch-"
_LOCK_FILE = "scratch.lock"


@contextmanager
def scratch_folder(home: Path) -> Iterator[Path]:
    """There is one at a time, so any other that is found was left by a process that was killed."""
    lock = lock_alone(home / _LOCK_FILE)
    if lock is None:
        raise Conflict(f"Another command is copying the database of {home}. Try again once it has ended.")
    with lock:
        _remove_all(home)
        with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=home) as folder:
            yield Path(folder)


def remove_abandoned(home: Path) -> None:
    if any(home.glob(f"{_PREFIX}*")) and (lock := lock_alone(home / _LOCK_FILE)):
        with lock:
            _remove_all(home)


def _remove_all(home: Path) -> None:
    for folder in home.glob(f"{_PREFIX}*"):
        shutil.rmtree(folder)
