"""A whole validation beside rapidstats' bare count, turn about on the same files."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.speed.bench import bench, header, row, spread
from benchmarks.speed.cohorts import write_study
from benchmarks.speed.options import Options

_RESAMPLES = 5
"""Its default is 1,000, which would take many minutes."""


@contextmanager
def _rapidstats(environment: Path) -> Iterator[Callable[[Path, int], tuple[float, ...]]]:
    """It needs polars 1, and Foreseal needs polars 2."""
    python = environment / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "rapidstats==0.4.*", "polars<2"], check=True)
    command = [python, "-I", Path(__file__).with_name("bare_count.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def count(path: Path, iterations: int) -> tuple[float, ...]:
            print(iterations, path, file=process.stdin, flush=True)
            return tuple(map(float, process.stdout.readline().split()))

        yield count


def peer(options: Options) -> Iterator[str]:
    ours, theirs = [], []
    with bench() as running, _rapidstats(options.peer) as count:
        file = running.folder / "cohort.csv"
        count(file, 0)  # it is warm, as the server is
        for _ in range(options.runs):
            study, before = write_study(running.folder, options.rows), running.processor_seconds()
            ours.append((running.validate(study), running.processor_seconds() - before))
            theirs.append(count(file, 0))
        resampled = [count(file, _RESAMPLES)]
    bare = median(wall for wall, _ in theirs)
    yield header(f"{options.rows:,} rows", "Seconds", "Times the bare count", "Processor seconds")
    for name, times in (
        ("Foreseal, the whole validation", ours),
        ("rapidstats, with no intervals", theirs),
        (f"rapidstats, with intervals from {_RESAMPLES} resamples", resampled),
    ):
        wall, processor = zip(*times, strict=True)
        yield row(name, spread(wall), f"{median(wall) / bare:.2f}", f"{median(processor):.2f}")
