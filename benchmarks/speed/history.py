"""A deployment with a long past. It is built once, and each run works on a copy."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.speed.bench import Bench, bench, header, row, serving, spread, timed
from benchmarks.speed.cohorts import write_study
from benchmarks.speed.features import lists
from benchmarks.speed.options import Options
from foreseal.schema.access import OPERATOR
from foreseal.service.operations.startup import open_deployment
from foreseal.service.protocol.principals import record_principal
from foreseal.settings import GIB, Settings

_COHORTS, _PATIENTS_EACH, _SMALL = 1_000, 10_000, 1_000
_FIRST_SEED = 1_000_000
"""Far from the seeds of the cohorts that are timed."""


def build(options: Options) -> Iterator[str]:
    """Goes on from wherever an earlier call stopped."""
    options.history.mkdir(parents=True, exist_ok=True)
    if not (done := options.history / "done").exists():
        with serving(options.history) as running:
            for number in range(len(list(running.client.datasets())), _COHORTS):
                study = write_study(running.folder, _PATIENTS_EACH, "varied", _FIRST_SEED + number)
                if number < options.evaluations:
                    running.validate(study)
                else:
                    running.client.register_dataset(study["dataset"])
            done.write_text(f"{len(list(running.client.evaluations())):,}")
    yield f"\nThe history has {_COHORTS:,} cohorts of {_PATIENTS_EACH:,} patients, and {done.read_text()} evaluations."


def history(options: Options) -> Iterator[str]:
    yield from build(options)
    runs = 3 * options.runs
    with tempfile.TemporaryDirectory() as name, serving(Path(name)) as running:
        first, *later = (running.seconds(_SMALL, "varied") for _ in range(1 + runs))
    yield header(f"A validation of {_SMALL:,} rows", "Empty server, seconds", "With the history", "Times")

    def compared(case: str, empty: list[float], full: list[float]) -> str:
        return row(case, spread(empty), spread(full), f"{median(full) / median(empty):.1f}")

    with tempfile.TemporaryDirectory(dir=options.history) as name:
        shutil.copytree(options.history / "data", Path(name) / "data", copy_function=_link_or_copy)
        with serving(Path(name)) as running:
            yield compared("The first, sent as the server starts", [first], [running.seconds(_SMALL, "varied")])
        with serving(Path(name)) as running:
            waited = timed(lambda: _await_index(running))
            after, *others = (running.seconds(_SMALL, "varied") for _ in range(1 + runs))
            yield compared(f"The first, sent once the index is ready, after {waited:.0f} s", [first], [after])
            yield compared("Later ones", later, others)
            yield f"\nThe server and its children then hold {running.memory() / GIB:.1f} GiB."
            yield from lists(running, options)


def _link_or_copy(source: str, target: str) -> None:
    """Blobs never change, so the copy can share them."""
    (os.link if Path(source).parent.name == "blobs" else shutil.copy2)(source, target)


def _await_index(running: Bench) -> None:
    while not running.server.logged("earlier cohorts indexed"):
        assert running.server.process.poll() is None
        time.sleep(0.1)


def log(_: Options) -> Iterator[str]:
    yield header("Log entries", "Append and commit, ms", "Inclusion proof, ms", "Consistency proof, ms")
    with bench() as running:
        yield from (_log_costs(running, size) for size in (100, 10_000, 100_000))


def _log_costs(running: Bench, size: int) -> str:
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
    return row(f"{size:,}", *(f"{seconds * 1000:.1f}" for seconds in (appends, inclusion, consistency)))
