"""The criteria that every standard asks of a model, whatever its plan asks. They do not count towards the verdict."""

from dataclasses import replace

from foreseal.engine.analysis.criteria import judge, judged_metrics
from foreseal.engine.analysis.estimates import Estimator, estimator_of
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.plans import Criterion, Scale
from foreseal.schema.results import JudgedCriterion
from foreseal.stats.metrics import METRICS

BETTER_THAN_CHANCE, BEATS_TREAT_ALL, BEATS_TREAT_NONE = "better_than_chance", "beats_treat_all", "beats_treat_none"
BEATS_COMPARATOR = "beats_comparator"
_LEAST_CONFIDENCE = 0.95
_CHANCE: dict[Scale | None, tuple[str, float]] = {"value": ("calibration_slope", 0), "decision": ("youden_index", 0)}
"""For each scale, the metric that shows whether predictions follow the outcome, and its value if they do not."""


def baseline_criteria(spec: AnalysisSpec) -> list[Criterion]:
    """Those that the plan can yield. They are on the whole cohort and at the plan's threshold."""
    asked = [
        (BETTER_THAN_CHANCE, *_CHANCE.get(spec.scale, ("auroc", 0.5)), "Predictions must follow the outcome."),
        (BEATS_TREAT_ALL, "delta_expected_utility_all", 0, "The model must do better than acting on everyone."),
        (BEATS_TREAT_NONE, "expected_utility", 0, "The model must do better than acting on no one."),
    ]
    if spec.policy.combine:
        asked.append((BEATS_COMPARATOR, "delta_expected_utility", 0, "The model must add to the comparator."))
    confidence = max(spec.plan.analysis.confidence, _LEAST_CONFIDENCE)
    return [
        Criterion(id=id, metric=metric, at_least=bound, rule="interval", confidence=confidence, rationale=rationale)
        for id, metric, bound, rationale in asked
        if METRICS[metric] in spec.metrics
    ]


def judge_baseline(cohort: AnalysisSet, overall: Estimator) -> list[JudgedCriterion]:
    spec = cohort.spec
    criteria, alone = baseline_criteria(spec), overall
    if spec.policy.combine:  # the comparator's skill must not pass for the model's
        own = replace(cohort, spec=spec.overridden("decision", combine=None))
        alone = estimator_of(own, wanted=judged_metrics(spec, criteria[:1]))
    return [judge(spec, each, alone if each.id == BETTER_THAN_CHANCE else overall) for each in criteria]
