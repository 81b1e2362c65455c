"""Telling the numbers of a fitted model from those that a person chose."""

from decimal import Decimal

_TELLING_DIGITS = 4


def are_fitted(numbers: list[float], step: float = 0.5) -> bool:
    """Whether they have too many digits for another model to share them. Multiples of `step` do not count."""
    sizes = (each for each in set(map(abs, numbers)) if each % step)
    return sum(len(Decimal(f"{each:.12g}").normalize().as_tuple().digits) - 1 for each in sizes) >= _TELLING_DIGITS
