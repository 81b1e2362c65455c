"""Random-effects meta-analysis of one metric, over sites or over reports.

The variance between sites, tau^2, is the restricted maximum likelihood (REML) estimate. The interval for the mean is
Hartung and Knapp's, and the prediction interval has Student's quantile on k - 2 degrees of freedom.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log
from typing import Protocol

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, stdtrit

from foreseal.schema.results import PoolingScale
from foreseal.stats.estimate import Floats, Limits, Undefined
from foreseal.stats.metric import Metric

FEWEST_POOLED = 4

Transform = Callable[[Floats], Floats]
SCALES: dict[PoolingScale, tuple[Transform, Transform, Transform]] = {
    "identity": (np.positive, np.positive, np.ones_like),
    "log": (np.log, np.exp, np.reciprocal),
    "logit": (logit, expit, lambda share: 1 / (share * (1 - share))),
}
"""For each scale: the transformation, its inverse and its derivative."""


@dataclass(frozen=True)
class Pooled:
    estimate: float
    limits: Limits
    tau: float
    """The standard deviation between sites, on the scale of the pooling."""
    prediction: Limits
    """Where the true value at one more site is expected to lie."""


class Stated(Protocol):
    """A metric's numbers as a report states them."""

    @property
    def estimate(self) -> float | None: ...
    @property
    def lower(self) -> float | None: ...
    @property
    def upper(self) -> float | None: ...
    @property
    def standard_error(self) -> float | None: ...


def for_pooling(metric: Metric, result: Stated) -> tuple[float, float] | None:
    """A site's or a report's estimate and standard error. To leave out one with no errors would bias the pooling."""
    estimate, lower, upper = result.estimate, result.lower, result.upper
    if estimate is None or lower is None or upper is None:
        return None
    if metric.scale != "identity" and estimate in metric.span:
        # The usual correction of half a patient, with the error that keeps the 95% limit 3.7 patients from the end.
        return estimate + (lower + upper - 2 * estimate) * 0.5 / 3.7, log(3.7 / 0.5) / 1.96
    if result.standard_error:
        return estimate, result.standard_error
    return (estimate, (upper - lower) / 4) if metric.scale == "identity" and upper > lower else None


@np.errstate(all="ignore")
def pool(
    estimates: Sequence[float], standard_errors: Sequence[float], scale: PoolingScale, confidence: float = 0.95
) -> Pooled:
    """Estimates are as a result states them, and standard errors are on the scale, as a result's are."""
    forward, back, _ = SCALES[scale]
    values, variances, k = forward(np.array(estimates, dtype=float)), np.square(standard_errors), len(estimates)
    if k < FEWEST_POOLED:
        raise Undefined(f"pooling needs {FEWEST_POOLED} estimates, and there are {k}")
    if not (np.isfinite([np.var(values), *variances]).all() and variances.min() > 0):
        raise Undefined(f"pooling needs estimates that are finite on the {scale} scale, with standard errors above 0")
    between = _reml(values, variances)
    weights = 1 / (variances + between)
    mean = np.average(values, weights=weights)
    # Sites that agree better than chance allows must not narrow the interval, so the factor is at least 1.
    variance = max(weights @ (values - mean) ** 2 / (k - 1), 1) / weights.sum()

    def limits(freedom: int, spread: float) -> Limits:
        lower, upper = back(mean + np.array([-1, 1]) * stdtrit(freedom, (1 + confidence) / 2) * np.sqrt(spread))
        return float(lower), float(upper)

    return Pooled(float(back(np.array(mean))), limits(k - 1, variance), between**0.5, limits(k - 2, variance + between))


def _reml(values: Floats, variances: Floats) -> float:
    """tau^2. The likelihood can have two peaks, so a grid finds the higher before it is refined."""

    def deviance(tau: Floats) -> Floats:
        weights = 1 / np.add.outer(tau**2, variances)
        total = weights.sum(axis=-1)
        residuals = values - (weights @ values / total)[..., None]
        return np.asarray(np.log(total) + (weights * residuals**2 - np.log(weights)).sum(axis=-1))

    grid = np.ptp(values) * np.linspace(0, 1, 101) ** 2
    best = int(deviance(grid).argmin())
    if best == 0:
        return 0.0
    bounds = grid[best - 1], grid[min(best + 1, len(grid) - 1)]
    return (
        float(
            minimize_scalar(
                lambda tau: float(deviance(np.array(tau))), bounds=bounds, options={"xatol": 1e-10 * grid[-1]}
            ).x
        )
        ** 2
    )
