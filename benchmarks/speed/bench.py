"""A running embedded server, and the stopwatch."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from benchmarks.speed.cohorts import write_study
from foreseal import Client
from tests.support.server import Server


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def spread(seconds: list[float]) -> str:
    """The median, with the least and the most."""
    return f"{median(seconds):.2f}" + (f" ({min(seconds):.2f} to {max(seconds):.2f})" if len(seconds) > 1 else "")


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def header(*cells: str) -> str:
    return f"\n{row(*cells)}\n|{'---|' * len(cells)}"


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
        return int(self._total(lambda process: process.memory_info().rss))

    def processor_seconds(self) -> float:
        """Of this client, the server and all its children, living or ended."""
        return time.process_time() + self._total(lambda process: sum(process.cpu_times()[:4]))

    def _total(self, measure: Callable[[psutil.Process], float]) -> float:
        server, total = psutil.Process(self.server.process.pid), 0.0
        for process in [server, *server.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += measure(process)
        return total


@contextmanager
def serving(folder: Path) -> Iterator[Bench]:
    """A server that has just said that it is serving, on whatever deployment the folder holds."""
    with Server(folder) as server:
        with Client(server.url, server.token) as unpinned:
            keys = unpinned.offered_keys()
        with Client(server.url, server.token, keys=keys) as client:
            yield Bench(folder, server, client)


@contextmanager
def bench() -> Iterator[Bench]:
    """A new server that has done one small validation, so that nothing is timed while it loads."""
    with tempfile.TemporaryDirectory() as name, serving(Path(name)) as running:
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
