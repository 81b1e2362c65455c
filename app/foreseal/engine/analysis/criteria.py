"""Judging a criterion."""

from collections.abc import Iterable, Sequence
from math import hypot, inf

import polars as pl

from foreseal.approval.spending import confidence_used
from foreseal.engine.analysis.estimates import Estimator, Measure, Wanted, estimator_of, round_significant
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Criterion, EveryLevel, Subgroup
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.results import CriterionStatus, JudgedCriterion
from foreseal.stats.metrics import METRICS

Place = tuple[str, str] | None
RANK: dict[CriterionStatus, int] = {"not_met": 0, "not_evaluable": 1, "inconclusive": 2, "met": 3}


def place(subgroup: Subgroup | None) -> Place:
    """What subgroups match by."""
    return (column_key(subgroup.column), level_key(subgroup.level)) if subgroup else None


def bounds(criterion: Criterion) -> tuple[float, float]:
    """Rounded as estimates are, so that one equal to its bound is on it."""
    at_least, at_most = (
        None if bound is None else round_significant(bound) for bound in (criterion.at_least, criterion.at_most)
    )
    return _ends(at_least, at_most)


def _ends(lower: float | None, upper: float | None) -> tuple[float, float]:
    return -inf if lower is None else lower, inf if upper is None else upper


def status_of(criterion: Criterion, measure: Measure) -> CriterionStatus:
    """An interval criterion is met if the whole interval is within its bounds, and not met if none of it is."""
    if measure.estimate is None:
        return "not_evaluable"
    (at_least, at_most), (lower, upper) = bounds(criterion), _ends(measure.lower, measure.upper)
    if criterion.rule == "point":
        return "met" if at_least <= measure.estimate <= at_most else "not_met"
    if not measure.decisive:
        return "inconclusive"
    if at_least <= lower and upper <= at_most:
        return "met"
    return "not_met" if upper < at_least or lower > at_most else "inconclusive"


def confidence_of(spec: AnalysisSpec, criterion: Criterion) -> float:
    return confidence_used(criterion.confidence or spec.plan.analysis.confidence, spec.study.share)


def judge(spec: AnalysisSpec, criterion: Criterion, estimator: Estimator) -> JudgedCriterion:
    """Estimates the criterion's metric, with this look's share of the error rate, and holds it to the bounds."""
    metric, threshold = METRICS[criterion.metric], spec.threshold_of(criterion)
    return hold_to_bounds(spec, criterion, estimator.measure(metric, threshold, confidence_of(spec, criterion)))


def hold_to_bounds(spec: AnalysisSpec, criterion: Criterion, measure: Measure) -> JudgedCriterion:
    metric, threshold = METRICS[criterion.metric], spec.threshold_of(criterion)
    status = status_of(criterion, measure)
    (at_least, at_most), (lower, upper) = bounds(criterion), _ends(measure.lower, measure.upper)
    crosses = metric.has_interval and (lower < at_least or upper > at_most)
    return JudgedCriterion(
        id=criterion.id,
        metric=criterion.metric,
        threshold=threshold,
        subgroup=criterion.subgroup if isinstance(criterion.subgroup, Subgroup) else None,
        contrast=criterion.contrast,
        status=status,
        estimate=measure.estimate,
        lower=measure.lower,
        upper=measure.upper,
        at_least=criterion.at_least,
        at_most=criterion.at_most,
        rule=criterion.rule,
        confidence=confidence_of(spec, criterion),
        imprecise=status == "met" and crosses,
        rationale=criterion.rationale,
        reason=measure.reason,
    )


def judged_metrics(spec: AnalysisSpec, criteria: Iterable[Criterion], also: Sequence[str] = ()) -> Wanted:
    """The metric and threshold of each criterion, then those of `also` that the plan yields, without repeats."""
    asked = [(criterion.metric, spec.threshold_of(criterion)) for criterion in criteria]
    asked += [(each.name, spec.threshold if each.has_threshold else None) for each in spec.metrics if each.name in also]
    return [(METRICS[name], threshold) for name, threshold in dict.fromkeys(asked)]


def parts_of(cohort: AnalysisSet, criterion: Criterion) -> list[Subgroup | None]:
    """The groups of rows in which the criterion's metric is estimated. None stands for the whole cohort."""
    if contrast := criterion.contrast:
        return [Subgroup(column=contrast.column, level=level) for level in (contrast.level, contrast.versus)]
    if isinstance(every := criterion.subgroup, EveryLevel):
        levels = cohort.rows[cohort.column_of(column_key(every.column))].drop_nulls().unique().sort()
        return [Subgroup.model_construct(column=every.column, level=level) for level in levels]
    return [every]


