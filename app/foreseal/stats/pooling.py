"""Random-effects meta-analysis of one metric, over sites or over reports.

The variance between sites, tau^2, is the restricted maximum likelihood (REML) estimate. The interval for the mean is
Hartung and Knapp's, and the prediction interval has Student's quantile on k - 2 degrees of freedom.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, stdtrit

from foreseal.schema.results import PoolingScale
from foreseal.stats.estimate import Floats, Limits, Undefined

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

    def deviance(tau: float) -> float:
        weights = 1 / (variances + tau**2)
        residuals = values - np.average(values, weights=weights)
        return float(np.log(weights.sum()) - np.log(weights).sum() + weights @ residuals**2)

    grid = np.ptp(values) * np.linspace(0, 1, 101) ** 2
    best = int(np.argmin([deviance(tau) for tau in grid]))
    if best == 0:
        return 0.0
    bounds = grid[best - 1], grid[min(best + 1, len(grid) - 1)]
    return float(minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-10 * grid[-1]}).x) ** 2
