"""Estimates and intervals along a line, for forest plots and criteria."""

import math
from collections.abc import Iterable, Sequence

from foreseal.render.axis import Axis, padded
from foreseal.render.outline import IntervalBar
from foreseal.wording import Estimate, known

_FURTHEST_LIMIT = 2
"""How far the axis may go past the estimates, in median interval widths. One tiny subgroup must not squash the rest."""


def axis_around(found: Sequence[Estimate], landmarks: Iterable[float] = ()) -> Axis:
    points = known(landmarks, (one.estimate for one in found)) or [0]
    reached = known(points, *((one.lower, one.upper) for one in found))
    widths = sorted(one.upper - one.lower for one in found if one.lower is not None and one.upper is not None)
    reach = _FURTHEST_LIMIT * widths[(len(widths) - 1) // 2] if widths else math.inf
    return Axis(*padded([max(min(reached), min(points) - reach), min(max(reached), max(points) + reach)], margin=0.12))


def strip(axis: Axis, found: Estimate, rules: Iterable[float] = (), guides: Iterable[float] = ()) -> IntervalBar:
    """Places an estimate and its interval on the axis. An interval that lacks one limit runs off that end."""
    lower = -math.inf if found.lower is None else found.lower
    upper = math.inf if found.upper is None else found.upper
    has_interval = found.lower is not None or found.upper is not None
    return IntervalBar(
        point=None if found.estimate is None else axis.place(found.estimate),
        span=(axis.place(lower), axis.place(upper)) if has_interval else None,
        runs_off=(has_interval and lower < axis.low, has_interval and upper > axis.high),
        rules=[axis.place(value) for value in rules],
        guides=[axis.place(value) for value in guides],
    )