def judge_parts(
    spec: AnalysisSpec, criterion: Criterion, parts: Sequence[tuple[Subgroup | None, Estimator]], *, apart: bool = True
) -> JudgedCriterion:
    """From an estimator for each of `parts_of`. `apart` says whether the parts are independent of each other."""
    if criterion.contrast:
        return hold_to_bounds(spec, criterion, _contrast(spec, criterion, [each for _, each in parts], apart=apart))
    if not isinstance(criterion.subgroup, EveryLevel):
        return judge(spec, criterion, parts[0][1])
    if len(parts) < 2:
        unjudged = hold_to_bounds(spec, criterion, Measure(reason="fewer than two levels are large enough to analyse"))
        return unjudged.model_copy(update={"every": True})
    # All levels must be met, so none needs more confidence for a false approval to stay as rare.
    judged = [judge(spec, criterion, each).model_copy(update={"subgroup": level}) for level, each in parts]
    worst = min(judged, key=lambda each: (RANK[each.status], not each.imprecise, _margin(criterion, each)))
    return worst.model_copy(update={"every": True})


def _margin(criterion: Criterion, judged: JudgedCriterion) -> float:
    """How far within its bounds the estimate is or, under the interval rule, the whole interval."""
    ends = (judged.lower, judged.upper) if criterion.rule == "interval" else (judged.estimate, judged.estimate)
    (at_least, at_most), (lower, upper) = bounds(criterion), _ends(*ends)
    return min(inf if at_least == -inf else lower - at_least, inf if at_most == inf else at_most - upper)


def _contrast(spec: AnalysisSpec, criterion: Criterion, estimators: list[Estimator], *, apart: bool) -> Measure:
    """The first level's metric less the second's.

    For independent levels, the distances from each estimate to its limits are added in squares (the method of variance
    estimates recovery). Otherwise they are added as they are, at half the error rate each, which holds in any case.
    """
    metric, confidence = METRICS[criterion.metric], confidence_of(spec, criterion)
    confidence = confidence if apart else (1 + confidence) / 2
    first, second = (each.measure(metric, spec.threshold_of(criterion), confidence) for each in estimators)
    reason = first.reason or second.reason
    if first.estimate is None or second.estimate is None:
        return Measure(reason=reason)
    difference = first.estimate - second.estimate
    (low, high), (other_low, other_high) = _ends(first.lower, first.upper), _ends(second.lower, second.upper)
    sides = (first.estimate - low, other_high - second.estimate), (high - first.estimate, second.estimate - other_low)
    down, up = (hypot(*side) if apart else sum(side) for side in sides)
    estimate, lower, upper = map(round_significant, (difference, difference - down, difference + up))
    return Measure(estimate, lower, upper, reason=reason, decisive=first.decisive and second.decisive)


def _apart(cohort: AnalysisSet, parts: Sequence[Subgroup | None]) -> bool:
    """Whether no patient, cluster or sampled site has rows in two of the parts."""
    unit = "site" if cohort.spec.new_sites else "cluster" if "cluster" in cohort.rows.columns else "patient"
    units = pl.concat([cohort.rows.filter(cohort.membership(part))[unit].unique() for part in parts if part])
    return units.n_unique() == len(units)


def judge_all(
    cohort: AnalysisSet, criteria: Sequence[Criterion], overall: Estimator | None = None
) -> list[JudgedCriterion]:
    """Judges each criterion on its own levels, or on the whole cohort."""
    estimators: dict[Place, Estimator] = {None: overall} if overall else {}

    def estimator(subgroup: Subgroup | None) -> Estimator:
        if (where := place(subgroup)) not in estimators:
            rows = cohort.rows.filter(cohort.membership(subgroup)) if subgroup else None
            estimators[where] = estimator_of(cohort, rows, judged_metrics(cohort.spec, criteria))
        return estimators[where]

    def judged(criterion: Criterion) -> JudgedCriterion:
        parts = parts_of(cohort, criterion)
        apart = criterion.contrast is None or _apart(cohort, parts)
        return judge_parts(cohort.spec, criterion, [(part, estimator(part)) for part in parts], apart=apart)

    return list(map(judged, criteria))
