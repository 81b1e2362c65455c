"""What every metric returns, and what it raises where its number does not exist."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Limits = tuple[float, float]

TOO_SMALL = "the interval holds its error rate only from"
_STEP = 1e-3
"""Of a numerical derivative, in standard errors."""


class Undefined(Exception):
    """The number does not exist for these data. The message is the reason that a report gives."""


@dataclass(frozen=True)
class Estimate:
    """A metric's value. Its interval and standard error are worked out only when asked for."""

    value: float
    method: str
    limits: Callable[[float], Limits] | None = None
    """The two-sided interval at a confidence level. A limit that the data leave open is infinite."""
    caution: str | None = None
    """Why the interval is not known to hold its error rate, and so cannot decide a criterion."""
    standard_error: Callable[[], float] | None = None
    """The usual large-sample one, for pooling. The interval is not made from it, and is often wider."""

    def map(self, monotone: Callable[[Floats], Floats]) -> "Estimate":
        """The estimate of a rising or falling function of this quantity. Its standard error is the delta method's."""
        inner, error = self.limits, self.standard_error

        def limits(confidence: float) -> Limits:
            assert inner is not None
            lower, upper = np.sort(monotone(np.array(inner(confidence))))
            return float(lower), float(upper)

        def standard_error() -> float:
            assert error is not None
            ends = monotone(self.value + _STEP * error() * np.array([-0.5, 0.5]))
            return float(np.ptp(ends) / _STEP)

        return replace(
            self,
            value=float(monotone(np.array(self.value))),
            limits=limits if inner else None,
            standard_error=standard_error if error else None,
        )

    def taking_in(self, *others: "Estimate") -> "Estimate":
        """The same estimate, with its interval widened to hold the intervals of the others."""

        def limits(confidence: float) -> Limits:
            lower, upper = np.array([each.limits(confidence) for each in (self, *others) if each.limits]).T
            return float(lower.min()), float(upper.max())

        return replace(self, limits=limits)

    def needing(self, least: int, found: float, what: str) -> "Estimate":
        """With a caution where the sample is below the size from which the method holds its error rate."""
        found = round(found, 6)
        if found >= least:
            return self
        caution = f"{TOO_SMALL} {least} {what}; there are in effect {np.floor(found):.0f}"
        return replace(self, caution=caution)
