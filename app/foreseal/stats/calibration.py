"""How predicted risks agree with observed ones, overall."""

import numpy as np

from foreseal.stats import logistic
from foreseal.stats.decisions import Group
from foreseal.stats.estimate import Estimate, Floats, Undefined
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.sample import PSEUDO_ACTS, PSEUDO_EVENT, Sample

FROM_CURVE = "from the calibration curve; no interval"


def pseudo_predictions(sample: Sample) -> Floats:
    """A pseudo-patient has the lowest or the highest prediction seen."""
    return sample.prediction[np.where(PSEUDO_ACTS == 1, -1, 0)]


def squared_error(sample: Sample, risk: Floats | float, pseudo: Floats | float) -> Floats:
    """The totals of (q - y)^2, written as q^2 + y (1 - 2q), which is linear in y and so holds for a stand-in too."""
    return sample.total(risk**2 + sample.outcome * (1 - 2 * risk), (pseudo - PSEUDO_EVENT) ** 2)


def brier(data: MetricInput) -> Estimate:
    """E[(q - y)^2]"""
    known = data.sample.censoring_weighted
    return known.average(squared_error(known, known.prediction, pseudo_predictions(known)))


def scaled_brier(data: MetricInput) -> Estimate:
    """1 - Brier / (E[y] (1 - E[y]))"""
    known = data.sample.censoring_weighted
    prevalence = known.mean(known.outcome)
    of_model = squared_error(known, known.prediction, pseudo_predictions(known))
    of_prevalence = squared_error(known, prevalence, prevalence)
    return known.ratio(of_model, of_prevalence, "every row has the same outcome").map(lambda ratio: 1 - ratio)


def oe_ratio(data: MetricInput) -> Estimate:
    """E[y] / E[q]"""
    sample = data.sample
    expected = sample.total(sample.prediction, pseudo_predictions(sample))
    return sample.ratio(Group.everyone(sample).events, expected, "every predicted risk is 0")


def calibration_intercept(data: MetricInput) -> Estimate:
    """The intercept of a logistic regression of y with logit q as an offset."""
    bins = data.calibration.bins
    return logistic.fit(bins, np.ones((len(bins.x), 1)), offset=bins.x).estimate(np.ones(1))


def calibration_slope(data: MetricInput) -> Estimate:
    """The slope of a logistic regression of y on logit q."""
    return _of_line(data, intercept=0, slope=1)


def recalibration_intercept(data: MetricInput) -> Estimate:
    """The intercept of that same regression."""
    return _of_line(data, intercept=1, slope=0)


def _of_line(data: MetricInput, intercept: float, slope: float) -> Estimate:
    """A sum of multiples of the line's two coefficients. It is fitted on the standardised logit."""
    bins = data.calibration.bins
    bins.require_overlap()
    spread = bins.x.std()
    if spread < 1e-9:
        raise Undefined("every prediction is the same")
    design = np.column_stack([np.ones_like(bins.x), (bins.x - bins.x.mean()) / spread])
    return logistic.fit(bins, design).estimate(np.array([intercept, (slope - intercept * bins.x.mean()) / spread]))


def ici(data: MetricInput) -> Estimate:
    """E[|eta(q) - q|], for the calibration curve eta."""
    calibration = data.calibration
    return Estimate(data.sample.mean(np.abs(calibration.at_rows - data.sample.prediction)), FROM_CURVE)
