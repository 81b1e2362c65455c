"""Counting patients, and the distinct values of a column, without hashing every row where that can be avoided."""

import numpy as np
import polars as pl

_FIRST_ROWS = 1000


def count_patients(codes: pl.Series) -> int:
    """How many distinct codes there are. They are numbers from 0, so a mark for each is quicker than a hash table."""
    numbers = codes.to_numpy()
    seen = np.zeros(int(numbers.max(initial=0)) + 1, bool)
    seen[numbers] = True
    return int(np.count_nonzero(seen))


def has_repeats(rows: pl.DataFrame) -> bool:
    """Whether any patient has more than one of the rows."""
    return count_patients(rows["patient"]) < rows.height


def count_by(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """`level`, `rows` and `patients` for each level of the column that is present, in no order."""
    patients = pl.col("patient").n_unique() if has_repeats(rows) else pl.len()
    return rows.select("patient", level=rows[column]).group_by("level").agg(rows=pl.len(), patients=patients)


def has_distinct(values: pl.Series, least: int) -> bool:
    """Whether there are at least that many distinct values, of which null is one."""
    return values.head(_FIRST_ROWS).n_unique() >= least or values.n_unique() >= least
