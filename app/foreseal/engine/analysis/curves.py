"""Plot data. Groups hold at least the dataset's `min_group_size` patients."""

from collections.abc import Callable
from contextlib import suppress
from typing import Literal, TypeVar

import numpy as np
from scipy.special import expit

from foreseal.engine.analysis.estimates import stated
from foreseal.engine.analysis.samples import Cohort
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
from foreseal.stats import boundary, grouping
from foreseal.stats.classification import risk
from foreseal.stats.decision_curve import THRESHOLDS, decision_curve
from foreseal.stats.estimate import Floats, Undefined
from foreseal.stats.evidence import Evidence
from foreseal.stats.metric import Needs
from foreseal.stats.sample import Sample
from foreseal.stats.trial import TrialArm

T = TypeVar("T")
Role = Literal["model", "comparator"]
_GROUPS = 10
_POINTS = 101


def draw_curves(cohort: Cohort, evidence: Evidence) -> Curves:
    spec = cohort.spec

    def drawn(draw: Callable[[AnalysisSpec, Evidence], T], applies: bool) -> T | None:
        try:
            return draw(spec, evidence) if applies else None
        except (Undefined, ArithmeticError, np.linalg.LinAlgError):
            return None

    showable = evidence.sample.patients >= spec.study.dataset.min_group_size
    ranked, valued = showable and Needs.RANKING in spec.supplies, showable and spec.scale == "value"
    return Curves(
        decision=drawn(_decision, (Needs.ACTIONS | Needs.THRESHOLD) in spec.supplies),
        calibration=drawn(_calibration, ranked),
        distribution=drawn(_distribution, ranked),
        agreement=drawn(_agreement, valued),
        errors=drawn(_errors, valued),
        arms=_arms(cohort, evidence.sample),
    )


def _numbers(values: Floats) -> list[float]:
    if not np.isfinite(values).all():
        raise Undefined("a coordinate overflows")
    return [stated(value) or 0.0 for value in values.tolist()]


def _band(rows: Floats) -> Band:
    estimate, lower, upper = ([stated(value) for value in row] for row in rows.tolist())
    return Band(estimate=estimate, lower=lower, upper=upper)


def _decision(spec: AnalysisSpec, evidence: Evidence) -> DecisionCurve:
    series = decision_curve(evidence.choice, THRESHOLDS, spec.plan.analysis.confidence)
    return DecisionCurve(thresholds=list(THRESHOLDS), **{name: _band(rows) for name, rows in series.items()})


def _observed(spec: AnalysisSpec, sample: Sample, rows: slice) -> ObservedGroup | None:
    if grouping.patients_in(sample.patient, rows) < spec.study.dataset.min_group_size:
        return None
    part = sample.select(rows)
    try:
        estimate = risk(part)
        assert estimate.limits is not None
        shares = np.clip([estimate.value, *estimate.limits(spec.plan.analysis.confidence)], 0, 1)
    except Undefined:
        shares = np.full(3, np.nan)
    observed, lower, upper = map(stated, shares.tolist())
    (predicted,) = _numbers(np.array([part.mean(part.prediction)]))
    return ObservedGroup(predicted=predicted, observed=observed, lower=lower, upper=upper, rows=len(part))


def _calibration(spec: AnalysisSpec, evidence: Evidence) -> CalibrationCurve:
    sample, least = evidence.sample, spec.study.dataset.min_group_size
    groups = [_observed(spec, sample, rows) for rows in grouping.quantile_groups(sample, _GROUPS, least)]
    drawn = CalibrationCurve(
        scale="probability" if spec.scale == "probability" else "score",
        predicted=[],
        observed=_band(np.empty((3, 0))),
        knots=0,
        groups=[group for group in groups if group],
    )
    if spec.threshold is not None:
        acts_at = boundary.acts_at(evidence)
        split = int(np.searchsorted(sample.prediction, acts_at))
        below, above = (_observed(spec, sample, rows) for rows in (slice(0, split), slice(split, len(sample))))
        drawn = drawn.model_copy(update={"acts_at": acts_at, "below": below, "above": above})
    try:
        return drawn.model_copy(update=_smooth(spec, evidence))
    except Undefined:
        return drawn  # the groups need no model, so they stand without the curve


def _smooth(spec: AnalysisSpec, evidence: Evidence) -> dict[str, object]:
    calibration, least = evidence.calibration, spec.study.dataset.min_group_size
    curve, values = calibration.curve, calibration.cells.sample.prediction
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
        found["crossings"] = _numbers(boundary.crossings(evidence))
        found["disagreement"] = [tuple(_numbers(span)) for span in boundary.disagreement_spans(evidence, *ends)]
    return found


def _histogram(spec: AnalysisSpec, sample: Sample, values: Floats, series: dict[str, Floats]) -> Histogram:
    """Of rising values, with each series' mass in each bin as a share of the series."""
    if not np.isfinite(4 * (values[-1] - values[0]) + 4 * np.abs(values[[0, -1]]).max()):
        raise Undefined("a coordinate overflows")
    edges, bins = grouping.histogram_bins(values, sample.patient, spec.study.dataset.min_group_size)
    if not bins:
        raise Undefined("too few patients to show")
    starts = [rows.start for rows in bins]
    shares = {label: np.add.reduceat(mass, starts) / mass.sum() for label, mass in series.items() if mass.any()}
    return Histogram(
        edges=_numbers(edges), series=[Shares(label=label, shares=_numbers(each)) for label, each in shares.items()]
    )


def _distribution(spec: AnalysisSpec, evidence: Evidence) -> Histogram:
    known = evidence.sample.completed
    events = known.mass * known.outcome
    return _histogram(spec, known, known.prediction, {"Event": events, "No event": known.mass - events})


def _errors(spec: AnalysisSpec, evidence: Evidence) -> Histogram:
    errors = evidence.sample.prediction - evidence.sample.outcome
    order = np.argsort(errors)
    sample = evidence.sample.select(order)
    return _histogram(spec, sample, errors[order], {"Predicted less observed": sample.mass})


def _agreement(spec: AnalysisSpec, evidence: Evidence) -> list[AgreementGroup]:
    groups = []
    for rows in grouping.quantile_groups(evidence.sample, 2 * _GROUPS, spec.study.dataset.min_group_size):
        part = evidence.sample.select(rows)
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
    estimate, lower, upper = map(stated, numbers)
    return Arm(role=role, level=level, patients=patients, estimate=estimate, lower=lower, upper=upper)


def _arms(cohort: Cohort, sample: Sample) -> list[Arm] | None:
    trial = cohort.spec.plan.design.trial
    if trial is None:
        return None
    levels: dict[Role, str] = {"model": trial.model_arm, "comparator": trial.comparator_arm}
    patients = {role: cohort.rows.filter(arm=role == "model")["patient"].n_unique() for role in levels}
    return [_arm(cohort.spec, sample, role, level, patients[role]) for role, level in levels.items()]
