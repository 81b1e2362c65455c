"""Telling the numbers of a fitted model from those that a person chose."""

from decimal import Decimal

_TELLING_DIGITS = 4


def are_fitted(numbers: list[float]) -> bool:
    """Whether they have too many digits for another model to share them, as two scores of whole or half points can."""
    digits = (
        len(Decimal(f"{each:.12g}").normalize().as_tuple().digits) for each in set(map(abs, numbers)) if each % 0.25
    )
    return sum(count - 1 for count in digits) >= _TELLING_DIGITS
