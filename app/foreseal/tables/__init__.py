"""Users' files, as they save them, read strictly by the role that a document gives each column."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

import polars as pl

if TYPE_CHECKING:
    from foreseal.tables.outcomes import OutcomeIndex, Outcomes
    from foreseal.tables.raw import Source
    from foreseal.tables.reading import Cohort, read_cohort, read_development, read_outcomes, read_predictions
    from foreseal.tables.table import Table

__all__ = [
    "Cohort",
    "OutcomeIndex",
    "Outcomes",
    "Source",
    "Table",
    "read_cohort",
    "read_development",
    "read_outcomes",
    "read_predictions",
]


def __getattr__(name: str) -> object:
    """Loads the documents on first use. A child is started for each workbook or Parquet file, and needs none."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'outcomes' if name.startswith('Outcome') else 'reading'}"), name)


os.environ.update(
    # Near its memory budget polars spills rows to disk, unencrypted. It cannot reach this budget, and gets no disk.
    POLARS_OOC_MEMORY_BUDGET_MB=str(1 << 30),
    POLARS_OOC_DISK_BUDGET_MB="0",
    # Otherwise one spare column of intervals makes a whole Parquet file unreadable.
    POLARS_IMPORT_INTERVAL_AS_STRUCT="1",
)
pl.Config.reload_env_vars()
