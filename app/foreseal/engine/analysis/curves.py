"""Plot data. No step, bin or group holds fewer than the dataset's `min_group_size` patients, unless it holds none."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Literal, TypeVar

import numpy as np
from scipy.special import expit

from foreseal.engine.analysis.estimates import round_significant
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.curves import (
    AgreementGroup,
    Arm,
    Band,
    CalibrationCurve,
    Curves,
    DecisionCurve,
    Histogram,
    ObservedGroup,
    Shares,
)
from foreseal.stats import boundary
from foreseal.stats.classification import risk
from foreseal.stats.continuous import log_ratio
from foreseal.stats.decision_curve import THRESHOLDS, decision_curve
from foreseal.stats.estimate import Floats, Undefined
from foreseal.stats.grouping import Cuts
from foreseal.stats.metric import Needs
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.sample import Sample, renumber
from foreseal.stats.trial import TrialArm

T = TypeVar("T")
Role = Literal["model", "comparator"]
_GROUPS = 10
_POINTS = 101


def draw_curves(cohort: AnalysisSet, data: MetricInput) -> Curves:
    """Every plot that the plan can yield. One that these data leave undefined is left out."""
    spec, sample, least = cohort.spec, data.sample, cohort.spec.study.dataset.min_group_size
    if (sample.patients if spec.plan.design.trial is None else cohort.rows["patient"].n_unique()) < least:
        return Curves(arms=_arms(cohort, sample))
    patient = renumber(cohort.rows["patient"].to_numpy().astype(np.intp)) if spec.plan.design.trial else sample.patient
    sample = replace(sample, patient=patient)  # in a cluster trial, it is still patients who are counted
    cuts = Cuts(sample.prediction, patient, least)

    def drawn(applies: bool, draw: Callable[[], T]) -> T | None:
        try:
            return draw() if applies else None
        except (Undefined, ArithmeticError, np.linalg.LinAlgError):
            return None

    decided, ranked = (Needs.ACTIONS | Needs.THRESHOLD) in spec.supplies, Needs.RANKING in spec.supplies
    # The plots take their cuts in this order, after those at which the results already divide the rows.
    if spec.policy.cutoff is not None and ranked:
        cuts.add(cuts.row_of(spec.policy.cutoff))
    thresholds = _thresholds(spec, sample, cuts) if decided else []
    return Curves(
        decision=drawn(bool(thresholds), lambda: _decision(spec, data, thresholds)),
        distribution=drawn(ranked, lambda: _distribution(data.sample, cuts)),
        calibration=drawn(ranked and Needs.AS_PREDICTED in spec.supplies, lambda: _calibration(spec, data, cuts)),
        agreement=drawn(spec.scale == "value", lambda: _agreement(sample, cuts)),
        errors=drawn(spec.scale == "value", lambda: _errors(sample, sample.prediction - sample.outcome, least, "less")),
        log_errors=drawn(spec.scale == "value", lambda: _errors(sample, log_ratio(sample) / np.log(2), least, "over")),
        arms=_arms(cohort, data.sample),
    )


def _thresholds(spec: AnalysisSpec, sample: Sample, cuts: Cuts) -> list[float]:
    """Those of the decision curve's thresholds at which the rules that follow the threshold may be cut."""
    moving = [cuts] if spec.policy.cutoff is None else []
    if sample.comparator is not None and spec.policy.comparator_cutoff is None:
        order = np.argsort(sample.comparator)
        patient = None if sample.patient is None else sample.patient[order]
        moving.append(Cuts(sample.comparator[order], patient, spec.study.dataset.min_group_size))
    kept = set()
    # Round thresholds come first, since readers look for them and the histogram's edges are among them.
    for threshold in [*filter(None, spec.thresholds), *THRESHOLDS[9::10], *THRESHOLDS[1::2], *THRESHOLDS]:
        if all(each.allows(each.row_of(threshold)) for each in moving):
            kept.add(threshold)
            for each in moving:
                each.add(each.row_of(threshold))
    return [threshold for threshold in THRESHOLDS if threshold in kept]


def _numbers(values: Floats) -> list[float]:
    if not np.isfinite(values).all():
        raise Undefined("a coordinate overflows")
    return [round_significant(value) or 0.0 for value in values.tolist()]


def _band(rows: Floats) -> Band:
    estimate, lower, upper = ([round_significant(value) for value in row] for row in rows.tolist())
    return Band(estimate=estimate, lower=lower, upper=upper)


def _decision(spec: AnalysisSpec, data: MetricInput, thresholds: list[float]) -> DecisionCurve:
    series = decision_curve(data.sample, spec.policy, thresholds, spec.plan.analysis.confidence)
    return DecisionCurve(thresholds=thresholds, **{name: _band(rows) for name, rows in series.items()})


def _observed(spec: AnalysisSpec, sample: Sample, rows: slice) -> ObservedGroup:
    part = sample.select(rows)
    try:
        estimate = risk(part)
        assert estimate.limits is not None
        shares = np.clip([estimate.value, *estimate.limits(spec.plan.analysis.confidence)], 0, 1)
    except Undefined:
        shares = np.full(3, np.nan)
    observed, lower, upper = map(round_significant, shares.tolist())
    (predicted,) = _numbers(np.array([part.mean(part.prediction)]))
    return ObservedGroup(predicted=predicted, observed=observed, lower=lower, upper=upper, rows=len(part))


