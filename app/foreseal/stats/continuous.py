"""Errors of a predicted value."""

from dataclasses import replace

import numpy as np

from foreseal.stats.classification import risk
from foreseal.stats.dirichlet import Ratio
from foreseal.stats.estimate import Estimate, Floats, Undefined
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.sample import DIRICHLET, Sample

REACH = 2.0
"""An error has no worst value, so the extra patient lies this many times as far out as the farthest one seen."""
FEWEST_PATIENTS = 40


def unbounded_ratio(sample: Sample, numerator: Floats, denominator: Floats, power: int = 1) -> Estimate:
    """`power` is 2 for squared errors, whose tails are longer."""
    tops, bottoms, count = sample.by_patient(numerator), sample.by_patient(denominator), sample.patient_count
    value = Ratio(tops, bottoms, count).value
    residuals = tops - value * bottoms
    weights = sample.by_patient(np.ones(len(sample)))
    # The farthest error seen could as well have been a heavy patient's.
    if_heavy = residuals / weights * (count @ weights**2) / (count @ weights)
    farthest = np.array([min(residuals.min(), if_heavy.min()), max(residuals.max(), if_heavy.max())])
    size = np.full(2, count @ bottoms / sample.patients)
    extremes = value * size + REACH**power * farthest
    ratio = Ratio(np.append(tops, extremes), np.append(bottoms, size), count)
    return Estimate(value, DIRICHLET, ratio.limits).needing(FEWEST_PATIENTS * power, sample.effective_size, "patients")


def unbounded_mean(sample: Sample, values: Floats, power: int = 1) -> Estimate:
    return unbounded_ratio(sample, values, np.ones(len(sample)), power)


def _error(sample: Sample) -> Floats:
    return sample.prediction - sample.outcome


def mean_error(data: MetricInput) -> Estimate:
    return unbounded_mean(data.sample, _error(data.sample))


def mae(data: MetricInput) -> Estimate:
    return unbounded_mean(data.sample, np.abs(_error(data.sample)))


def rmse(data: MetricInput) -> Estimate:
    squared = unbounded_mean(data.sample, _error(data.sample) ** 2, power=2)
    return squared.map(lambda mean: np.sqrt(np.maximum(mean, 0)))


def _centred(sample: Sample, values: Floats, what: str) -> Floats:
    centred = values - sample.mean(values)
    if values.min() == values.max() or not sample.mean(centred**2) > 0:
        raise Undefined(f"every {what} is the same")
    return centred


def r_squared(data: MetricInput) -> Estimate:
    sample = data.sample
    spread = _centred(sample, sample.outcome, "outcome") ** 2
    return unbounded_ratio(sample, _error(sample) ** 2, spread, power=2).map(lambda unexplained: 1 - unexplained)


def calibration_slope(data: MetricInput) -> Estimate:
    sample = data.sample
    x = _centred(sample, sample.prediction, "prediction")
    return unbounded_ratio(sample, x * _centred(sample, sample.outcome, "outcome"), x**2)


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
