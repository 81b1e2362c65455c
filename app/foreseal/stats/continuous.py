"""Errors of a predicted value."""

from dataclasses import replace

import numpy as np

from foreseal.stats.classification import risk
from foreseal.stats.dirichlet import Ratio
from foreseal.stats.estimate import Estimate, Floats, Undefined
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.sample import Sample

REACH = 2.0
"""An error has no worst value, so a pseudo-patient lies this many times as far out as the farthest patient seen."""
_UNSEEN = 0.8
"""The part that the slope allows for of a residual that nobody had, but that somebody could have had."""
FEWEST_PATIENTS = 40


def unbounded_ratio(sample: Sample, numerator: Floats, denominator: Floats, power: int = 1) -> Estimate:
    """The Dirichlet interval for a ratio of means that have no bounds. `power` is 2 for squares, with longer tails."""
    ratio = _with_farthest(sample, numerator, denominator, REACH**power)
    return ratio.estimate().needing(FEWEST_PATIENTS * power, sample.effective_size, "patients")


def _with_farthest(sample: Sample, numerator: Floats, denominator: Floats, reach: float) -> Ratio:
    """The patients' totals, with a pseudo-patient on each side at `reach` times the farthest residual on that side."""
    seen = Ratio(sample.by_patient(numerator), sample.by_patient(denominator), sample.patient_count)
    residuals = seen.numerator - seen.value * seen.denominator
    # The farthest error seen could as well have been that of a patient with a large weight.
    reweighed = residuals / sample.by_patient(np.ones(len(sample))) * _typical_patient(sample)
    both = np.append(residuals, reweighed)
    return _with_pseudo_patients(seen, reach * both.min(), reach * both.max())


def _with_pseudo_patients(seen: Ratio, lowest: float, highest: float) -> Ratio:
    """Adds two pseudo-patients of the average size, with these residuals."""
    size = np.full(2, seen.base / seen.count.sum())
    tops = seen.value * size + np.array([lowest, highest])
    return Ratio(np.append(seen.numerator, tops), np.append(seen.denominator, size), seen.count)


def _typical_patient(sample: Sample) -> float:
    """The total weight of the patient to whom an average unit of weight belongs."""
    return float(sample.mass.sum() / sample.effective_size)


def unbounded_mean(sample: Sample, values: Floats, power: int = 1) -> Estimate:
    return unbounded_ratio(sample, values, np.ones(len(sample)), power)


def _squared_error_over(data: MetricInput, denominator: Floats) -> Estimate:
    """sum(error^2) / sum(denominator). With a cap on errors, one pseudo-patient has the cap in every row."""
    sample, cap = data.sample, data.error_cap
    if cap is None:
        return unbounded_ratio(sample, _error(sample) ** 2, denominator, power=2)
    ratio = _with_farthest(sample, np.minimum(np.abs(_error(sample)), cap) ** 2, denominator, REACH**2)
    weight = max(_typical_patient(sample), sample.large_weight)
    tops, bottoms = ratio.numerator.copy(), ratio.denominator.copy()
    tops[-1], bottoms[-1] = weight * cap**2, weight * denominator.min()
    capped = Ratio(tops, bottoms, ratio.count).estimate()
    capped = replace(capped, method=f"errors capped at {cap:g}, {capped.method}")
    return capped.needing(FEWEST_PATIENTS, sample.effective_size, "patients")


def _error(sample: Sample) -> Floats:
    return sample.prediction - sample.outcome


def mean_error(data: MetricInput) -> Estimate:
    """E[q - y]"""
    return unbounded_mean(data.sample, _error(data.sample))


def mae(data: MetricInput) -> Estimate:
    """E[|q - y|]"""
    return unbounded_mean(data.sample, np.abs(_error(data.sample)))


def rmse(data: MetricInput) -> Estimate:
    """The root of E[(q - y)^2]"""
    squared = _squared_error_over(data, np.ones(len(data.sample)))
    return squared.map(lambda mean: np.sqrt(np.maximum(mean, 0)))


