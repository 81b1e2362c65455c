"""Times reads from a process of its own, where they do not wait for the threads of the benchmark's other clients."""

import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from multiprocessing.connection import Connection

import httpx

_PAUSE_SECONDS = 0.05


@contextmanager
def timed_reads(url: str, token: str, paths: list[str]) -> Iterator[list[float]]:
    """Reads the paths in turn while the block runs. Afterwards the list holds the seconds that each read took."""
    ours, theirs = multiprocessing.Pipe()
    reader = multiprocessing.get_context("spawn").Process(target=_read, args=(theirs, url, token, paths), daemon=True)
    reader.start()
    theirs.close()
    waits: list[float] = ours.recv()
    yield waits
    ours.send("stop")
    waits += ours.recv()


def _read(parent: Connection, url: str, token: str, paths: list[str]) -> None:
    waits: list[float] = []
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=300, trust_env=False) as http:
        parent.send(waits)
        for path in cycle(paths):
            if parent.poll(_PAUSE_SECONDS):
                break
            start = time.perf_counter()
            http.get(path).raise_for_status()
            waits.append(time.perf_counter() - start)
    parent.send(waits)
