"""What the command line may choose."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    runs: int
    rows: int
    """Of a large cohort."""
    peer: Path
    """The environment of rapidstats."""
    history: Path
    evaluations: int
    """How many of the history's cohorts are evaluated."""
