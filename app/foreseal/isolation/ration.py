"""Shares the memory that this process really has among the pieces of work that need much of it."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from foreseal.isolation.memory import memory_limit
from foreseal.schema.errors import Busy
from foreseal.settings import MIB

_SET_ASIDE = 850 * MIB
"""For the libraries, the threads' stacks and the idle children."""
_FOR_WORK = 0.7
"""Of what remains. The rest is for the caches."""
_AT_LEAST = 400 * MIB
_WAIT_SECONDS = 120


def working_memory() -> int:
    return max(int((memory_limit() - _SET_ASIDE) * _FOR_WORK), _AT_LEAST)


class MemoryRation:
    """Work is admitted in the order of its arrival, for as long as what it asks for fits."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: deque[object] = deque()
        self._held: dict[int, int] = {}

    @contextmanager
    def reserved(self, wanted: int) -> Iterator[None]:
        """Work that wants more than there is runs alone. A thread that holds a share already never waits for more."""
        thread, ticket = threading.get_ident(), object()
        if thread in self._held:
            yield
            return
        with self._changed:
            self._queue.append(ticket)
            admitted = self._changed.wait_for(lambda: self._queue[0] is ticket and self._fits(wanted), _WAIT_SECONDS)
            self._queue.remove(ticket)
            self._changed.notify_all()
            if not admitted:
                raise Busy("Other work is using this server's memory. Send the request again.")
            self._held[thread] = wanted
        try:
            yield
        except MemoryError:
            raise Busy(
                "This server ran short of memory. Send the request again, or ask the operator for more."
            ) from None
        finally:
            with self._changed:
                del self._held[thread]
                self._changed.notify_all()

    def _fits(self, wanted: int) -> bool:
        return not self._held or sum(self._held.values()) + wanted <= working_memory()


RATION = MemoryRation()
"""The one that all threads of this process share."""
