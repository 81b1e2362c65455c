"""`python -m benchmarks.speed [SCENARIO ...]` prints the figures of docs/performance.md."""

import sys
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle
from pathlib import Path
from statistics import median

import dcurves
import numpy as np
import pandas as pd

from benchmarks.speed.bench import Bench, bench, sampled, timed
from benchmarks.speed.bursts import burst, columns, rivals
from benchmarks.speed.cohorts import write_study
from foreseal.schema.access import OPERATOR
from foreseal.service.operations.startup import open_deployment
from foreseal.service.protocol.principals import record_principal
from foreseal.settings import GIB, Settings

MILLION = 1_000_000
RUNS = 5


def spread(seconds: list[float]) -> str:
    return f"{median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def bare_curve(path: Path) -> None:
    thresholds = [step / 100 for step in range(1, 100)]
    dcurves.dca(data=pd.read_csv(path), outcome="outcome", modelnames=["risk", "comparator"], thresholds=thresholds)


def peer() -> Iterator[str]:
    """Turn about, on the same files. dcurves is already imported, as the server is already running."""
    ours, theirs = [], []
    with bench() as running:
        for _ in range(RUNS):
            ours.append(running.seconds(MILLION))
            theirs.append(timed(lambda: bare_curve(running.folder / "cohort.csv")))
    ratio = median(ours) / median(theirs)
    yield f"1,000,000 rows: Foreseal {spread(ours)}, dcurves {spread(theirs)}, ratio {ratio:.2f}"


def alone(rows: int, design: str = "plain") -> tuple[float, float]:
    """Seconds, and peak GiB, on a server of its own."""
    with bench() as running:
        study = write_study(running.folder, rows, design)
        with sampled(running.memory, 0.05) as memory:
            seconds = running.validate(study)
    return seconds, max(memory) / GIB


def scale() -> Iterator[str]:
    plain = [alone(MILLION)[0] for _ in range(3)]
    yield f"1,000,000 rows, on a new server: {spread(plain)}"
    for rows, design in [(MILLION, "repeated"), (MILLION, "time_to_event"), (10 * MILLION, "plain")]:
        seconds, memory = zip(*(alone(rows, design) for _ in range(3)), strict=True)
        ratio = median(seconds) / median(plain)
        yield f"{rows:,} rows, {design}: {spread([*seconds])}, {ratio:.1f} times that, peak {max(memory):.1f} GiB"


def small() -> Iterator[str]:
    with bench() as running:
        yield f"1,000 rows: {spread([running.seconds(1_000) for _ in range(21)])}"


def reads() -> Iterator[str]:
    with bench() as running:
        driver = running.server.driver()
        known = driver.get("/v1/evaluations")["items"][0]
        evaluation = f"/v1/evaluations/{known['id']}"
        paths = cycle([evaluation, f"{evaluation}/report", f"/v1/plans/{known['plan']}", "/v1/log/checkpoint"])
        waits: list[float] = []
        for _ in range(RUNS):
            study = write_study(running.folder, MILLION)
            with sampled(lambda: timed(lambda: driver.send("GET", next(paths))), 0.01) as samples:
                running.validate(study)
            waits += samples
    middle, tail, worst = np.percentile(waits, [50, 99, 100]) * 1000
    yield f"{len(waits)} reads during validations: median {middle:.0f} ms, p99 {tail:.0f} ms, worst {worst:.0f} ms"


def history() -> Iterator[str]:
    with bench() as running:
        empty = [running.seconds(10_000) for _ in range(9)]
        yield f"10,000 rows, on a new server: {spread(empty)}"
        yield log_costs(running, 100)
        for _ in range(1_000):
            running.seconds(10_000)
        yield log_costs(running, 10_000)
        yield log_costs(running, 100_000)
        full = [running.seconds(10_000) for _ in range(9)]
        yield f"10,000 rows, after 1,000 others: {spread(full)}, {median(full) / median(empty):.2f} times that"
        yield f"The server's memory by then: {running.memory() / GIB:.1f} GiB"
        running.server.kill()
        running.server.start()
        yield f"The first validation after a restart, which rebuilds the index: {running.seconds(10_000):.1f} s"


def log_costs(running: Bench, size: int) -> str:
    """Fills the log to `size` entries, then times an append, with its commit, and both kinds of proof."""
    with closing(open_deployment(Settings(data_dir=running.server.data_dir))) as deployment:
        log = deployment.log

        def append(count: int) -> None:
            with log.writing(OPERATOR) as writing:
                for _ in range(count):
                    record_principal(writing, "principal_revoked", "filler", "filler", ["auditor"], None)

        while log.size() < size:
            append(min(500, size - log.size()))
        places = np.random.default_rng(0).integers(1, size, 200).tolist()
        appends = median(timed(lambda: append(1)) for _ in range(50))
        inclusion = median(timed(lambda at=at: log.prove_inclusion(at, size)) for at in places)
        consistency = median(timed(lambda at=at: log.prove_consistency(at, size)) for at in places)
    costs = {"append": appends, "inclusion": inclusion, "consistency": consistency}
    return f"Log of {size:,}: " + ", ".join(f"{name} {seconds * 1000:.1f} ms" for name, seconds in costs.items())


SCENARIOS = {scenario.__name__: scenario for scenario in (peer, scale, small, reads, history, burst, rivals, columns)}

if __name__ == "__main__":
    for name in sys.argv[1:] or SCENARIOS:
        for line in SCENARIOS[name]():
            print(line, flush=True)
