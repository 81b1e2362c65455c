"""A range of numbers laid along a line."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from foreseal.render.numbers import exact
from foreseal.render.outline import Tick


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

    def ticks(self, most: int) -> list[Tick]:
        """The multiples of the smallest round step that gives no more than `most`."""
        exponent = math.floor(math.log10((self.high - self.low) / most))
        steps = (size * 10.0**exponent for size in (1, 2, 5, 10, 20))
        choices = ((step, range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)) for step in steps)
        step, multiples = next(choice for choice in choices if len(choice[1]) <= most)
        return self.label(round(multiple * step, -exponent) for multiple in multiples)

    def label(self, values: Iterable[float]) -> list[Tick]:
        return [Tick(self.place(value), self.written(value)) for value in values]
