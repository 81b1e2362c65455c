"""Patients needed to validate a risk model precisely: Riley and others, Stat Med 2021, doi 10.1002/sim.9025."""

from collections.abc import Callable
from math import asinh, ceil, isfinite, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, expit, logit, ndtri, polygamma

from foreseal.schema.errors import Invalid
from foreseal.schema.planning import Risks, SampleSize, SampleSizeRequest, ValueSampleSizeRequest

_Z = 1.96
_SLICES = 200_000
_MOST = 10**12


def sample_size(request: SampleSizeRequest) -> SampleSize:
    """The patients that each wanted interval width needs, and the greatest of those numbers."""
    formulas = {
        "oe_ratio": _oe_ratio,
        "calibration_slope": _calibration_slope,
        "auroc": _auroc,
        "standardized_net_benefit": _standardized_net_benefit,
    }
    followed = 1 - (request.censored or 0)  # someone who is censored is taken to tell nothing
    return _greatest(request.widths.model_dump(), lambda metric, width: formulas[metric](request, width) / followed)


def value_sample_size(request: ValueSampleSizeRequest) -> SampleSize:
    """The same for a calibrated model of a continuous outcome, from the large-sample variances under normal errors."""
    fit, sd = request.r_squared, request.error_sd
    of_one = {"mean_error": sd * sd, "calibration_slope": (1 - fit) / fit, "r_squared": 4 * fit * (1 - fit) ** 2}
    return _greatest(request.widths.model_dump(), lambda metric, width: of_one[metric] / _variance(width))


def _greatest(widths: dict[str, float], needed: Callable[[str, float], float]) -> SampleSize:
    by_metric = {}
    for metric, width in widths.items():
        with np.errstate(all="ignore"):
            try:
                patients = needed(metric, width)
            except ArithmeticError:
                patients = np.inf
        if not (isfinite(patients) and 0 <= patients < _MOST):
            raise Invalid(f"widths.{metric}: no feasible study reaches this width, with what is anticipated")
        by_metric[metric] = max(1, ceil(patients))
    return SampleSize(patients=max(by_metric.values()), by_metric=by_metric)


def _variance(width: float) -> float:
    return (width / (2 * _Z)) ** 2


def _oe_ratio(request: SampleSizeRequest, width: float) -> float:
    f, s = request.prevalence, asinh(width / 2) / _Z
    return (1 - f) / (f * s**2)


def _calibration_slope(request: SampleSizeRequest, width: float) -> float:
    """I0 / (SE^2 (I0 I2 - I1^2)), with Ik = E[logit(q)^k q (1 - q)]. That is 1 / (SE^2 I0 V), as worked out here."""
    if request.risks.beta:
        # Beta(a, b) weighted by q (1 - q) is Beta(a + 1, b + 1), whose logit has this variance.
        a, b = request.risks.beta
        i0, spread = a * b / ((a + b) * (a + b + 1)), float(polygamma(1, a + 1) + polygamma(1, b + 1))
    else:
        x = _logits(request.risks)
        weight = expit(x) * expit(-x)
        i0, spread = float(weight.mean()), float(np.average((x - np.average(x, weights=weight)) ** 2, weights=weight))
    return 1 / (_variance(width) * i0 * spread)


def _auroc(request: SampleSizeRequest, width: float) -> float:
    """The larger root of SE^2 f (1 - f) N^2 = C (1 - C) (1 + (N/2 - 1) k)."""
    c, f = request.auroc, request.prevalence
    k = (1 - c) / (2 - c) + c / (1 + c)
    g = c * (1 - c) / (_variance(width) * f * (1 - f))
    return g * k / 4 + sqrt((g * k / 4) ** 2 + g * (1 - k))


def _standardized_net_benefit(request: SampleSizeRequest, width: float) -> float:
    f, t = request.prevalence, request.threshold
    assert t is not None
    se, sp = _sensitivity_and_specificity(request.risks, t)
    v = t / (1 - t) * (1 - f) / f
    return (se * (1 - se) / f + v**2 * sp * (1 - sp) / (1 - f) + v**2 * (1 - sp) ** 2 / (f * (1 - f))) / _variance(
        width
    )


def _sensitivity_and_specificity(risks: Risks, threshold: float) -> tuple[float, float]:
    """Of a calibrated model with these risks."""
    if risks.beta:
        a, b = risks.beta
        return float(1 - betainc(a + 1, b, threshold)), float(betainc(a, b + 1, threshold))
    x = _logits(risks)
    acts = x >= logit(threshold)
    return float(np.average(acts, weights=expit(x))), float(np.average(~acts, weights=expit(-x)))


def _logits(risks: Risks) -> NDArray[np.float64]:
    """The midpoints of equally likely slices of the normal distribution."""
    assert risks.logit_normal is not None
    mean, sd = risks.logit_normal
    return mean + sd * ndtri((np.arange(_SLICES) + 0.5) / _SLICES)
