"""From a plan's rows to samples that carry its design."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from propcache import cached_property

from foreseal.engine.analysis.censoring import allow_for_censoring
from foreseal.engine.rows import GROUP, in_value_order
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Subgroup
from foreseal.schema.matching import column_key, level_key
from foreseal.stats.decisions import Decisions
from foreseal.stats.estimate import Floats, Undefined
from foreseal.stats.merging import merged
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.sample import Sample, renumber
from foreseal.stats.spline import Calibration
from foreseal.stats.survival import EVENT, FollowUp


@dataclass(frozen=True, eq=False)
class AnalysisSet:
    """All the analysed rows, in an order that depends only on their values, with their final weights."""

    spec: AnalysisSpec
    rows: pl.DataFrame
    outcome_weights: tuple[float, float] | None
    """None where the rows cannot be weighted to the plan's prevalence."""
    decides: bool = True
    """False where only the numbers are shown. It is then not worked out whether the intervals could decide anything."""

    @classmethod
    def of(cls, spec: AnalysisSpec, rows: pl.DataFrame) -> Self:
        rows = in_value_order(rows)
        if "weight" in rows.columns:
            scaled = pl.col("weight") / pl.col("weight").max()
            rows = rows.with_columns(scaled / scaled.mean()).filter(pl.col("weight") > 0)
        prevalence = spec.plan.design.prevalence
        if prevalence is None:
            return cls(spec, rows, (1.0, 1.0))
        event, weight = rows["event"].to_numpy(), _floats(rows, "weight", 1.0)
        if event.all() or not event.any():
            return cls(spec, rows, None)
        factors = len(rows) * np.array([1 - prevalence, prevalence]) / np.bincount(event, weight)
        return cls(spec, rows.with_columns(weight=weight * factors[event.astype(int)]), tuple(factors.tolist()))

    @cached_property
    def as_seen(self) -> Sample:
        """All the rows, before any allowance for censoring or for sampling by outcome."""
        return sample_of(self.spec, self.rows)

    @property
    def as_sampled(self) -> "AnalysisSet":
        """The same rows without any weights."""
        return AnalysisSet(self.spec, self.rows.with_columns(weight=pl.lit(1.0)), (1.0, 1.0))

    @property
    def timely(self) -> "AnalysisSet":
        """Without the units whose event came too soon for any warning."""
        return self._without_late or self

    @cached_property
    def _without_late(self) -> "AnalysisSet | None":
        """None where there are none, since a set that held itself would keep its rows until a garbage collection."""
        any_late = "late" in self.rows.columns and self.rows["late"].any()
        return AnalysisSet.of(self.spec, self.rows.filter(late=False)) if any_late else None

    def levels(self) -> Iterator[tuple[Subgroup, pl.DataFrame]]:
        for key, name in self.spec.group_columns.items():
            column = self.column_of(key)
            parts = self.rows.partition_by(column, as_dict=True)
            for level in self.rows[column].drop_nulls().unique().sort():
                # A level is the file's own text, which need not pass the checks on what a plan may name.
                yield Subgroup.model_construct(column=name, level=level), parts[level,]

    def column_of(self, key: str) -> str:
        named = (name for name in self.rows.columns if name.startswith(GROUP))
        return next(name for name in named if column_key(name.removeprefix(GROUP)) == key)

    def membership(self, subgroup: Subgroup) -> pl.Expr:
        column = self.column_of(column_key(subgroup.column))
        levels = self.rows[column].unique().drop_nulls()
        named = [level for level in levels if level_key(level) == level_key(subgroup.level)]
        return pl.col(column).is_in(named).fill_null(False)

    def metric_input(self, rows: pl.DataFrame | None = None) -> MetricInput:
        """Of the whole cohort, or of some of its rows."""
        chosen = self.rows if rows is None else rows
        if chosen.is_empty():
            raise Undefined("there are no rows to analyse")
        if self.outcome_weights is None:
            raise Undefined("weighting to the stated prevalence needs both events and non-events")
        stratified = self.spec.plan.design.prevalence is not None and len(chosen) == len(self.rows)
        if rows is None:
            sample = self.as_seen
        else:  # where no patient has two rows, none has in any part, and that is slow to find out again
            alone = self.as_seen.patient is None
            sample = sample_of(self.spec, rows.drop("patient", strict=False) if alone else rows)
        sample = replace(sample, outcome_weights=self.outcome_weights, stratified=stratified)
        caution = None
        if self.decides or self.spec.adjusts_for_censoring:
            sample, caution = allow_for_censoring(self.spec, chosen, sample)
        return replace(metric_input_of(self.spec, sample), caution=caution)


def _floats(rows: pl.DataFrame, name: str, default: float) -> Floats:
    return rows[name].cast(pl.Float64).to_numpy() if name in rows.columns else np.full(len(rows), default)


def sample_of(spec: AnalysisSpec, rows: pl.DataFrame) -> Sample:
    """The rows as arrays. Censored outcomes are still as they were seen."""
    follow_up, horizon = None, spec.plan.design.horizon
    if horizon is not None and "time" in rows.columns:
        follow_up = FollowUp.until(horizon, rows["time"].to_numpy(), rows["status"].to_numpy())
        outcome = follow_up.ended(EVENT).astype(float)
    else:
        outcome = _floats(rows, "value" if spec.kind == "continuous" else "event", 0.0)
    unit = next((name for name in ("cluster", "patient") if name in rows.columns), None)
    given = {name: rows[name].to_numpy() for name in ("comparator", "benefit", "harm", "arm") if name in rows.columns}
    return Sample(
        prediction=_floats(rows, "prediction", 0.0),
        outcome=outcome,
        weight=_floats(rows, "weight", 1.0),
        count=_floats(rows, "count", 1.0),
        patient=renumber(rows[unit].to_numpy().astype(np.intp)) if unit else None,
        follow_up=follow_up,
        comparator=given.get("comparator"),
        benefit=given.get("benefit"),
        harm=given.get("harm"),
        arm=given.get("arm"),
        assigned_clusters=unit == "cluster",
    )


def metric_input_of(spec: AnalysisSpec, sample: Sample) -> MetricInput:
    """Adds the plan's decisions and options to a sample."""
    analysis, deciding = spec.plan.analysis, as_events(spec, sample)
    if spec.kind != "continuous" or spec.plan.decision:
        deciding = merged(deciding, spec.policy, list(filter(None, spec.thresholds)))
    return MetricInput(
        sample,
        Decisions.of(deciding, spec.policy, spec.threshold),
        Calibration(sample, spec.scale == "probability", analysis.calibration_knots),
        analysis.fold_limit,
        analysis.error_cap,
        spec.study.dataset.min_group_size,
        spec.plan.decision.window if spec.plan.decision else None,
    )


def as_events(spec: AnalysisSpec, sample: Sample) -> Sample:
    """A continuous prediction or outcome becomes 1 on the flagged side of the plan's limit, and else 0."""
    if spec.plan.decision is None or spec.kind != "continuous":
        return sample
    return replace(sample, prediction=spec.flagged(sample.prediction), outcome=spec.flagged(sample.outcome))
