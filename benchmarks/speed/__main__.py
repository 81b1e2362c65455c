"""Prints the figures of docs/performance.md, as Markdown."""

import argparse
from pathlib import Path

from benchmarks.speed.bursts import burst, columns, rivals
from benchmarks.speed.features import features
from benchmarks.speed.history import build, history, log
from benchmarks.speed.options import Options
from benchmarks.speed.peer import peer
from benchmarks.speed.shapes import large, reads, shapes, small

SECTIONS = {each.__name__: each for each in (peer, small, shapes, large, features, reads, build, history, log)}
SECTIONS |= {each.__name__: lambda _, each=each: each() for each in (burst, rivals, columns)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of {', '.join(SECTIONS)}; all, if none is named")
    parser.add_argument("--runs", type=int, default=3, help="how often each case is timed")
    parser.add_argument("--rows", type=int, default=1_000_000, help="the size of a large cohort")
    parser.add_argument("--peer", type=Path, default=".tools/rapidstats", help="its environment, made if absent")
    parser.add_argument("--history", type=Path, default=".tools/history", help="its folder, built if absent")
    parser.add_argument("--evaluations", type=int, default=1_000, help="how many of its cohorts are evaluated")
    chosen = vars(parser.parse_args())
    sections = chosen.pop("sections") or list(SECTIONS)
    if unknown := [name for name in sections if name not in SECTIONS]:
        parser.error(f"there is no section '{unknown[0]}'")
    for name in sections:
        for line in SECTIONS[name](Options(**chosen)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
