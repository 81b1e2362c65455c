"""What a plan can yield, and whether its criteria ask for that, from the documents alone."""

from itertools import product
from math import inf

import numpy as np

from foreseal.engine.analysis.criteria import bounds
from foreseal.engine.analysis.estimates import round_significant
from foreseal.engine.analysis.samples import metric_input_of
from foreseal.engine.planning.metric_names import no_such_metric
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Criterion
from foreseal.schema.errors import UnsoundPlan
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.study import Study
from foreseal.stats.metric import Metric, Needs
from foreseal.stats.metrics import AVOIDED, METRICS, NET_BENEFIT, SHARE, UTILITY
from foreseal.stats.sample import Sample

_LACKING = {
    Needs.TRIAL: "design.trial",
    Needs.ACTIONS: "a decision",
    Needs.THRESHOLD: "one threshold for all patients; with benefit and harm as columns, use expected_utility",
    Needs.CAPACITY: "decision.capacity",
    Needs.RANKING: "predictions that are risks or scores",
    Needs.COMPARATOR: "a comparator that is a column or a model",
    Needs.COMPARATOR_RANKING: "a comparator that is a model, or a column with a cutoff",
    Needs.COMPARATOR_RISKS: "a comparator that is a model, or a column of risks with a cutoff between 0 and 1",
    Needs.WINDOW: "both decision.flag_below and decision.flag_at_or_above",
    Needs.RISKS: "predictions on the outcome's own scale, not a score or a decision",
}
_RISES_WITH_ACTING = {"delta_sensitivity": True, "delta_action_rate": True, "delta_specificity": False}
"""Joined with the comparator, a model can only add actions or only take them away, which fixes these signs."""


def check_criteria(study: Study) -> None:
    """Refuses a criterion whose metric the plan cannot yield, or that cannot pass or cannot fail."""
    spec = AnalysisSpec(study)
    _check_combination(spec)
    for index, criterion in enumerate(study.plan.criteria):
        field = f"criteria[{index}]"
        metric = _metric_of(spec, criterion, field)
        _check_options(spec, criterion, metric, field)
        least, most = _attainable(spec, criterion, metric)
        _check_bounds(criterion, (least - most, most - least) if criterion.contrast else (least, most), field)


def _check_combination(spec: AnalysisSpec) -> None:
    design, decision = spec.plan.design, spec.plan.decision
    if design.prevalence is not None and design.target_population:
        raise UnsoundPlan(
            "design.prevalence: it cannot be combined with target_population, because sampling on the outcome "
            "distorts each level's share of the sample; give the weights that you want in design.weights"
        )
    if design.prevalence is not None and design.trial:
        raise UnsoundPlan("design.prevalence: a trial is analysed by assignment, not sampled on its outcome")
    if spec.plan.analysis.reference_error and METRICS["accuracy"] not in spec.metrics:
        raise UnsoundPlan("analysis.reference_error: it needs the model's actions and an event to compare them with")
    if decision is None:
        return
    if decision.per_patient and decision.capacity is not None:
        raise UnsoundPlan(
            "decision.capacity: with benefit and harm as columns, the highest risks are not the best use of a place"
        )
    if decision.capacity is not None and design.trial:
        raise UnsoundPlan("decision.capacity: the arms of a trial do not share one capacity")
    if decision.thresholds and spec.threshold is None:
        raise UnsoundPlan("decision.thresholds: this decision has no risk threshold that is common to all patients")
    if spec.threshold in (0, 1):
        raise UnsoundPlan("decision.harm: it is so far from benefit that the threshold rounds to 0 or 1")


def _metric_of(spec: AnalysisSpec, criterion: Criterion, field: str) -> Metric:
    name = criterion.metric
    if name not in METRICS:
        raise UnsoundPlan(f"{field}.metric: {no_such_metric(name)}")
    metric = METRICS[name]
    if spec.kind not in metric.estimators:
        raise UnsoundPlan(f"{field}.metric: {name} is not defined for a {spec.kind.replace('_', '-')} outcome")
    if spec.plan.design.lead_time and metric.needs & (Needs.RISKS | Needs.COMPARATOR_RISKS | Needs.AS_PREDICTED):
        raise UnsoundPlan(f"{field}.metric: {name} cannot be judged under design.lead_time; use an analysis without it")
    for need, what in _LACKING.items():
        if need in metric.needs and need not in spec.supplies:
            raise UnsoundPlan(f"{field}.metric: {name} needs {what}")
    return metric


