"""Outcomes drawn from the blind predictions, and the statuses of an analysis's criteria on them, look by look."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from foreseal.engine.analysis.criteria import Place, judge_all, judge_parts, parts_of, place
from foreseal.engine.analysis.estimates import Estimator
from foreseal.engine.analysis.samples import AnalysisSet, metric_input_of, sample_of
from foreseal.engine.planning.accrual import LookAhead, grown
from foreseal.engine.rows import ADJUST
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Subgroup
from foreseal.schema.planning import Anticipated
from foreseal.schema.results import CriterionStatus
from foreseal.schema.study import Study
from foreseal.stats.decisions import Decisions
from foreseal.stats.estimate import Floats, Mask, Undefined
from foreseal.stats.metric import Needs
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.metrics import METRICS
from foreseal.stats.sample import Sample

_SEED = 20_250_102
_CELLS = 500
"""More rows than this are stood for by about this many, each with a count."""
_VALUES_A_JUDGEMENT = 333
"""So many rows of a continuous outcome take as long to judge as a simple criterion on cells does."""


class SimulatedEvents:
    """Events that follow the predicted risks. Only the share `followed` of the patients counts."""

    def __init__(self, study: Study, rows: pl.DataFrame, looks: Sequence[LookAhead], followed: float) -> None:
        self._specs = [look.spec(study) for look in looks]
        spec, criteria = self._specs[0], study.plan.criteria
        self._parts = [parts_of(AnalysisSet(spec, rows, (1.0, 1.0)), criterion) for criterion in criteria]
        levels = list(dict.fromkeys(level for each in self._parts for level in each if level))
        sizes = rows["patient"].unique_counts().to_numpy().astype(float)
        patients = max(followed * sizes.sum() ** 2 / (sizes @ sizes), 1)  # Kish's effective number
        arriving = np.diff([round(patients * look.growth) for look in looks], prepend=0)
        cohort = AnalysisSet.of(spec, _with_arrivals(_representatives(spec, rows, levels), arriving.tolist()))
        cells = sample_of(spec, cohort.rows)
        self._risks, self._arriving = cells.prediction, cohort.rows.select("^arriving.*$").to_numpy().T
        self._by_outcome = replace(
            cells.select(np.repeat(np.arange(len(cells)), 2)), outcome=np.tile([0.0, 1.0], len(cells))
        )
        self._members: dict[Place, Mask] = {
            place(level): np.repeat(cohort.rows.select(cohort.membership(level)).to_series().to_numpy(), 2)
            if level
            else np.ones(2 * len(cells), dtype=bool)
            for each in self._parts
            for level in each
        }
        fitted = sum(bool(METRICS[each.metric].needs & (Needs.RANKING | Needs.RISKS)) for each in criteria)
        self.work: float = len(self._members) + len(criteria) + 4 * fitted
        """Of one look, in judgements of a simple criterion."""

    def statuses(self, random: np.random.Generator) -> Iterator[list[CriterionStatus]]:
        count = np.zeros(len(self._by_outcome))
        for spec, arriving in zip(self._specs, self._arriving, strict=True):
            events = random.binomial(arriving, self._risks)
            count = count + np.column_stack([arriving - events, events]).ravel()
            sample = replace(self._by_outcome, count=count)
            found = {where: _estimator(spec, sample, member & (count > 0)) for where, member in self._members.items()}
            yield [
                judge_parts(spec, criterion, [(level, found[place(level)]) for level in levels]).status
                for criterion, levels in zip(spec.plan.criteria, self._parts, strict=True)
            ]


class SimulatedValues:
    """Values with normal errors, which all of a patient's rows share."""

    def __init__(self, study: Study, rows: pl.DataFrame, looks: Sequence[LookAhead], anticipated: Anticipated) -> None:
        self._looks = [(look.spec(study), round(rows["patient"].n_unique() * look.growth)) for look in looks]
        self._rows, self._anticipated = grown(rows, looks[-1].growth), anticipated
        self.work = len(study.plan.criteria) * (self._rows.height + 2000) / _VALUES_A_JUDGEMENT

    def statuses(self, random: np.random.Generator) -> Iterator[list[CriterionStatus]]:
        prediction, patient = self._rows["prediction"].to_numpy(), self._rows["patient"].to_numpy()
        error, anticipated = random.normal(size=patient.max() + 1)[patient], self._anticipated
        value = prediction * np.exp((anticipated.log_error_sd or 0) * error) + (anticipated.error_sd or 0) * error
        for spec, patients in self._looks:
            cohort = AnalysisSet.of(spec, self._rows.with_columns(value=value).filter(patient < patients))
            yield [each.status for each in judge_all(cohort, spec.plan.criteria)]


