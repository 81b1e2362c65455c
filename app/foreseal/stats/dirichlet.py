"""Limits for a ratio of patient totals, from Dirichlet weights over the patients and one more.

With patient totals (A, B) and flat Dirichlet weights D, the lower limit is a quantile of sum(D A) / sum(D B) after
adding one patient at the worst value that the metric allows. The upper limit adds one at the best. The extra patient
stands for what a small sample has not seen, which no resampling of the observed can supply.

Nothing is drawn. The ratio is below c exactly when sum(D (A - c B)) is below 0, and the moments of that sum are known
in closed form, so a limit is the root of a smooth function. For a plain proportion it is exactly Clopper-Pearson's.
"""

from dataclasses import dataclass
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from foreseal.stats.estimate import Floats, Limits

_CHUNK = 8192  # patients at a time, so that their powers stay in the processor's cache
_ROUNDING = 1e-13
_ORDER, _POWER = np.indices((5, 5))
_BINOMIAL = np.array([[comb(order, power) for power in range(5)] for order in range(5)], dtype=float)


class Moments(NamedTuple):
    """All that a ratio's limits depend on. Stacked along a first axis, many ratios are solved at once."""

    value: Floats
    sums: Floats
    """[side, i, j]: the sum of Z^i B^j, Z = A - value B, with the side's extra patient. Side 1, the upper, has -Z."""


@dataclass(frozen=True, eq=False)
class Ratio:
    """Patient totals, each standing for `count` patients, followed by those of patients who could have been seen."""

    numerator: Floats
    denominator: Floats
    count: Floats

    @property
    def base(self) -> float:
        return float(self.count @ self.denominator[: len(self.count)])

    @property
    def value(self) -> float:
        terms = self.numerator[: len(self.count)]
        total = float(self.count @ terms)
        # Gains and losses that cancel must give 0, not a rounding error that passes for a benefit.
        return 0.0 if abs(total) < _ROUNDING * (self.count @ np.abs(terms)) else total / self.base

    def moments(self) -> Moments:
        value, seen = self.value, len(self.count)
        sums = np.zeros((5, 5))
        for start in range(0, seen, _CHUNK):
            part = slice(start, min(start + _CHUNK, seen))
            sums += _power_sums(self.numerator[part], self.denominator[part], self.count[part], value)
        sizes = self.denominator[seen:]
        residuals = self.numerator[seen:] - value * sizes
        extra = np.array([residuals.argmin(), residuals.argmax()])
        sides = sums + residuals[extra, None, None] ** _ORDER * sizes[extra, None, None] ** _POWER
        sides[1, 1::2] *= -1
        return Moments(np.array(value), sides)

    def limits(self, confidence: float) -> Limits:
        lower, upper = solve(self.moments(), confidence)
        return float(lower), float(upper)


def _power_sums(numerator: Floats, denominator: Floats, count: Floats, value: float) -> Floats:
    residual = numerator - value * denominator
    left, right = np.empty((2, 5, len(count)))
    left[0] = count * ((numerator != 0) | (denominator != 0))  # the others are no part of the ratio
    right[0] = 1
    for power in range(4):
        np.multiply(left[power], residual, out=left[power + 1])
        np.multiply(right[power], denominator, out=right[power + 1])
    return left @ right.T


def solve(moments: Moments, confidence: float) -> tuple[Floats, Floats]:
    """Lower and upper limits, by the secant method. One that cannot be found is infinite."""
    tail = (1 - confidence) / 2
    patients = moments.sums[..., 0, 0]
    # The mean of (Z + d B)^k, for a limit at distance d from the estimate, is a polynomial in d.
    polynomials = _BINOMIAL * moments.sums[..., np.maximum(_ORDER - _POWER, 0), _POWER] / patients[..., None, None]

    def quantile_at(distance: Floats) -> Floats:
        raw = (polynomials @ (distance[..., None] ** _POWER[0])[..., None])[..., 0]
        return _quantile_of_mean(raw, patients, tail)

    with np.errstate(all="ignore"):
        distance = np.zeros_like(patients)
        height = quantile_at(distance)
        step = -height / polynomials[..., 1, 1]
        tolerance = 1e-9 * np.abs(height) + 1e-15 * np.abs(moments.value[..., None] * polynomials[..., 1, 1])
        for _ in range(30):
            moving = np.abs(height) > tolerance
            if not moving.any():
                break
            distance = distance + np.where(moving, step, 0)
            height, before = quantile_at(distance), height
            step = step * height / (before - height)
        found = (np.abs(height) <= tolerance) & (distance >= -1e-12 * (1 + np.abs(moments.value[..., None])))
        distance = np.where(found, np.maximum(distance, 0), np.inf)
    return moments.value - distance[..., 0], moments.value + distance[..., 1]


def _quantile_of_mean(raw: Floats, patients: Floats, tail: float) -> Floats:
    """A low quantile of sum(D X), from the raw moments 0 to 4 of the patients' X.

    X is replaced by the two-point distribution with its mean, variance and skewness, whose Dirichlet mean is a beta
    variable. The kurtosis that this leaves out is put back by its Cornish-Fisher term, where that widens the interval.
    """
    mean, second, third, fourth = (raw[..., order] for order in range(1, 5))
    variance = second - mean**2
    skewness = (third - mean * (3 * variance + mean**2)) / variance**1.5
    kurtosis = (fourth - mean * (4 * third - mean * (6 * variance + 3 * mean**2))) / variance**2

    root = np.sqrt(skewness**2 + 4)
    rare = 2 / (root * (root + np.abs(skewness)))  # the chance of the rarer point
    beta = betaincinv(patients * rare, patients * (1 - rare), np.where(skewness < 0, 1 - tail, tail))
    standard = np.where(skewness < 0, rare - beta, beta - rare) * root

    z = -ndtri(tail)
    left_out = 6 * (kurtosis - skewness**2 - 1) * (patients + 1) / ((patients + 2) * (patients + 3))
    standard -= max(z**3 - 3 * z, 0) / 24 * left_out / np.sqrt(patients + 1)
    return np.where(variance <= _ROUNDING * second, mean, mean + np.sqrt(variance) * standard)
