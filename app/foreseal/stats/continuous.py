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
FEWEST_PATIENTS = 40


def unbounded_ratio(sample: Sample, numerator: Floats, denominator: Floats, power: int = 1) -> Estimate:
    """The Dirichlet interval for a ratio of means that have no bounds. `power` is 2 for squares, with longer tails."""
    ratio = _with_farthest(sample, numerator, denominator, REACH**power)
    return ratio.estimate().needing(FEWEST_PATIENTS * power, sample.effective_size, "patients")


def _with_farthest(sample: Sample, numerator: Floats, denominator: Floats, reach: float, reweigh: bool = True) -> Ratio:
    """The patients' totals, with a pseudo-patient on each side at `reach` times the farthest residual on that side."""
    tops, bottoms, count = sample.by_patient(numerator), sample.by_patient(denominator), sample.patient_count
    value = Ratio(tops, bottoms, count).value
    residuals = tops - value * bottoms
    if reweigh:  # the farthest error seen could as well have been that of a patient with a large weight
        weights = sample.by_patient(np.ones(len(sample)))
        residuals = np.append(residuals, residuals / weights * _typical_patient(sample))
    size = np.full(2, count @ bottoms / sample.patients)
    extremes = value * size + reach * np.array([residuals.min(), residuals.max()])
    return Ratio(np.append(tops, extremes), np.append(bottoms, size), count)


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
    return unbounded_mean(data.sample, _error(data.sample))


def mae(data: MetricInput) -> Estimate:
    return unbounded_mean(data.sample, np.abs(_error(data.sample)))


def rmse(data: MetricInput) -> Estimate:
    squared = _squared_error_over(data, np.ones(len(data.sample)))
    return squared.map(lambda mean: np.sqrt(np.maximum(mean, 0)))


def _centred(sample: Sample, values: Floats, what: str) -> Floats:
    centred = values - sample.mean(values)
    if values.min() == values.max() or not sample.mean(centred**2) > 0:
        raise Undefined(f"every {what} is the same")
    return centred


def r_squared(data: MetricInput) -> Estimate:
    sample = data.sample
    spread = _centred(sample, sample.outcome, "outcome") ** 2
    return _squared_error_over(data, spread).map(lambda unexplained: 1 - unexplained)


def calibration_slope(data: MetricInput) -> Estimate:
    """The least-squares slope of the outcome on the prediction."""
    sample = data.sample
    x = _centred(sample, sample.prediction, "prediction")
    # A patient's influence is an error times a distance from the mean prediction, which falls on either side. So
    # the long tail that a mean of errors can miss is not all on one side here, and a shorter reach is enough.
    ratio = _with_farthest(sample, x * _centred(sample, sample.outcome, "outcome"), x**2, reach=1, reweigh=False)
    return ratio.estimate().needing(FEWEST_PATIENTS, sample.effective_size, "patients")


def _log_ratio(sample: Sample) -> Floats:
    if min(sample.prediction[0], sample.outcome.min()) <= 0:
        raise Undefined("a ratio needs every prediction and every outcome to be positive")
    return np.log(sample.prediction) - np.log(sample.outcome)


def geometric_mean_ratio(data: MetricInput) -> Estimate:
    return unbounded_mean(data.sample, _log_ratio(data.sample)).map(np.exp)


def fold_error(data: MetricInput) -> Estimate:
    return unbounded_mean(data.sample, np.abs(_log_ratio(data.sample))).map(np.exp)


def within_fold(data: MetricInput) -> Estimate:
    # The margin keeps a ratio typed as exactly the fold, such as 0.3 against 0.1 at 3, inside it.
    within = np.abs(_log_ratio(data.sample)) <= np.log(data.fold) + 1e-12
    return risk(replace(data.sample, outcome=within.astype(float)))
