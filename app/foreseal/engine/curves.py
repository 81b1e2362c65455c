"""Plot data. Groups hold at least the dataset's `min_group_size` patients."""

from collections.abc import Callable
from contextlib import suppress
from typing import Literal, TypeVar

import numpy as np
from scipy.special import expit

from foreseal.engine.measures import stated
from foreseal.engine.recipe import Recipe
from foreseal.engine.samples import Cohort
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
    recipe = cohort.recipe

    def drawn(draw: Callable[[Recipe, Evidence], T], applies: bool) -> T | None:
        try:
            return draw(recipe, evidence) if applies else None
        except (Undefined, ArithmeticError, np.linalg.LinAlgError):
            return None

    showable = evidence.sample.patients >= recipe.study.dataset.min_group_size
    ranked, valued = showable and Needs.RANKING in recipe.supplies, showable and recipe.scale == "value"
    return Curves(
        decision=drawn(_decision, (Needs.ACTIONS | Needs.THRESHOLD) in recipe.supplies),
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


def _decision(recipe: Recipe, evidence: Evidence) -> DecisionCurve:
    series = decision_curve(evidence.choice, THRESHOLDS, recipe.plan.analysis.confidence)
    return DecisionCurve(thresholds=list(THRESHOLDS), **{name: _band(rows) for name, rows in series.items()})


def _observed(recipe: Recipe, sample: Sample, rows: slice) -> ObservedGroup | None:
    if grouping.patients_in(sample.patient, rows) < recipe.study.dataset.min_group_size:
        return None
    part = sample.select(rows)
    try:
        estimate = risk(part)
        assert estimate.limits is not None
        shares = np.clip([estimate.value, *estimate.limits(recipe.plan.analysis.confidence)], 0, 1)
    except Undefined:
        shares = np.full(3, np.nan)
    observed, lower, upper = map(stated, shares.tolist())
    (predicted,) = _numbers(np.array([part.mean(part.prediction)]))
    return ObservedGroup(predicted=predicted, observed=observed, lower=lower, upper=upper, rows=len(part))


def _calibration(recipe: Recipe, evidence: Evidence) -> CalibrationCurve:
    sample, least = evidence.sample, recipe.study.dataset.min_group_size
    groups = [_observed(recipe, sample, rows) for rows in grouping.quantile_groups(sample, _GROUPS, least)]
    drawn = CalibrationCurve(
        scale="probability" if recipe.scale == "probability" else "score",
        predicted=[],
        observed=_band(np.empty((3, 0))),
        knots=0,
        groups=[group for group in groups if group],
    )
    if recipe.threshold is not None:
        acts_at = boundary.acts_at(evidence)
        split = int(np.searchsorted(sample.prediction, acts_at))
        below, above = (_observed(recipe, sample, rows) for rows in (slice(0, split), slice(split, len(sample))))
        drawn = drawn.model_copy(update={"acts_at": acts_at, "below": below, "above": above})
    try:
        return drawn.model_copy(update=_smooth(recipe, evidence))
    except Undefined:
        return drawn  # the groups need no model, so they stand without the curve


def _smooth(recipe: Recipe, evidence: Evidence) -> dict[str, object]:
    calibration, least = evidence.calibration, recipe.study.dataset.min_group_size
    curve, values = calibration.curve, calibration.cells.sample.prediction
    # The ends are means of the most extreme rows, since the very lowest and highest predictions are someone's own.
    ends = np.array([values[:least].mean(), values[-least:].mean()])
    # Half the points are even in the prediction, and half on the fit's axis, which shows low risks in detail.
    x = np.union1d(
        calibration.to_axis(np.linspace(ends[0], ends[1], _POINTS // 2 + 2)[1:-1]),
        np.interp(np.linspace(0, 1, _POINTS // 2 + 1), [0, 1], calibration.to_axis(ends)),
    )
    band = expit(np.vstack([curve.log_odds(x), curve.band(x, recipe.plan.analysis.confidence)]))
    found: dict[str, object] = {
        "predicted": _numbers(calibration.from_axis(x)),
        "observed": _band(band),
        "knots": len(curve.knots),
    }
    if recipe.threshold is not None:
        found["crossings"] = _numbers(boundary.crossings(evidence))
        found["disagreement"] = [tuple(_numbers(span)) for span in boundary.disagreement_spans(evidence, *ends)]
    return found


def _histogram(recipe: Recipe, sample: Sample, values: Floats, series: dict[str, Floats]) -> Histogram:
    """Of rising values, with each series' mass in each bin as a share of the series."""
    if not np.isfinite(4 * (values[-1] - values[0]) + 4 * np.abs(values[[0, -1]]).max()):
        raise Undefined("a coordinate overflows")
    edges, bins = grouping.histogram_bins(values, sample.patient, recipe.study.dataset.min_group_size)
    if not bins:
        raise Undefined("too few patients to show")
    starts = [rows.start for rows in bins]
    shares = {label: np.add.reduceat(mass, starts) / mass.sum() for label, mass in series.items() if mass.any()}
    return Histogram(
        edges=_numbers(edges), series=[Shares(label=label, shares=_numbers(each)) for label, each in shares.items()]
    )


def _distribution(recipe: Recipe, evidence: Evidence) -> Histogram:
    known = evidence.sample.completed
    events = known.mass * known.outcome
    return _histogram(recipe, known, known.prediction, {"Event": events, "No event": known.mass - events})


def _errors(recipe: Recipe, evidence: Evidence) -> Histogram:
    errors = evidence.sample.prediction - evidence.sample.outcome
    order = np.argsort(errors)
    sample = evidence.sample.select(order)
    return _histogram(recipe, sample, errors[order], {"Predicted less observed": sample.mass})


def _agreement(recipe: Recipe, evidence: Evidence) -> list[AgreementGroup]:
    groups = []
    for rows in grouping.quantile_groups(evidence.sample, 2 * _GROUPS, recipe.study.dataset.min_group_size):
        part = evidence.sample.select(rows)
        order = np.argsort(part.outcome)
        ranks = (np.cumsum(part.mass[order]) - part.mass[order] / 2) / part.mass.sum()
        spread = np.interp([0.1, 0.9], ranks, part.outcome[order])
        predicted, observed, low, high = _numbers(np.array([*map(part.mean, (part.prediction, part.outcome)), *spread]))
        groups.append(
            AgreementGroup(predicted=predicted, observed=observed, observed_p10=low, observed_p90=high, rows=len(part))
        )
    return groups


def _arm(recipe: Recipe, sample: Sample, role: Role, level: str, patients: int) -> Arm:
    confidence, numbers = recipe.plan.analysis.confidence, [np.nan] * 3
    with suppress(Undefined, ArithmeticError):
        arm = TrialArm.of(sample, role == "model")
        if patients >= recipe.study.dataset.min_group_size:
            numbers = [arm.mean, *(arm.mean_limits if recipe.kind == "continuous" else arm.risk_limits)(confidence)]
    estimate, lower, upper = map(stated, numbers)
    return Arm(role=role, level=level, patients=patients, estimate=estimate, lower=lower, upper=upper)


def _arms(cohort: Cohort, sample: Sample) -> list[Arm] | None:
    trial = cohort.recipe.plan.design.trial
    if trial is None:
        return None
    levels: dict[Role, str] = {"model": trial.model_arm, "comparator": trial.comparator_arm}
    patients = {role: cohort.rows.filter(arm=role == "model")["patient"].n_unique() for role in levels}
    return [_arm(cohort.recipe, sample, role, level, patients[role]) for role, level in levels.items()]