def _calibration(spec: AnalysisSpec, data: MetricInput, cuts: Cuts) -> CalibrationCurve:
    sample = data.sample
    drawn = CalibrationCurve(
        scale="probability" if spec.scale == "probability" else "score",
        predicted=[],
        observed=_band(np.empty((3, 0))),
        knots=0,
        groups=[_observed(spec, sample, rows) for rows in cuts.quantile_groups(_GROUPS)],
    )
    if spec.threshold is not None:
        acts_at = boundary.acts_at(data)
        split = cuts.row_of(acts_at)
        below, above = (
            _observed(spec, sample, slice(start, stop)) if start < stop and cuts.add(split) else None
            for start, stop in ((0, split), (split, len(sample)))
        )
        drawn = drawn.model_copy(update={"acts_at": acts_at, "below": below, "above": above})
    try:
        return drawn.model_copy(update=_smooth(spec, data))
    except Undefined:
        return drawn  # the groups need no model, so they stand without the curve


def _smooth(spec: AnalysisSpec, data: MetricInput) -> dict[str, object]:
    calibration, least = data.calibration, spec.study.dataset.min_group_size
    curve, values = calibration.curve, calibration.bins.sample.prediction
    # The ends are means of the most extreme rows, since the very lowest and highest predictions are someone's own.
    ends = np.array([values[:least].mean(), values[-least:].mean()])
    # Half the points are even in the prediction, and half on the fit's axis, which shows low risks in detail.
    x = np.union1d(
        calibration.to_axis(np.linspace(ends[0], ends[1], _POINTS // 2 + 2)[1:-1]),
        np.interp(np.linspace(0, 1, _POINTS // 2 + 1), [0, 1], calibration.to_axis(ends)),
    )
    band = expit(np.vstack([curve.log_odds(x), curve.band(x, spec.plan.analysis.confidence)]))
    found: dict[str, object] = {
        "predicted": _numbers(calibration.from_axis(x)),
        "observed": _band(band),
        "knots": len(curve.knots),
    }
    if spec.threshold is not None:
        found["crossings"] = _numbers(boundary.crossings(data))
        found["disagreement"] = [tuple(_numbers(span)) for span in boundary.disagreement_spans(data, *ends)]
    return found


def _histogram(cuts: Cuts, series: dict[str, Floats]) -> Histogram:
    """Each series' mass in each bin, as a share of that series."""
    values = cuts.values
    if not np.isfinite(4 * (values[-1] - values[0]) + 4 * np.abs(values[[0, -1]]).max()):
        raise Undefined("a coordinate overflows")
    edges, starts = cuts.histogram_bins()
    shares = {label: np.add.reduceat(mass, starts) / mass.sum() for label, mass in series.items() if mass.any()}
    return Histogram(
        edges=_numbers(edges), series=[Shares(label=label, shares=_numbers(each)) for label, each in shares.items()]
    )


def _distribution(sample: Sample, cuts: Cuts) -> Histogram:
    _ = sample.censoring_weighted  # which is undefined where follow-up is too short
    non_events, events = sample.seen
    return _histogram(cuts, {"Event": sample.mass * events, "No event": sample.mass * non_events})


def _errors(sample: Sample, errors: Floats, least: int, relation: str) -> Histogram:
    order = np.argsort(errors)
    by_error = sample.select(order)
    return _histogram(Cuts(errors[order], by_error.patient, least), {f"Predicted {relation} observed": by_error.mass})


def _agreement(sample: Sample, cuts: Cuts) -> list[AgreementGroup]:
    groups = []
    for rows in cuts.quantile_groups(2 * _GROUPS):
        part = sample.select(rows)
        order = np.argsort(part.outcome)
        ranks = (np.cumsum(part.mass[order]) - part.mass[order] / 2) / part.mass.sum()
        spread = np.interp([0.1, 0.9], ranks, part.outcome[order])
        predicted, observed, low, high = _numbers(np.array([*map(part.mean, (part.prediction, part.outcome)), *spread]))
        groups.append(
            AgreementGroup(predicted=predicted, observed=observed, observed_p10=low, observed_p90=high, rows=len(part))
        )
    return groups


def _arm(spec: AnalysisSpec, sample: Sample, role: Role, level: str, patients: int) -> Arm:
    confidence, numbers = spec.plan.analysis.confidence, [np.nan] * 3
    with suppress(Undefined, ArithmeticError):
        arm = TrialArm.of(sample, role == "model")
        if patients >= spec.study.dataset.min_group_size:
            numbers = [arm.mean, *(arm.mean_limits if spec.kind == "continuous" else arm.risk_limits)(confidence)]
    estimate, lower, upper = map(round_significant, numbers)
    return Arm(role=role, level=level, patients=patients, estimate=estimate, lower=lower, upper=upper)


def _arms(cohort: AnalysisSet, sample: Sample) -> list[Arm] | None:
    trial = cohort.spec.plan.design.trial
    if trial is None:
        return None
    levels: dict[Role, str] = {"model": trial.model_arm, "comparator": trial.comparator_arm}
    patients = {role: cohort.rows.filter(arm=role == "model")["patient"].n_unique() for role in levels}
    return [_arm(cohort.spec, sample, role, level, patients[role]) for role, level in levels.items()]
