"""Telling the numbers of a fitted model from those that a person chose, and from those of another fit."""

from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from math import prod
from operator import add

_TELLING_DIGITS = 4
_COINCIDENCE = 1e-5
_SINGLE_PRECISION = 1e-7


def are_fitted(numbers: list[float], step: float = 0.5) -> bool:
    """Whether they have too many digits for another model to share them. Multiples of `step` do not count."""
    sizes = (each for each in set(map(abs, numbers)) if each % step)
    return sum(len(Decimal(f"{each:.12g}").normalize().as_tuple().digits) - 1 for each in sizes) >= _TELLING_DIGITS


def common_factor(first: Sequence[float], second: Sequence[float]) -> float | None:
    """What turns each of the first into its partner, but for rounding, unless they could agree so well by chance."""
    if len(first) != len(second) or any(ours * theirs <= 0 for ours, theirs in zip(first, second, strict=True)):
        return None
    pairs = {(abs(ours), abs(theirs)) for ours, theirs in zip(first, second, strict=True)}
    factors = [theirs / ours for ours, theirs in pairs]
    ours, theirs = ([_rounding(pair[side]) for pair in pairs] for side in (0, 1))
    for slack in (ours, theirs, [*map(add, ours, theirs)]):  # either may have been worked out from the other
        # Any one pair has some factor. Each further one must fall within its rounding of that.
        if prod(2 * each for each in sorted(slack)[1:]) <= _COINCIDENCE:
            least = max(factor / (1 + each) for factor, each in zip(factors, slack, strict=True))
            most = min(factor * (1 + each) for factor, each in zip(factors, slack, strict=True))
            if least <= most:
                return (least + most) / 2
    return None


@lru_cache(maxsize=65_536)
def _rounding(number: float) -> float:
    """Half a unit of its last digit, as a share of it."""
    written = Decimal(f"{number:.12g}").normalize()
    last = written.adjusted() - len(written.as_tuple().digits) + 1
    return max(0.5 * 10.0**last / abs(number), _SINGLE_PRECISION)
