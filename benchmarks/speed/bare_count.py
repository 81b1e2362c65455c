"""Runs in rapidstats' own environment. For each line `ITERATIONS PATH`, it prints the seconds that counting took."""

import sys
import time

import polars as pl
import rapidstats

THRESHOLDS = [step / 100 for step in range(1, 100)]


def count(path: str, iterations: int) -> None:
    """True and false positives of the model and the comparator at each threshold, which is all that a curve needs."""
    table = pl.read_csv(path)
    source = rapidstats.Bootstrap(iterations=iterations, seed=0) if iterations else rapidstats.metrics
    for column in ("risk", "comparator"):
        scores = table[column].cast(pl.Float64)
        source.confusion_matrix_at_thresholds(table["outcome"], scores, THRESHOLDS, ["tp", "fp"])


for line in sys.stdin:
    iterations, path = line.rstrip("\n").split(" ", 1)
    wall, processor = time.perf_counter(), time.process_time()
    count(path, int(iterations))
    print(time.perf_counter() - wall, time.process_time() - processor, flush=True)
