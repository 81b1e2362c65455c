"""The criteria that every standard asks of a model, whatever its plan asks. They do not count towards the verdict."""

from dataclasses import replace

import polars as pl

from foreseal.engine.analysis.criteria import judge, judged_metrics
from foreseal.engine.analysis.estimates import Estimator, estimator_of
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.plans import Criterion, Scale
from foreseal.schema.results import JudgedCriterion
from foreseal.stats.metrics import METRICS

BETTER_THAN_CHANCE, BEATS_TREAT_ALL, BEATS_TREAT_NONE = "better_than_chance", "beats_treat_all", "beats_treat_none"
BEATS_COMPARATOR, AS_PREDICTED = "beats_comparator", "as_predicted"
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


def judge_baseline(cohort: AnalysisSet, overall: Estimator, as_predicted: pl.DataFrame | None) -> list[JudgedCriterion]:
    """`as_predicted` are the rows before a lead time silenced any, in which a copy of the outcome still shows."""
    spec = cohort.spec
    # The comparator's skill must not pass for the model's.
    own = spec.overridden("decision", combine=None) if spec.policy.combine else spec
    judged, unsilenced = [], []
    for criterion in baseline_criteria(spec):
        estimator, wanted = overall, judged_metrics(spec, [criterion])
        if criterion.id == BETTER_THAN_CHANCE and spec.policy.combine:
            estimator = estimator_of(replace(cohort, spec=own), wanted=wanted)
        judged.append(judge(spec, criterion, estimator))
        if criterion.id == BETTER_THAN_CHANCE and as_predicted is not None:
            again = criterion.model_copy(update={"id": AS_PREDICTED, "rationale": "The same, without the lead time."})
            unsilenced.append(judge(spec, again, estimator_of(AnalysisSet.of(own, as_predicted), wanted=wanted)))
    return judged + unsilenced
