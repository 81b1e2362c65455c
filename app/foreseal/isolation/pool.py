"""Keeps child processes warm, since loading the numeric libraries takes longer than a small job does."""

import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress

from foreseal.isolation.memory import memory_limit
from foreseal.isolation.runner import Budget, Child, CrashedError
from foreseal.schema.errors import ForesealError, Unavailable
from foreseal.settings import GIB, MIB

# By default glibc gives each large array back to the kernel, which must then clear its pages for the next one.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(GIB)}
_IDLE_SHARE, _IDLE_BYTES = 0.05, 200 * MIB


def idle_memory() -> int:
    """A child that holds more after a call is replaced. Allocators keep much of what they once took."""
    return max(int(memory_limit() * _IDLE_SHARE), _IDLE_BYTES)


class Pool:
    """Children that have loaded the modules in `preload`. Any thread may call; each call has a child to itself.

    One child is started ahead of need, and more as calls overlap, so it is for the callers to bound how many do.
    """

    def __init__(self, preload: Sequence[str]) -> None:
        self._preload = preload
        self._lock = threading.Lock()
        self._idle = [self._start_child()]
        self._busy: set[Child] = set()
        self._closed = False

    def call(self, function: str, parts: list[bytes], budget: Budget) -> list[bytes]:
        """As `Child.call`. A call that is cut off by `close` raises `Unavailable`, since its input was not at fault."""
        child, reusable = self._take(), False
        try:
            reply = child.call(function, parts, budget)
            reusable = True
            return reply
        except ForesealError:
            reusable = True
            raise
        except CrashedError:
            self._require_open()
            raise
        finally:
            self._give_back(child, reusable and child.alive and child.resident_bytes <= idle_memory())

    def close(self) -> None:
        """Ends every child, including those in the middle of a call."""
        with self._lock:
            self._closed = True
            for child in self._busy:
                child.kill()
            while self._idle:
                self._idle.pop().close()

    def _take(self) -> Child:
        with self._lock:
            self._require_open()
            while self._idle and not self._idle[-1].alive:
                self._idle.pop().close()
            child = self._idle.pop() if self._idle else self._start_child()
            self._busy.add(child)
            return child

    def _give_back(self, child: Child, reusable: bool) -> None:
        with self._lock:
            self._busy.remove(child)
            if reusable and not self._closed:
                self._idle.append(child)
            else:
                child.close()
            if not self._idle and not self._closed:
                with suppress(Unavailable):  # This call's result stands, and the next call tries again.
                    self._idle.append(self._start_child())

    def _start_child(self) -> Child:
        return Child(self._preload, _KEEP_FREED_MEMORY | {"TMPDIR": tempfile.gettempdir()})

    def _require_open(self) -> None:
        if self._closed:
            raise Unavailable("This process is stopping.")
