"""`python -m benchmarks.faults.capped`: ever larger cohorts on a server capped at 2 GiB, until one is refused.

Each must get a report, 413 or 429, and the server must live. The cohorts are narrow and packed, so that as many rows
as possible get past the child that reads them and into the server's own memory. It needs Linux.
"""

import argparse
import io
import resource
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.speed.bench import sampled
from foreseal.settings import GIB, MIB
from tests.support.driver import Refused
from tests.support.server import Server

_REGRESSION = {"kind": "regression", "link": "logit", "intercept": -1, "coefficients": {"marker": 1}}
_seeds = count()


def packed_cohort(rows):
    rng, file = np.random.default_rng(seed := next(_seeds)), io.BytesIO()
    marker = rng.normal(size=rows).round(2)
    outcome = rng.binomial(1, 1 / (1 + np.exp(1 - marker)))
    pl.DataFrame({"id": np.arange(rows) + seed * 10**8, "marker": marker, "outcome": outcome}).write_parquet(file)
    return file.getvalue()


def study(api, content):
    """How it ended."""
    try:
        dataset = api.dataset(content, usable=["marker"])
        api.evaluate(api.plan(api.model(_REGRESSION), dataset, predictions=None))
    except Refused as refusal:
        if refusal.status not in (413, 429):
            raise
        return f"{refusal.status} from {refusal.response.request.url.path}"
    return "report"


def trial(server, rows, at_once):
    process, cohorts = psutil.Process(server.process.pid), [packed_cohort(rows) for _ in range(at_once)]

    def largest_reader():
        with suppress(psutil.NoSuchProcess):
            readers = [child for child in process.children() if "reading_child" in "".join(child.cmdline())]
            return max((child.memory_info().rss for child in readers), default=0)
        return 0

    with (
        sampled(lambda: process.memory_info().rss, 0.1) as own,
        sampled(largest_reader, 0.3) as reading,
        ThreadPoolExecutor(at_once) as pool,
    ):
        endings = list(pool.map(study, [server.driver()] * at_once, cohorts))
    peaks = f"server {max(own) // MIB:,} MiB, reader {max(reading) // MIB:,} MiB"
    print(f"{at_once} of {rows:,} rows: {', '.join(endings)}; at most: {peaks}", flush=True)
    return "report" in endings


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults.capped", description=__doc__)
    parser.add_argument("--millions", type=float, nargs="+", default=[1, 2.15, 4], help="of rows, tried in turn")
    parser.add_argument("--at-once", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        process = psutil.Process(server.process.pid)
        for each in (process, *process.children()):
            each.rlimit(resource.RLIMIT_DATA, (2 * GIB, 2 * GIB))
        try:
            all(trial(server, round(millions * 1e6), options.at_once) for millions in options.millions)
            server.driver().send("GET", "/readyz")
        except Exception:
            print(*server.logged("unforeseen"), sep="\n", flush=True)
            raise


if __name__ == "__main__":
    main()
