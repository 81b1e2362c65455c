"""A range of numbers laid along a line."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count

from foreseal.render.outline import Tick
from foreseal.wording import exact


def padded(values: Sequence[float], margin: float = 0.05) -> tuple[float, float]:
    """Ends that hold the values with room to spare, even where all are the same but for rounding error."""
    low, high = min(values), max(values)
    room = margin * (high - low if high - low > max(1e-9 * abs(high), 1e-12) else max(abs(high), 0.1))
    return low - room, high + room


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    written: Callable[[float], str] = field(default=exact, kw_only=True)

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)

    def place(self, value: float) -> float:
        """From 0 to 100. What lies beyond an end is put on it."""
        return round(100 * min(max(self.share(value), 0), 1), 2)

    def ticks(self, most: int, characters: float = math.inf) -> list[Tick]:
        """Multiples of the smallest round step that gives at most so many, thinned to fit so many characters."""
        first = math.floor(math.log10((self.high - self.low) / most))
        choices = (self._multiples(Decimal(size).scaleb(exponent)) for exponent in count(first) for size in (1, 2, 5))
        ticks = next(ticks for ticks in choices if len(ticks) <= most)
        widest = max((len(tick.label) for tick in ticks), default=0)
        return ticks[:: max(math.ceil(len(ticks) * (widest + 1) / characters), 1)]

    def _multiples(self, step: Decimal) -> list[Tick]:
        first, last = math.ceil(self.low / float(step)), math.floor(self.high / float(step) + 1e-9)
        return self.label(float(multiple * step) for multiple in range(first, last + 1))

    def label(self, values: Iterable[float]) -> list[Tick]:
        return [Tick(self.place(value), self.written(value)) for value in values]
