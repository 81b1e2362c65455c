"""Many requests at once, and many earlier cohorts."""

import resource
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

from benchmarks.speed.bench import Bench, bench, sampled, timed
from benchmarks.speed.cohorts import write_study
from benchmarks.speed.reader import timed_reads
from foreseal import Client
from foreseal.settings import GIB
from tests.support.studies import cohort

CLIENTS, ROWS_EACH = 100, 20_000


def _processor_seconds(running: Bench) -> float:
    return sum(psutil.Process(running.server.process.pid).cpu_times()[:2])


def burst() -> Iterator[str]:
    with bench() as running:
        server = psutil.Process(running.server.process.pid)
        for process in (server, *server.children()):
            process.rlimit(resource.RLIMIT_DATA, (2 * GIB, 2 * GIB))
        folders = [running.folder / f"client{number}" for number in range(CLIENTS)]
        studies = [folder.mkdir() or write_study(folder, ROWS_EACH) for folder in folders]
        driver, keys = running.server.driver(), running.client.pinned_keys
        known = driver.get("/v1/evaluations")["items"][0]
        paths = [f"/v1/evaluations/{known['id']}", f"/v1/plans/{known['plan']}", "/v1/log/checkpoint"]
        clients = [Client(running.server.url, running.server.token, keys=keys) for _ in studies]

        with (
            timed_reads(running.server.url, running.server.token, paths) as waits,
            sampled(running.memory, 0.25) as memory,
            ThreadPoolExecutor(CLIENTS) as threads,
        ):
            start = time.perf_counter()
            reports = list(threads.map(Client.run, clients, studies))
            seconds = time.perf_counter() - start
    middle, tail = np.percentile(waits, [50, 99]) * 1000
    yield f"{len(reports)} reports of {ROWS_EACH:,} rows in {seconds:.0f} s, peak {max(memory) / GIB:.1f} GiB"
    yield f"{len(waits)} reads meanwhile: median {middle:.0f} ms, p99 {tail:.0f} ms"


def rivals() -> Iterator[str]:
    with bench() as running:
        driver = running.server.driver()
        for count in (5, 20, 48):
            dataset = driver.dataset(cohort(10_000))
            plans = [driver.plan(driver.model(), dataset) for _ in range(count)]
            with ThreadPoolExecutor(count) as threads:
                seconds = timed(lambda plans=plans: list(threads.map(driver.evaluate, plans)))
            yield f"{count} rivals unblinded at once: {seconds:.1f} s to the last report"


def columns() -> Iterator[str]:
    """Each dataset has its own 8 of 16 variables."""
    with bench() as running:
        driver, rng = running.server.driver(), np.random.default_rng(0)
        for count in range(1, 102):
            values = {f"v{at}": rng.normal(size=500).round(1) for at in rng.choice(16, 8, replace=False)}
            dataset, model = driver.dataset(cohort(500, **values), usable=["risk", *values]), driver.model()
            before = _processor_seconds(running)
            driver.plan(model, dataset)
            if count in (3, 11, 101):
                seconds = _processor_seconds(running) - before
                yield f"A plan after {count - 1} datasets with other columns: {seconds:.2f} s of processor time"