def _check_options(spec: AnalysisSpec, criterion: Criterion, metric: Metric, field: str) -> None:
    if not metric.has_interval and criterion.rule == "interval":
        raise UnsoundPlan(f"{field}.rule: {metric.name} has no interval; use rule 'point'")
    if not metric.has_interval and criterion.confidence is not None:
        raise UnsoundPlan(f"{field}.confidence: {metric.name} has no interval")
    if criterion.threshold is not None and not (metric.has_threshold and spec.threshold is not None):
        raise UnsoundPlan(f"{field}.threshold: {metric.name} does not depend on a threshold in this plan")
    if criterion.scope is None:
        return
    column, trial, contrast = criterion.scope.column, spec.plan.design.trial, criterion.contrast
    field += ".contrast" if contrast else ".subgroup"
    if contrast and level_key(contrast.level) == level_key(contrast.versus):
        raise UnsoundPlan(f"{field}.versus: it is the same as level, so the difference is always 0")
    if column_key(column) not in spec.group_columns:
        raise UnsoundPlan(f"{field}.column: '{column}' is not in design.subgroups")
    if Needs.CAPACITY in metric.needs:
        raise UnsoundPlan(f"{field}: the capacity is shared by all patients, so a subgroup has none of its own")
    if trial and Needs.TRIAL in metric.needs and column_key(column) == column_key(trial.column):
        raise UnsoundPlan(f"{field}.column: there is no difference between arms within one arm")


def _check_bounds(criterion: Criterion, attainable: tuple[float, float], field: str) -> None:
    (at_least, at_most), (least, most) = bounds(criterion), attainable
    if least == most:
        raise UnsoundPlan(f"{field}.metric: this plan fixes {criterion.metric} at {least:g}, whatever the outcomes")
    span = f"in this plan {criterion.metric} lies between {least:g} and {most:g}"
    if at_least <= least and at_most >= most:
        side = "at_least" if criterion.at_least is not None else "at_most"
        raise UnsoundPlan(f"{field}.{side}: the criterion cannot fail: {span}")
    for side, beyond in (("at_least", at_least - most), ("at_most", least - at_most)):
        # No interval shrinks to the very end of the range.
        if beyond > 0 or (beyond == 0 and criterion.rule == "interval"):
            raise UnsoundPlan(f"{field}.{side}: the criterion cannot pass: {span}")


def _attainable(spec: AnalysisSpec, criterion: Criterion, metric: Metric) -> tuple[float, float]:
    """The range of the metric under this plan's threshold, costs, comparator and prevalence."""
    threshold = spec.threshold_of(criterion)
    stated_prevalence = spec.plan.design.prevalence if criterion.scope is None else None
    if metric.name == "prevalence" and stated_prevalence:
        return stated_prevalence, stated_prevalence
    if (combine := spec.policy.combine) and metric.name in _RISES_WITH_ACTING:
        return (0, 1) if _RISES_WITH_ACTING[metric.name] == (combine == "or") else (-1, 0)
    if metric.name == "rmse" and (cap := spec.plan.analysis.error_cap):
        return 0, cap
    if metric.name == "calibration_boundary" and spec.scale == "probability":
        return SHARE
    if threshold is None or metric.unit not in (NET_BENEFIT, UTILITY, AVOIDED) or Needs.RANKING in metric.needs:
        return metric.span
    # These are piecewise linear in the shares of patients, so they are extreme where all events are treated alike,
    # as are all non-events, and the prevalence is 0, 1 or the threshold, where treating all overtakes treating none.
    values = []
    for prevalence in [stated_prevalence] if stated_prevalence else [0, threshold, 1]:
        for sample in _pure_samples(spec, prevalence):
            value = metric.estimators[spec.kind](metric_input_of(spec, sample).at(threshold)).value
            values.append(round_significant(value) or 0.0)
    return min(values), max(values)


def _pure_samples(spec: AnalysisSpec, prevalence: float) -> list[Sample]:
    """An event and a non-event, with every pattern of actions."""
    assert spec.plan.decision is not None
    patterns = [np.array(pattern) for pattern in product((-inf, inf), repeat=2)]
    rivals = [None] if isinstance(spec.plan.decision.comparator, str) else patterns
    weight, outcome = np.array([1.0 - prevalence, prevalence]), np.array([0.0, 1.0])
    samples = []
    for acts, rival in product(patterns, rivals):
        order = np.argsort(acts)
        samples.append(Sample(acts, outcome, weight, np.ones(2), comparator=rival).select(order[weight[order] > 0]))
    return samples
