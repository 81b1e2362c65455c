"""Whether a staged study's later batches tell more for each patient than its earlier ones did.

The looks' confidences take each look to repeat the last one in proportion to their patients. If the cases arrive late,
the looks repeat each other less than that, and together they would spend too much.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from foreseal.engine.rows import GROUP, has_event
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.matching import column_key

_CLEARLY = 4.5
"""Standard errors. Many kinds are compared, and an even mix should almost never be taken for a changed one."""
_NUMBERS = ("prediction", "value", "comparator", "weight", "benefit", "harm")
_TAILS = (0.05, 0.25)


def mix_changed(spec: AnalysisSpec, rows: pl.DataFrame, starts: list[int]) -> bool:
    """Whether the patients after any of those positions have clearly more than their share of some kind of row."""
    arrived = rows.select(pl.col("position").min().over("patient")).to_series().to_numpy()
    arrivals, patient = np.unique(arrived, return_inverse=True)
    size, seen = len(arrivals), np.searchsorted(arrivals, starts)
    if not len(seen := seen[(seen > 0) & (seen < size)]):
        return False
    for kind in _kinds(spec, rows):
        counts = np.bincount(patient, rows.with_columns(kind=kind.fill_null(False))["kind"].to_numpy())
        surplus = -np.cumsum(counts - counts.mean())[seen - 1]
        if (surplus > _CLEARLY * np.sqrt(counts.var() * seen * (size - seen) / (size - 1)) + 1e-6).any():
            return True
    return False


def _kinds(spec: AnalysisSpec, rows: pl.DataFrame) -> Iterator[pl.Expr]:
    """The kinds of row whose number decides how precise some estimate is."""
    yield pl.lit(True)
    for side in _sides(spec, rows):
        yield from (side, ~side)
    numbers = [pl.col(name) for name in _NUMBERS if name in rows.columns]
    numbers += [pl.col("prediction") - pl.col("value")] if {"prediction", "value"} <= set(rows.columns) else []
    for number in numbers:
        for tail in _TAILS:
            yield from (number <= number.quantile(tail), number >= number.quantile(1 - tail))
    judged = {column_key(each.scope.column) for each in spec.plan.criteria if each.scope}
    for name in (GROUP + spec.group_columns[key] for key in judged):
        yield from (pl.col(name) == level for level in rows[name].drop_nulls().unique())
    for name in ("cluster", *(["site"] if spec.new_sites else [])):
        if name in rows.columns:
            yield pl.col("position") == pl.col("position").min().over(name)


def _sides(spec: AnalysisSpec, rows: pl.DataFrame) -> Iterator[pl.Expr]:
    if (event := has_event(spec.study)) is not None:
        yield event
    if "arm" in rows.columns:
        yield pl.col("arm")
    if (horizon := spec.plan.design.horizon) is not None:
        yield (pl.col("time") <= horizon) & (pl.col("status") == 0)
    if spec.kind == "continuous" and spec.plan.decision:
        yield pl.lit(pl.Series(spec.flagged(rows["value"].to_numpy()) > 0))
    elif "prediction" in rows.columns:
        cutoffs = filter(None, [spec.plan.decision.cutoff if spec.plan.decision else None, *spec.thresholds])
        yield from (pl.col("prediction") >= cutoff for cutoff in cutoffs)
