"""Rows that share one fine value and are still other people.

Any two columns of normal scores or percentiles have the same values, and so have two cohorts that look up an area's
index. If the rows were one patient's, their other columns would agree too. Those may also just follow the shared value,
so each pair is compared with the next in that value's order, and the two files' differences are correlated.
"""

import math

import polars as pl

from foreseal.integrity.linkage.chance_agreement import Side
from foreseal.integrity.linkage.records import EMPTY, Columns

_FEWEST_PAIRS, _MOST_PAIRS = 30, 5_000
_ERRORS = 3.5
_OF_DIFFERENCES = 1.5
"""Successive differences overlap, which multiplies the variance of their correlation by this."""


def are_strangers(mine: Side, theirs: Side, matched: Columns) -> bool:
    """Whether the rows agree on one column alone, and no other that both files have bears that out."""
    others = sorted((mine.records.informative_columns & theirs.records.columns) - matched)
    if len(matched) > 1 or not others:
        return False
    (column,) = matched
    ours, listed = (
        pl.DataFrame({"key": each.content})
        .with_row_index(name)
        .filter(pl.col("key") != EMPTY)
        .unique("key", keep="first")
        for name, each in (("mine", mine), ("theirs", theirs))
    )
    pairs = ours.join(listed, on="key")
    pairs = pairs.sort(pl.lit(mine.records.numbers(column, slice(None)).gather(pairs["mine"])))
    pairs = pairs.gather_every(len(pairs) // _MOST_PAIRS + 1)
    tested = [found for each in others if (found := _standard_errors(mine, theirs, pairs, each)) is not None]
    return bool(tested) and max(tested) < _ERRORS


def _standard_errors(mine: Side, theirs: Side, pairs: pl.DataFrame, column: str) -> float | None:
    """The size of that correlation for a column, or None if it cannot tell."""
    sides = {"mine": mine, "theirs": theirs}
    values = pl.DataFrame(
        {name: each.records.numbers(column, slice(None))[pairs[name]] for name, each in sides.items()}
    )
    steps = values.drop_nulls().select(pl.all().rank().diff()).drop_nulls()
    if len(steps) < _FEWEST_PAIRS or math.isnan(correlation := steps.select(pl.corr("mine", "theirs")).item()):
        return None
    return float(abs(correlation) * math.sqrt(len(steps) / _OF_DIFFERENCES))
