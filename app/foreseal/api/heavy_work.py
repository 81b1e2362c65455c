"""Requests that read or review a table take turns on a few threads of their own.

Python runs one thread at a time, so more threads would finish no sooner, and would slow every other reply. A request
that waits for its turn holds no thread.
"""

from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import ParamSpec, TypeVar

import anyio
from anyio.lowlevel import RunVar

from foreseal.schema.errors import Busy

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 3
_MOST_WAITING = 500
_turns: RunVar[anyio.CapacityLimiter] = RunVar("turns")


def heavy(work: Callable[P, T]) -> Callable[P, Awaitable[T]]:
    @wraps(work)
    async def in_turn(*arguments: P.args, **options: P.kwargs) -> T:
        if (turns := _turns.get(None)) is None:
            _turns.set(turns := anyio.CapacityLimiter(_THREADS))
        if turns.statistics().tasks_waiting >= _MOST_WAITING:
            raise Busy("Too many requests are waiting for their turn. Send the request again.")
        return await anyio.to_thread.run_sync(partial(work, *arguments, **options), limiter=turns)

    return in_turn
