"""A metric's numbers as a report states them: finite and in range, or null with a reason."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite

import numpy as np

from foreseal.schema.datasets import OutcomeKind
from foreseal.stats.estimate import Undefined
from foreseal.stats.metric import Metric
from foreseal.stats.metric_input import MetricInput

_OVERFLOW = "the values are too large or too small to compute with"


@dataclass(frozen=True)
class Measure:
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    method: str = "not computed"
    reason: str | None = None
    decisive: bool = False
    """Whether the interval is known to hold its error rate."""


def round_significant(value: float) -> float | None:
    """To 13 digits, past which lies only rounding error: a weighted 17 of 20 must still meet 0.85."""
    return float(f"{value:.13g}") + 0.0 if isfinite(value) else None


class Estimator:
    """Measures any metric on one sample."""

    def __init__(self, kind: OutcomeKind, gather: Callable[[], MetricInput]) -> None:
        self._kind = kind
        self._at: dict[float | None, MetricInput] = {}
        self.data: MetricInput | None = None
        self._absent = ""
        try:
            self.data = gather()
        except Undefined as reason:
            self._absent = str(reason)

    def measure(self, metric: Metric, threshold: float | None, confidence: float) -> Measure:
        if self.data is None:
            return Measure(reason=self._absent)
        if threshold not in self._at:
            # Only the latest is kept: each holds arrays as long as the sample.
            self._at = {threshold: self.data if threshold is None else self.data.at(threshold)}
        try:
            with np.errstate(all="ignore"):
                return self._measure(metric, self._at[threshold], confidence)
        except Undefined as reason:
            return Measure(reason=str(reason))
        except (ArithmeticError, np.linalg.LinAlgError):
            return Measure(reason=_OVERFLOW)

    def _measure(self, metric: Metric, data: MetricInput, confidence: float) -> Measure:
        estimate = metric.estimators[self._kind](data)
        if not isfinite(estimate.value):
            raise Undefined(_OVERFLOW)
        least, most = metric.span
        value = min(max(estimate.value, least), most)
        if estimate.limits is None:
            return Measure(round_significant(value), method=estimate.method)
        low, high = estimate.limits(confidence)
        # A NaN fails both comparisons, and so leaves its side open.
        lower = round_significant(min(low, value) if low >= least else least)
        upper = round_significant(max(high, value) if high <= most else most)
        unbounded = "the data leave a limit open" if lower is None or upper is None else None
        reason = estimate.caution or unbounded
        return Measure(
            round_significant(value), lower, upper, estimate.method, reason, decisive=estimate.caution is None
        )
