"""Whether a staged study's later batches tell more for each patient than its earlier ones did.

The looks' confidences take each look to repeat the last one in proportion to their patients. If the cases arrive late,
the looks repeat each other less than that, and together they would spend too much.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from foreseal.engine.rows import GROUP
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.looks import Stage
from foreseal.schema.matching import column_key

_CLEARLY = 4.5
"""Standard errors. Many kinds are compared, and an even mix should almost never be taken for a changed one."""
_NUMBERS = ("prediction", "value", "comparator", "weight", "benefit", "harm")
_TAILS = (0.05, 0.25)


def first_rows_of_batches(stage: Stage, observed: pl.DataFrame) -> list[int]:
    """For each earlier look, the position in the cohort from which the patients are new. Batches are added in order."""
    arrivals = observed.group_by("patient").agg(pl.col("position").min())["position"].sort()
    return [arrivals[seen] for seen in stage.patients[:-1] if seen < len(arrivals)]


def mix_changed(spec: AnalysisSpec, rows: pl.DataFrame, starts: list[int]) -> bool:
    """Whether the patients after any of those positions have clearly more than their share of some kind of row."""
    kinds = {str(place): kind.fill_null(False) for place, kind in enumerate(_kinds(spec, rows))}
    marked = rows.select("patient", "position", **kinds)
    patients = marked.group_by("patient").agg(pl.col("position").min(), pl.col(list(kinds)).sum()).sort("position")
    counts = patients.select(list(kinds)).to_numpy().astype(float)
    if (size := len(counts)) < 2:
        return False
    counts -= counts.mean(axis=0)
    for seen in np.searchsorted(patients["position"].to_numpy(), starts):
        by_chance = np.sqrt((counts**2).mean(axis=0) * seen * (size - seen) / (size - 1))
        if (counts[seen:].sum(axis=0) > _CLEARLY * by_chance + 1e-6).any():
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
    yield from (pl.col(name) for name in ("event", "arm") if name in rows.columns)
    if (horizon := spec.plan.design.horizon) is not None:
        yield from ((pl.col("time") <= horizon) & (pl.col("status") == status) for status in (0, 1))
    if spec.kind == "continuous" and spec.plan.decision:
        yield pl.lit(pl.Series(spec.flagged(rows["value"].to_numpy()) > 0))
    elif "prediction" in rows.columns:
        cutoffs = filter(None, [spec.plan.decision.cutoff if spec.plan.decision else None, *spec.thresholds])
        yield from (pl.col("prediction") >= cutoff for cutoff in cutoffs)