def with_invented_outcomes(spec: AnalysisSpec, rows: pl.DataFrame) -> pl.DataFrame:
    """Outcomes that follow the predicted risks. Without those, half the rows have the event, which needs fewest."""
    random = np.random.default_rng(_SEED)
    prediction = rows["prediction"].to_numpy() if spec.scale else np.ones(rows.height)
    if spec.kind == "continuous":
        return rows.with_columns(value=prediction * random.lognormal(0, 0.1, rows.height))
    drawn_by_risk = spec.scale == "probability" and spec.plan.design.prevalence is None
    event = random.random(rows.height) < (prediction if drawn_by_risk else 0.5)
    if (horizon := spec.plan.design.horizon) is None:
        return rows.with_columns(event=event)
    return rows.with_columns(time=np.full(rows.height, horizon), status=event.astype(np.uint8))


def _estimator(spec: AnalysisSpec, sample: Sample, rows: Mask) -> Estimator:
    def gather() -> MetricInput:
        if not rows.any():
            raise Undefined("there are no rows to analyse")
        return metric_input_of(spec, sample.select(rows))

    return Estimator(spec, gather)


def _with_arrivals(cells: pl.DataFrame, patients: list[int]) -> pl.DataFrame:
    """Shares each look's new patients among the cells, in whole numbers. A cell that gets none at all is dropped."""
    shares = np.cumsum(cells["count"].to_numpy(), dtype=float) / cells["count"].sum()
    arriving = np.diff(np.round(np.outer(patients, shares)).astype(np.int64), prepend=0)
    columns = {f"arriving{look}": each for look, each in enumerate(arriving)}
    return cells.with_columns(**columns).filter(arriving.sum(axis=0) > 0)


def _representatives(spec: AnalysisSpec, rows: pl.DataFrame, levels: list[Subgroup]) -> pl.DataFrame:
    """A few rows with counts, each the mean of rows that the criteria treat alike."""
    criteria = spec.plan.criteria
    cohort = AnalysisSet(spec, rows.drop("patient", "site", pl.selectors.starts_with(ADJUST), strict=False), (1.0, 1.0))
    sample, rows = sample_of(spec, cohort.rows), cohort.rows
    keys: list[pl.Expr | pl.Series] = [cohort.membership(level) for level in levels]
    if any(METRICS[each.metric].needs & (Needs.COMPARATOR_RANKING | Needs.COMPARATOR_RISKS) for each in criteria):
        keys.append(_binned(rows["comparator"].to_numpy(), 30))
    keys += _actions(spec, sample)
    utilities = [name for name in ("weight", "benefit", "harm") if name in rows.columns]
    # Quantiles would average away the few large weights that decide the precision.
    keys += [rows[name].log(2).round() if name == "weight" else _binned(rows[name].to_numpy(), 4) for name in utilities]
    keys.append(_binned(sample.prediction, max(_CELLS // 4 ** len(utilities), 30)))
    # A cell takes the mean prediction, and one row's comparator, which leaves both on the side that they were on.
    mean = pl.col("prediction").mean().clip(pl.col("prediction").min(), pl.col("prediction").max())
    others = pl.exclude("prediction", *utilities).min()
    cells = rows.group_by([key.alias(f"key{index}") for index, key in enumerate(keys)]).agg(
        mean, *(pl.col(name).mean() for name in utilities), others, count=pl.len()
    )
    return cells.sort(cells.columns[: len(keys)])


def _actions(spec: AnalysisSpec, sample: Sample) -> list[pl.Series]:
    """At how many of the criteria's thresholds the model acts on each row, and the comparator. That also says which."""
    model, comparator = np.zeros((2, len(sample)), dtype=np.uint8)
    for threshold in {spec.threshold_of(each) or spec.threshold for each in spec.plan.criteria}:
        decisions = Decisions.of(sample, spec.policy, threshold)
        model += decisions.model.share > 0
        comparator += decisions.comparator.share > 0
    return [pl.Series(model), pl.Series(comparator)]


def _binned(values: Floats, bins: int) -> pl.Series:
    edges = np.unique(np.sort(values)[np.arange(bins) * len(values) // bins])
    return pl.Series(np.searchsorted(edges, values, "right"))
