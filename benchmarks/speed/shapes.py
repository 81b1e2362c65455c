"""Cohorts of other designs and sizes, as multiples of the plain one."""

import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.speed.bench import bench, header, row, sampled, spread
from benchmarks.speed.cohorts import DESIGNS, write_study
from benchmarks.speed.options import Options
from benchmarks.speed.reader import timed_reads
from foreseal.settings import GIB

_GOALS = {"wide": 3, "dated": 1.5, "parquet": 1.5, "missing": 2, "weighted": 2, "repeated": 2, "time_to_event": 2.5}
_HEADER = header("Cohort", "Seconds", "Times the plain one", "Goal", "Processor seconds", "GiB")


@cache
def _alone(rows: int, design: str, runs: int) -> list[tuple[float, ...]]:
    """Seconds, processor seconds and peak GiB of each run, every one on a new server."""
    found = []
    with tempfile.TemporaryDirectory() as folder:
        study = write_study(Path(folder), rows, design)
        for _ in range(runs):
            with bench() as running, sampled(running.memory, 0.1) as memory:
                before = running.processor_seconds()
                seconds = running.validate(study)
                found.append((seconds, running.processor_seconds() - before, max(memory) / GIB))
    return list(zip(*found, strict=True))


def _row(options: Options, rows: int, design: str, goal: object) -> str:
    plain = median(_alone(options.rows, "plain", options.runs)[0])
    seconds, processor, memory = _alone(rows, design, options.runs)
    figures = spread(seconds), f"{median(seconds) / plain:.1f}", goal, f"{median(processor):.1f}", f"{max(memory):.1f}"
    return row(f"{rows:,} rows, {DESIGNS[design]}", *figures)


def shapes(options: Options) -> Iterator[str]:
    yield _HEADER
    for design, goal in {"plain": "", **_GOALS}.items():
        yield _row(options, options.rows, design, goal)


def large(options: Options) -> Iterator[str]:
    yield _HEADER
    yield _row(options, options.rows, "plain", "")
    yield _row(options, 10 * options.rows, "plain", "12, in 4 GiB")


def small(options: Options) -> Iterator[str]:
    """These are quick, so there are four times as many runs."""
    with bench() as running:
        before, runs = running.processor_seconds(), 4 * options.runs
        seconds = [running.seconds(1_000) for _ in range(runs)]
        yield header("Cohort", "Seconds", "Processor seconds")
        yield row("1,000 rows", spread(seconds), f"{(running.processor_seconds() - before) / runs:.2f}")


def reads(options: Options) -> Iterator[str]:
    with bench() as running:
        known = running.server.driver().get("/v1/evaluations")["items"][0]
        evaluation = f"/v1/evaluations/{known['id']}"
        paths = [evaluation, f"{evaluation}/report", f"/v1/plans/{known['plan']}", "/v1/log/checkpoint"]
        waits: list[float] = []
        for _ in range(options.runs):
            study = write_study(running.folder, options.rows)
            with timed_reads(running.server.url, running.server.token, paths) as samples:
                running.validate(study)
            waits += samples
    yield header("Reads during validations", "Median, ms", "99th percentile, ms", "Slowest, ms")
    yield row(len(waits), *(f"{wait * 1000:.0f}" for wait in np.percentile(waits, [50, 99, 100])))
