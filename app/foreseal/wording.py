"""Numbers and names as text. Rounding never moves a number onto a bound, or across one."""

import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import count
from typing import Protocol

from foreseal.schema.criteria import Criterion, EveryLevel
from foreseal.schema.looks import Share
from foreseal.schema.model_records import AskedCriterion, MissedCriterion
from foreseal.schema.results import JudgedCriterion

NO_NUMBER = "not estimable"


class Estimate(Protocol):
    @property
    def estimate(self) -> float | None: ...
    @property
    def lower(self) -> float | None: ...
    @property
    def upper(self) -> float | None: ...


def known(*series: Iterable[float | None]) -> list[float]:
    return [value for values in series for value in values if value is not None]


def exact(value: float) -> str:
    """A number that someone chose, as they gave it."""
    return _written(_decimal(value).normalize(), "")


def percent(share: float) -> str:
    """A threshold or confidence level. One that does not end soon, such as a third, is cut to four digits.

    Just below 100% it keeps two digits of the distance, so that a stage's confidence never reads as certainty.
    """
    typed = _decimal(share) == _decimal(round(share, 9))
    digits = max(4, 1 - _decimal(1 - share).adjusted())
    return exact(100 * share if typed else float(f"{100 * share:.{digits}g}")) + "%"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else items[0]


def in_words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def required(at_least: float | None, at_most: float | None) -> str:
    if at_least is not None and at_most is not None:
        return f"{exact(at_least)} to {exact(at_most)}"
    (bound,) = known([at_least, at_most])
    return f"{'at most' if at_least is None else 'at least'} {exact(bound)}"


def levels_in_words(criterion: Criterion | JudgedCriterion | MissedCriterion | AskedCriterion, quote: str = "'") -> str:
    """The rows that a criterion is judged on. It is empty for the whole cohort."""
    if contrast := criterion.contrast:
        level, versus = (f"{quote}{each}{quote}" for each in (contrast.level, contrast.versus))
        return f"where {contrast.column} is {level}, less where it is {versus}"
    if (subgroup := criterion.subgroup) is None:
        return ""
    if isinstance(subgroup, EveryLevel):
        return f"in each level of {subgroup.column}"
    if isinstance(criterion, JudgedCriterion) and criterion.every:
        return f"in each level of {subgroup.column} (at worst, {quote}{subgroup.level}{quote})"
    return f"where {subgroup.column} is {quote}{subgroup.level}{quote}"


def place_in_series(look: Share) -> str | None:
    if stage := look.stage:
        return f"Look {len(stage.patients)}, at {stage.patients[-1]:,} of the {stage.planned:,} patients planned."
    return f"Attempt {look.attempt.number} of {look.attempt.of} at this holdout." if look.attempt else None


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def rounded(values: Sequence[float | None], bounds: Iterable[float] = ()) -> list[str]:
    """The values to the same decimal place: the first at which each stands to every bound as it really does."""
    present = [_decimal(value) for value in known(values)]
    pairs = [(value, _decimal(bound)) for bound in bounds for value in present]
    places = next(
        places
        for places in count(_usual_places(present))
        if all(Decimal(f"{value:.{places}f}").compare(bound) == value.compare(bound) for value, bound in pairs)
    )
    return [NO_NUMBER if value is None else _written(_decimal(value), f".{places}") for value in values]


def with_interval(found: Estimate, bounds: Iterable[float] = ()) -> str:
    estimate, lower, upper = rounded([found.estimate, found.lower, found.upper], bounds)
    if found.estimate is None or (found.lower is None and found.upper is None):
        return estimate
    return f"{estimate} ({lower}\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}{upper})"


def _usual_places(values: Sequence[Decimal]) -> int:
    """Three digits, or two below 0.01, and up to two more where the values would otherwise look alike."""
    magnitude = max((value.adjusted() for value in values if abs(value) > 1e-14 and value != 1), default=-1)
    places = max(0, 2 - magnitude) if magnitude >= -2 else 1 - magnitude
    spread = max(values, default=0) - min(values, default=0)
    return min(max(places, -math.floor(math.log10(spread))), places + 2) if spread > 1e-14 else places


def _decimal(value: float) -> Decimal:
    """To the 13 digits at which criteria are judged, so that an estimate that met its bound is printed on it."""
    return Decimal(f"{value:.13g}")


def _written(value: Decimal, precision: str) -> str:
    return f"{value:z,{precision}f}".replace("-", "\N{MINUS SIGN}")
