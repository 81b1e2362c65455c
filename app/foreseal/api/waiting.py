"""Requests that wait for evaluations to end. They hold no thread, and one look at the database serves them all."""

import asyncio

import anyio
from anyio.lowlevel import RunVar

from foreseal.schema.access import SYSTEM
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.progress import progress_of

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 2


class _Waiters:
    def __init__(self) -> None:
        self.ids: list[str] = []
        self._turn = anyio.Lock()
        self._ended: set[str] = set()
        self._asked_at = 0.0

    async def ended(self, deployment: Deployment, since: float) -> set[str]:
        """Those of `ids` that had ended when the database was last asked, which is no earlier than `since`."""
        async with self._turn:
            if self._asked_at < since:
                now, facts = anyio.current_time(), deployment.facts(SYSTEM)
                found = await anyio.to_thread.run_sync(progress_of, deployment, facts, set(self.ids))
                self._asked_at, self._ended = now, {id for id, progress in found.items() if not progress.under_way}
            return self._ended


_waiters: RunVar[_Waiters] = RunVar("waiters")


async def until_ended(deployment: Deployment, id: str, seconds: float) -> None:
    """Returns once the evaluation has ended, the time is up, or the server stops.

    A worker in this process tells at once. For any other the database is asked, at pauses that grow with the wait.
    """
    if (waiters := _waiters.get(None)) is None:
        _waiters.set(waiters := _Waiters())
    loop, start, told = asyncio.get_running_loop(), anyio.current_time(), asyncio.Event()

    def tell(evaluation: str) -> None:
        if evaluation == id:
            loop.call_soon_threadsafe(told.set)

    waiters.ids.append(id)
    deployment.queue.listeners.add(tell)
    try:
        while (waited := anyio.current_time() - start) < seconds and not deployment.stopping.is_set():
            with anyio.move_on_after(pause := min(_SHORTEST_PAUSE + waited / 10, _LONGEST_PAUSE)):
                await told.wait()
            if told.is_set() or id in await waiters.ended(deployment, since=anyio.current_time() - pause / 2):
                return
    finally:
        deployment.queue.listeners.remove(tell)
        waiters.ids.remove(id)