def _centred(sample: Sample, values: Floats, what: str) -> Floats:
    centred = values - sample.mean(values)
    if values.min() == values.max() or not sample.mean(centred**2) > 0:
        raise Undefined(f"every {what} is the same")
    return centred


def r_squared(data: MetricInput) -> Estimate:
    """1 - E[(q - y)^2] / E[(y - E[y])^2]"""
    sample = data.sample
    spread = _centred(sample, sample.outcome, "outcome") ** 2
    return _squared_error_over(data, spread).map(lambda unexplained: 1 - unexplained)


def calibration_slope(data: MetricInput) -> Estimate:
    """The least-squares slope of the outcome on the prediction."""
    sample, count = data.sample, data.sample.patient_count
    x, y = _centred(sample, sample.prediction, "prediction"), _centred(sample, sample.outcome, "outcome")
    seen = Ratio(sample.by_patient(x * y), sample.by_patient(x**2), count)
    # A patient with much leverage pulls the line towards their rows, so each residual is from the line without them.
    leverage = seen.denominator / seen.base
    residuals = (seen.numerator - seen.value * seen.denominator) / np.maximum(1 - leverage, 0.01)
    residuals -= (count @ residuals) * leverage
    # An error can fall on either side of the mean prediction, so each side also allows for the other's farthest.
    possible = np.append(-residuals, _at_corners(sample, x, y - seen.value * x, seen.base))
    unseen = np.append(residuals, _UNSEEN * possible)
    inflated = replace(seen, numerator=seen.value * seen.denominator + residuals)
    ratio = _with_pseudo_patients(inflated, unseen.min(), unseen.max())
    return replace(ratio.estimate(), value=seen.value).needing(FEWEST_PATIENTS, sample.effective_size, "patients")


def _at_corners(sample: Sample, x: Floats, errors: Floats, spread: float) -> Floats:
    """The residuals of rows that would have the farthest prediction and the largest error at once.

    The few patients with a far prediction may all have small errors by chance. Such a row pulls the line to itself.
    """
    far, weight = np.array([x.min(), x.max()]), sample.weight.mean()
    pull = weight * far / (1 + REACH**2 * weight * far**2 / spread)
    return np.outer(pull, [errors.min(), errors.max()]).ravel()


def guarded_slope(sample: Sample) -> Estimate:
    """The least-squares slope, with pseudo-patients who have the farthest prediction and the farthest outcome at once.

    A few patients with a far prediction may all have the commonest outcome by chance, and then show no scatter.
    """
    x, y = _centred(sample, sample.prediction, "prediction"), _centred(sample, sample.outcome, "outcome")
    seen = Ratio(sample.by_patient(x * y), sample.by_patient(x**2), sample.patient_count)
    far_x, far_y = np.repeat([x.min(), x.max()], 2), np.tile([y.min(), y.max()], 2)
    weight = max(_typical_patient(sample), sample.large_weight)
    tops, bottoms = np.append(seen.numerator, weight * far_x * far_y), np.append(seen.denominator, weight * far_x**2)
    return Ratio(tops, bottoms, seen.count).estimate().needing(FEWEST_PATIENTS, sample.effective_size, "patients")


def log_ratio(sample: Sample) -> Floats:
    if min(sample.prediction[0], sample.outcome.min()) <= 0:
        raise Undefined("a ratio needs every prediction and every outcome to be positive")
    return np.log(sample.prediction) - np.log(sample.outcome)


def geometric_mean_ratio(data: MetricInput) -> Estimate:
    """exp E[log(q / y)]"""
    return unbounded_mean(data.sample, log_ratio(data.sample)).map(np.exp)


def fold_error(data: MetricInput) -> Estimate:
    """exp E[|log(q / y)|]"""
    return unbounded_mean(data.sample, np.abs(log_ratio(data.sample))).map(np.exp)


def within_fold(data: MetricInput) -> Estimate:
    """The share of rows whose prediction is within the plan's factor of the outcome."""
    # The margin keeps a ratio typed as exactly the fold, such as 0.3 against 0.1 at 3, inside it.
    within = np.abs(log_ratio(data.sample)) <= np.log(data.fold) + 1e-12
    return risk(replace(data.sample, outcome=within.astype(float)))
