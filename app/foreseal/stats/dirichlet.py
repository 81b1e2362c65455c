"""Limits for a ratio of patient totals, from Dirichlet weights over the patients and one more.

With patient totals (A, B) and flat Dirichlet weights D, the lower limit is a quantile of sum(D A) / sum(D B) after
adding one pseudo-patient at the worst value that the metric allows. The upper limit adds one at the best. The
pseudo-patient stands for what a small sample has not seen, which no resampling of the observed can supply.

Nothing is drawn. The ratio is below c exactly when sum(D (A - c B)) is below 0, and the moments of that sum are known
in closed form, so a limit is the root of a smooth function. For a plain proportion it is exactly Clopper-Pearson's.
"""

from dataclasses import dataclass
from math import inf, sqrt

import numpy as np
from propcache import cached_property
from scipy.special import betaincinv, ndtri

from foreseal.stats.estimate import Estimate, Floats, Limits

DIRICHLET = "Dirichlet weights with one pseudo-patient"
_CHUNK = 8192  # patients at a time, so that their powers stay in the processor's cache
_ROUNDING = 1e-13
_ORDER, _POWER = np.indices((5, 5))
_MIRROR = (-1.0) ** _ORDER


@dataclass(frozen=True, eq=False)
class Ratio:
    """Patient totals, each standing for `count` patients, followed by those of the possible pseudo-patients."""

    numerator: Floats
    denominator: Floats
    count: Floats
    pseudo_factor: Floats | float = 1.0
    """A factor on the totals of each pseudo-patient."""

    @cached_property
    def base(self) -> float:
        return float(self.count @ self.denominator[: len(self.count)])

    @cached_property
    def value(self) -> float:
        terms = self.numerator[: len(self.count)]
        total = float(self.count @ terms)
        # Gains and losses that cancel must give 0, not a rounding error that passes for a benefit.
        return 0.0 if abs(total) < _ROUNDING * (self.count @ np.abs(terms)) else total / self.base

    @cached_property
    def _sums(self) -> Floats:
        seen = len(self.count)
        sums = np.zeros((5, 5))
        for start in range(0, seen, _CHUNK):
            at = slice(start, min(start + _CHUNK, seen))
            sums += _power_sums(self.numerator[at], self.denominator[at], self.count[at], self.value)
        return sums

    def standard_error(self) -> float:
        """By linearisation: the root of the sum of (A - value B)^2 over the patients seen, divided by the sum of B."""
        return float(np.sqrt(self._sums[2, 0]) / self.base)

    def estimate(self) -> Estimate:
        return Estimate(self.value, DIRICHLET, self.limits, standard_error=self.standard_error)

    def limits(self, confidence: float) -> Limits:
        value, seen, sums, tail = self.value, len(self.count), self._sums, (1 - confidence) / 2
        sizes = self.denominator[seen:] * self.pseudo_factor
        residuals = self.numerator[seen:] * self.pseudo_factor - value * sizes
        worst, best = (
            sums + residuals[at] ** _ORDER * sizes[at] ** _POWER for at in (residuals.argmin(), residuals.argmax())
        )
        # The upper limit is the lower limit of the ratio's negative.
        return value - _distance(worst, tail), value + _distance(best * _MIRROR, tail)


def _power_sums(numerator: Floats, denominator: Floats, count: Floats, value: float) -> Floats:
    """[i, j]: the sum over patients of Z^i B^j, where Z = A - value B."""
    residual = numerator - value * denominator
    left, right = np.empty((2, 5, len(count)))
    left[0] = count * np.logical_or(numerator, denominator)  # the others are no part of the ratio
    right[0] = 1
    for power in range(4):
        np.multiply(left[power], residual, out=left[power + 1])
        np.multiply(right[power], denominator, out=right[power + 1])
    return left @ right.T


def _distance(sums: Floats, tail: float) -> float:
    """How far the lower limit lies below the estimate, by the secant method. Infinite if it cannot be found."""
    patients = float(sums[0, 0])
    m: list[list[float]] = (sums / patients).tolist()

    def quantile_at(d: float) -> float:
        """Of the Dirichlet mean of Z + d B, whose moments follow from the binomial theorem."""
        first = m[1][0] + d * m[0][1]
        second = m[2][0] + d * (2 * m[1][1] + d * m[0][2])
        third = m[3][0] + d * (3 * m[2][1] + d * (3 * m[1][2] + d * m[0][3]))
        fourth = m[4][0] + d * (4 * m[3][1] + d * (6 * m[2][2] + d * (4 * m[1][3] + d * m[0][4])))
        return _quantile_of_mean((first, second, third, fourth), patients, tail)

    try:
        distance, height = 0.0, quantile_at(0.0)
        if height >= 0:
            return 0.0
        step = -height / m[0][1]
        if m[0][2] <= m[0][1] ** 2 * (1 + _ROUNDING):  # every patient has the same B, so the first step is exact
            return step if step >= 0 else inf
        for _ in range(30):
            distance += step
            height, before = quantile_at(distance), height
            step *= height / (before - height)
            if abs(step) <= 1e-8 * distance:
                return distance + step
    except ArithmeticError:
        pass
    return inf


def _quantile_of_mean(raw_moments: tuple[float, float, float, float], patients: float, tail: float) -> float:
    """A low quantile of sum(D X), from the moments of the patients' X.

    X is replaced by the two-point distribution with its mean, variance and skewness, whose Dirichlet mean is a beta
    variable. The kurtosis that this leaves out is put back by its Cornish-Fisher term, where that widens the interval.
    """
    mean, second, third, fourth = raw_moments
    variance = second - mean**2
    if variance <= _ROUNDING * second < inf:
        return mean
    deviation = sqrt(abs(variance))
    skewness = (third - mean * (3 * variance + mean**2)) / deviation**3
    kurtosis = (fourth - mean * (4 * third - mean * (6 * variance + 3 * mean**2))) / deviation**4

    gap = sqrt(skewness**2 + 4)  # between the two points, in standard deviations
    rare = 2 / (gap * (gap + abs(skewness)))  # the chance of the rarer one
    beta = float(betaincinv(patients * rare, patients * (1 - rare), 1 - tail if skewness < 0 else tail))
    two_point = gap * (rare - beta if skewness < 0 else beta - rare)

    z = -float(ndtri(tail))
    left_out = 6 * (kurtosis - skewness**2 - 1) * (patients + 1) / ((patients + 2) * (patients + 3))
    return mean + deviation * (two_point - max(z**3 - 3 * z, 0) / 24 * left_out / sqrt(patients + 1))
