"""Places estimates and intervals along a line, for forest plots and criteria."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from foreseal.render.numbers import Estimate, exact
from foreseal.render.outline import Strip, Tick

_MARGIN = 0.12
_FURTHEST_LIMIT = 2
"""In typical interval widths beyond the estimates. One tiny subgroup must not squash the rest."""


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    @classmethod
    def around(cls, found: Sequence[Estimate], landmarks: Iterable[float]) -> "Axis":
        points = [*landmarks, *(one.estimate for one in found if one.estimate is not None)] or [0]
        limits = [limit for one in found for limit in (one.lower, one.upper) if limit is not None]
        widths = sorted(one.upper - one.lower for one in found if one.lower is not None and one.upper is not None)
        reach = _FURTHEST_LIMIT * widths[len(widths) // 2] if widths else math.inf
        low = max(min(points + limits), min(points) - reach)
        high = min(max(points + limits), max(points) + reach)
        margin = _MARGIN * (high - low if high - low > 1e-9 * abs(high) else abs(high) or 1)
        return cls(low - margin, high + margin)

    def place(self, value: float) -> float:
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)

    def ticks(self) -> list[Tick]:
        """Two to four round numbers."""
        exponent = math.floor(math.log10((self.high - self.low) / 4))
        step = next(
            size * 10.0**exponent for size in (1, 2, 5, 10) if (self.high - self.low) / 10.0**exponent <= 4.5 * size
        )
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return self.label(round(multiple * step, -exponent) for multiple in multiples)

    def label(self, values: Iterable[float]) -> list[Tick]:
        return [Tick(self.place(value), exact(value)) for value in values]

    def strip(self, found: Estimate, rules: Iterable[float] = (), guides: Iterable[float] = ()) -> Strip:
        """An interval that lacks one limit runs off that end."""
        lower = -math.inf if found.lower is None else found.lower
        upper = math.inf if found.upper is None else found.upper
        has_interval = found.lower is not None or found.upper is not None
        return Strip(
            point=None if found.estimate is None else self.place(found.estimate),
            span=(self.place(lower), self.place(upper)) if has_interval else None,
            runs_off=(has_interval and lower < self.low, has_interval and upper > self.high),
            rules=[self.place(value) for value in rules],
            guides=[self.place(value) for value in guides],
        )
