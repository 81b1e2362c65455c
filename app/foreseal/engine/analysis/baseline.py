"""The criteria that every standard asks of a model, whatever its plan asks. They do not count towards the verdict."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from foreseal.approval.dossier import LEAST_CONFIDENCE
from foreseal.approval.margins import BEFORE_OUTCOMES
from foreseal.approval.metric_kinds import AT_ANY_PREVALENCE, OF_DECISIONS, OF_RANKING, UTILITY
from foreseal.engine.analysis.criteria import confidence_of, hold_to_bounds, judge, judged_metrics, status_of
from foreseal.engine.analysis.estimates import Estimator, estimator_of, measure_of
from foreseal.engine.analysis.rank_tests import rank_tests
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.rows import Analysed
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Criterion
from foreseal.schema.plans import Scale
from foreseal.schema.results import JudgedCriterion
from foreseal.stats.continuous import guarded_slope
from foreseal.stats.metrics import METRICS

BETTER_THAN_CHANCE, BEATS_TREAT_ALL, BEATS_TREAT_NONE = "better_than_chance", "beats_treat_all", "beats_treat_none"
BEATS_COMPARATOR = "beats_comparator"
_CHANCE: dict[Scale | None, tuple[str, float]] = {"value": ("calibration_slope", 0), "decision": ("youden_index", 0)}
"""For each scale, the metric that shows whether predictions follow the outcome, and its value if they do not."""
_FLATTERED = OF_DECISIONS | OF_RANKING | {"mae", "rmse", "fold_error", "within_fold"}
"""The metrics that a score improves by reacting to an outcome."""
_SLOPE = METRICS["calibration_slope"]


def baseline_criteria(spec: AnalysisSpec) -> list[Criterion]:
    """Those that the plan can yield. They are on the whole cohort and at the plan's threshold."""
    asked = [
        (BETTER_THAN_CHANCE, *_CHANCE.get(spec.scale, ("auroc", 0.5)), "Predictions must follow the outcome."),
        (BEATS_TREAT_ALL, "delta_expected_utility_all", 0, "The model must do better than acting on everyone."),
        (BEATS_TREAT_NONE, "expected_utility", 0, "The model must do better than acting on no one."),
    ]
    if spec.policy.combine:
        asked.append((BEATS_COMPARATOR, "delta_expected_utility", 0, "The model must add to the comparator."))
    confidence = max(spec.plan.analysis.confidence, LEAST_CONFIDENCE)
    return [
        Criterion(id=id, metric=metric, at_least=bound, rule="interval", confidence=confidence, rationale=rationale)
        for id, metric, bound, rationale in asked
        if METRICS[metric] in spec.metrics
    ]


def judge_baseline(cohort: AnalysisSet, overall: Estimator) -> Iterator[JudgedCriterion]:
    spec = cohort.spec
    # An event that came too soon for any model says nothing about this one's predictions.
    timely = cohort.timely
    for criterion in baseline_criteria(spec):
        alone = criterion.id == BETTER_THAN_CHANCE and (timely is not cohort or spec.policy.combine)
        yield _of_model_alone(timely, criterion) if alone else judge(spec, criterion, overall)
    yield from _chance_again(timely)


def _chance_again(cohort: AnalysisSet) -> Iterator[JudgedCriterion]:
    """Weights can hide most of the patients."""
    spec, design = cohort.spec, cohort.spec.plan.design
    for chance in _of_chance(spec):
        if (
            design.weights
            or design.target_population
            or (design.records == "equal" and cohort.as_seen.patient is not None)
        ):
            again = {"id": "unweighted", "rationale": "The same, without the weights."}
            yield _of_model_alone(cohort.as_sampled, chance.model_copy(update=again))
        for test in rank_tests(cohort):
            again = {"id": test.id, "rationale": test.rationale, "metric": _SLOPE.name}
            criterion = chance.model_copy(update=again | {"at_least": 0})
            measure = measure_of(_SLOPE, partial(guarded_slope, test.sample), confidence_of(spec, criterion))
            yield hold_to_bounds(spec, criterion, measure)


def judge_as_predicted(spec: AnalysisSpec, analysed: Analysed) -> Iterator[JudgedCriterion]:
    """A lead time can hide a copy of the outcome."""
    for chance in _of_chance(spec):
        if analysed.as_predicted is not None:
            again = {"id": "as_predicted", "rationale": "The same, without the lead time."}
            yield _of_model_alone(AnalysisSet.of(spec, analysed.as_predicted), chance.model_copy(update=again))


def judge_before_outcomes(cohort: AnalysisSet) -> Iterator[JudgedCriterion]:
    """A score can react to an outcome and still foresee nothing. The first test of chance that fails stands for all."""
    for chance in _of_chance(cohort.spec):
        tests = [_of_model_alone(cohort, chance), *_chance_again(cohort)]
        again = {"id": BEFORE_OUTCOMES, "rationale": "The same, for predictions that are known to precede the outcome."}
        yield next((each for each in tests if each.status != "met"), tests[0]).model_copy(update=again)


def missed_before_outcomes(cohort: AnalysisSet, overall: Estimator, earlier: AnalysisSet) -> list[str]:
    """The criteria that the `earlier` rows clearly miss, or no longer meet while clearly differing from the cohort."""
    spec = cohort.spec
    criteria = [each for each in spec.plan.criteria if each.rule == "interval" and each.scope is None]
    if any(each.metric in UTILITY for each in criteria):
        criteria += [each for each in baseline_criteria(spec) if each.id != BETTER_THAN_CHANCE]
    if not (criteria := [each for each in criteria if each.metric in _FLATTERED]):
        return []
    by_prevalence = any(each.metric in OF_DECISIONS - AT_ANY_PREVALENCE for each in criteria)
    if by_prevalence and spec.kind != "continuous" and spec.plan.design.prevalence is None:
        earlier = _at_prevalence_of(cohort, earlier)
    before = estimator_of(earlier, wanted=judged_metrics(spec, criteria))

    def is_missed(criterion: Criterion) -> bool:
        asked = METRICS[criterion.metric], spec.threshold_of(criterion), LEAST_CONFIDENCE
        part, whole = before.measure(*asked), overall.measure(*asked)
        status, pairs = status_of(criterion, part), ((part.upper, whole.lower), (whole.upper, part.lower))
        apart = any(low is not None and high is not None and low < high for low, high in pairs)
        return status == "not_met" or (status == "inconclusive" and apart)

    return [each.id for each in criteria if is_missed(each)]


def _at_prevalence_of(cohort: AnalysisSet, earlier: AnalysisSet) -> AnalysisSet:
    """Leaving out events lowers a PPV by itself, so the other events weigh for them."""
    part = earlier.as_seen
    wanted, left = (each.mean(each.outcome) for each in (cohort.as_seen, part))
    if not (0 < left < 1 and 0 < wanted < 1):
        return earlier
    factor = wanted / (1 - wanted) * (1 - left) / left
    return AnalysisSet.of(cohort.spec, earlier.rows.with_columns(weight=part.weight * factor**part.outcome))


def _of_chance(spec: AnalysisSpec) -> list[Criterion]:
    return [each for each in baseline_criteria(spec) if each.id == BETTER_THAN_CHANCE]


def _of_model_alone(cohort: AnalysisSet, criterion: Criterion) -> JudgedCriterion:
    """The comparator's skill must not pass for the model's."""
    spec = cohort.spec.overridden("decision", combine=None) if cohort.spec.policy.combine else cohort.spec
    return judge(spec, criterion, estimator_of(replace(cohort, spec=spec), wanted=judged_metrics(spec, [criterion])))
