"""The parts that all forest plots share."""

import re
from collections.abc import Sequence

from foreseal.render.axis import Axis
from foreseal.render.outline import Cell, Forest, ForestGroup, Tick
from foreseal.render.reading import Reading, at_threshold, is_difference
from foreseal.schema.results import Interval, IntervalEstimate, PoolingScale
from foreseal.wording import Estimate, rounded, with_interval

MOST_UNFOLDED = 40
"""A plot with more levels than this is folded away on a screen."""


def ticks(axis: Axis) -> list[Tick]:
    return axis.ticks(most=4, characters=22)  # what a phone has room for


def sized(label: str, patients: int | None) -> Cell:
    return Cell(label, "" if patients is None else f"n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{patients:,}")


def natural_key(level: str) -> tuple[str, str]:
    """Ward 2 comes before Ward 10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), level.casefold()), level


def landmarks(reading: Reading, metric: str) -> list[float]:
    """No difference, or the ideal value, where the metric has one."""
    ideal = reading.metrics[metric].ideal
    return [0.0] if is_difference(metric) else [ideal] if isinstance(ideal, float) else []


def against_overall(
    reading: Reading, metric: str, threshold: float | None, what: str, groups: list[ForestGroup], axis: Axis
) -> Forest:
    solid = "no difference" if is_difference(metric) else "the ideal"
    return Forest(
        reading.titled(metric) + at_threshold(threshold),
        f"Look for a {what} whose {reading.interval} misses the dashed line, the overall estimate"
        + (f"; the solid line is {solid}." if landmarks(reading, metric) else "."),
        groups,
        ticks(axis),
    )


def pooled_rows(
    pooled: IntervalEstimate, new: Interval, tau: float | None, scale: PoolingScale, bounds: Sequence[float] = ()
) -> list[tuple[Cell, Cell, Estimate]]:
    """The label, the value and the interval of each of the two rows that end a meta-analysis."""
    spread = f"tau {rounded([tau])[0]}" + ("" if scale == "identity" else f" on the {scale} scale")
    span = IntervalEstimate(estimate=None, lower=new.lower, upper=new.upper)
    return [
        (Cell("Pooled", spread), Cell(with_interval(pooled, bounds)), pooled),
        (Cell("Prediction interval"), Cell(" to ".join(rounded([new.lower, new.upper]))), span),
    ]
