"""Judging a criterion."""

from collections.abc import Iterable, Sequence
from math import inf

from foreseal.engine.analysis.estimates import Estimator, Measure, Wanted, estimator_of, round_significant
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.plans import Criterion, Subgroup
from foreseal.schema.results import CriterionStatus, JudgedCriterion
from foreseal.stats.metrics import METRICS

Place = tuple[str, str] | None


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


def judge(spec: AnalysisSpec, criterion: Criterion, estimator: Estimator) -> JudgedCriterion:
    """Estimates the criterion's metric, at its confidence shared among the rivals, and holds it to the bounds."""
    metric, threshold = METRICS[criterion.metric], spec.threshold_of(criterion)
    confidence = spec.shared_among_rivals(criterion.confidence or spec.plan.analysis.confidence)
    measure = estimator.measure(metric, threshold, confidence)
    status = status_of(criterion, measure)
    (at_least, at_most), (lower, upper) = bounds(criterion), _ends(measure.lower, measure.upper)
    crosses = metric.has_interval and (lower < at_least or upper > at_most)
    return JudgedCriterion(
        id=criterion.id,
        metric=criterion.metric,
        threshold=threshold,
        subgroup=criterion.subgroup,
        status=status,
        estimate=measure.estimate,
        lower=measure.lower,
        upper=measure.upper,
        at_least=criterion.at_least,
        at_most=criterion.at_most,
        rule=criterion.rule,
        confidence=confidence,
        imprecise=status == "met" and crosses,
        rationale=criterion.rationale,
        reason=measure.reason,
    )


def judged_metrics(spec: AnalysisSpec, criteria: Iterable[Criterion], also: Sequence[str] = ()) -> Wanted:
    """The metric and threshold of each criterion, then those of `also` that the plan yields, without repeats."""
    asked = [(criterion.metric, spec.threshold_of(criterion)) for criterion in criteria]
    asked += [(each.name, spec.threshold if each.has_threshold else None) for each in spec.metrics if each.name in also]
    return [(METRICS[name], threshold) for name, threshold in dict.fromkeys(asked)]


def judge_all(
    cohort: AnalysisSet, criteria: Sequence[Criterion], overall: Estimator | None = None
) -> list[JudgedCriterion]:
    """Judges each criterion on its own subgroup, or on the whole cohort."""
    estimators: dict[Place, Estimator] = {None: overall} if overall else {}
    judged = []
    for criterion in criteria:
        where, subgroup = place(criterion.subgroup), criterion.subgroup
        if where not in estimators:
            rows = cohort.rows.filter(cohort.membership(subgroup)) if subgroup else None
            estimators[where] = estimator_of(cohort, rows, judged_metrics(cohort.spec, criteria))
        judged.append(judge(cohort.spec, criterion, estimators[where]))
    return judged
