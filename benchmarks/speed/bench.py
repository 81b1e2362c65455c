"""A running embedded server, and the stopwatch."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.speed.cohorts import write_study
from foreseal import Client
from tests.support.server import Server


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


@dataclass
class Bench:
    folder: Path
    server: Server
    client: Client

    def validate(self, study: dict[str, Any]) -> float:
        """Seconds from the first uploaded byte to the verified report."""
        start = time.perf_counter()
        report = self.client.run(study).report
        seconds = time.perf_counter() - start
        assert report.verdict != "not_independent" and report.curves.decision
        return seconds

    def seconds(self, rows: int, design: str = "plain") -> float:
        return self.validate(write_study(self.folder, rows, design))

    def memory(self) -> int:
        """Resident bytes of the server and all its children."""
        server, total = psutil.Process(self.server.process.pid), 0
        for process in [server, *server.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total


@contextmanager
def bench() -> Iterator[Bench]:
    """The server has done one small validation, so that nothing is timed while it loads."""
    with tempfile.TemporaryDirectory() as name, Server(Path(name)) as server:
        with Client(server.url, server.token) as unpinned:
            keys = unpinned.offered_keys()
        with Client(server.url, server.token, keys=keys) as client:
            running = Bench(Path(name), server, client)
            running.seconds(1_000)
            yield running


@contextmanager
def sampled(measure: Callable[[], float], pause: float) -> Iterator[list[float]]:
    """What `measure` returns, again and again, for as long as the block runs."""
    samples: list[float] = []
    stop = threading.Event()

    def sample() -> None:
        while not stop.wait(pause):
            samples.append(measure())

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        stop.set()
        thread.join()
