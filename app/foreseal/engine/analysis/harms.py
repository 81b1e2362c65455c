"""Where acting on the model is clearly worse than treating all or treating none.

It is judged at 95% and for these sites, whatever the plan and the look ask, since a wider interval would hide harm.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Literal

from foreseal.approval.dossier import LEAST_CONFIDENCE
from foreseal.approval.metric_kinds import OF_DECISIONS, TRIAL
from foreseal.engine.analysis.estimates import Estimator, Measure, estimator_of
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis_set.covariates import actions
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Criterion
from foreseal.schema.findings import FailedSites, Harm, SiteFailure
from foreseal.stats.metrics import METRICS

Scope = Literal["sites", "batches"]

_FAR_ABOVE = 2
_NO_HARM = "It must do no harm."
_OVER_NONE, _OVER_ALL = METRICS["expected_utility"], METRICS["delta_expected_utility_all"]


def local_criteria(cohort: AnalysisSet) -> list[Criterion]:
    """What is asked of each site and each batch. Treating all is no option there under a capacity or a lead time."""
    gains = [_OVER_NONE, _OVER_ALL] if _capacity(cohort.spec) == 1 and cohort.timely is cohort else [_OVER_NONE]
    asked = {"at_least": 0, "rule": "interval", "rationale": _NO_HARM}
    return [
        Criterion(id=f"harm_{place}", metric=gain.name, threshold=threshold, **asked)
        for place, (threshold, gain) in enumerate(product(_within_capacity(cohort), gains))
    ]


def trial_criteria(spec: AnalysisSpec) -> list[Criterion]:
    """What is asked of each site of a trial: that the model's arm do no worse."""
    if (trial := spec.plan.design.trial) is None:
        return []
    asked = {"at_most" if trial.better == "lower" else "at_least": 0, "rule": "interval", "rationale": _NO_HARM}
    return [Criterion(id="arms", metric=each.name, **asked) for each in spec.metrics if each.name in TRIAL]


def local_harms(criteria: Sequence[Criterion], failures: Sequence[SiteFailure], scope: Scope) -> list[Harm]:
    """From the failures of `local_criteria`. One small batch is not half of the evidence, as one site of two is."""
    failed = [FailedSites.of([each for each in failures if each.criterion == asked.id]) for asked in criteria]
    return [
        Harm(
            against="treat_all" if asked.metric == _OVER_ALL.name else "treat_none",
            threshold=asked.threshold,
            scope=scope,
        )
        for asked, each in zip(criteria, failed, strict=True)
        if (each.are_widespread if scope == "sites" else each.have_half_the_patients)
    ]


def harms(cohort: AnalysisSet, overall: Estimator) -> Iterator[Harm]:
    """An event that comes too soon for any warning gives treating all no credit either."""
    spec, capacity = cohort.spec, _capacity(cohort.spec)
    if not (thresholds := _thresholds(spec)):
        return
    if spec.new_sites:
        cohort = replace(cohort, spec=spec.overridden("design", sites=None))
        overall = estimator_of(cohort)
    timely = overall if cohort.timely is cohort else estimator_of(cohort.timely)
    for threshold in _within_capacity(cohort):
        if any(_is_below(_measure(each, _OVER_NONE.name, threshold), 0) for each in (overall, *_as_found(cohort))):
            yield Harm(against="treat_none", threshold=threshold)
        if capacity == 1 and _is_below(_measure(timely, _OVER_ALL.name, threshold), 0):
            yield Harm(against="treat_all", threshold=threshold)
    for threshold in thresholds if capacity < 1 else ():
        at_random = capacity * (_measure(timely, "net_benefit_all", threshold).estimate or 0)
        if _is_below(_measure(overall, "net_benefit_at_capacity", threshold), 0):
            yield Harm(against="treat_none", threshold=threshold, scope="capacity")
        elif _is_below(_measure(timely, "net_benefit_at_capacity", threshold), at_random):
            yield Harm(against="treat_all", threshold=threshold, scope="capacity")


def _as_found(cohort: AnalysisSet) -> Iterator[Estimator]:
    """Without a stated prevalence that is far above the cohort's. Sampling the cases never explains that."""
    if cohort.outcome_weights and cohort.outcome_weights[1] > _FAR_ABOVE:
        yield estimator_of(replace(cohort.as_sampled, spec=cohort.spec.overridden("design", prevalence=None)))


def _thresholds(spec: AnalysisSpec) -> list[float | None]:
    """The plan's own, which is None where each patient has theirs, and those of its criteria on decisions."""
    judged = (each.threshold for each in spec.plan.criteria if each.threshold and each.metric in OF_DECISIONS)
    return list(dict.fromkeys([spec.threshold, *judged])) if _OVER_NONE in spec.metrics else []


def _within_capacity(cohort: AnalysisSet) -> list[float | None]:
    """The thresholds at which all of the model's actions could be taken."""
    spec, capacity = cohort.spec, _capacity(cohort.spec)
    return [
        each
        for each in _thresholds(spec)
        if capacity == 1
        or (cohort.rows.height and cohort.as_seen.mean(actions(spec, cohort.rows, each)["model"]) <= capacity)
    ]


def _capacity(spec: AnalysisSpec) -> float:
    return (spec.plan.decision and spec.plan.decision.capacity) or 1


def _measure(estimator: Estimator, metric: str, threshold: float | None) -> Measure:
    return estimator.measure(METRICS[metric], threshold, LEAST_CONFIDENCE)


def _is_below(measure: Measure, bound: float) -> bool:
    return measure.decisive and measure.upper is not None and measure.upper < bound
