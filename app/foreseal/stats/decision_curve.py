"""Net benefit over a range of thresholds, with the same limits as the metrics have."""

from collections.abc import Callable, Sequence

import numpy as np

from foreseal.stats.choice import Choice
from foreseal.stats.estimate import Estimate, Floats, Undefined
from foreseal.stats.merging import sketched
from foreseal.stats.utility import advantage, net_benefit_of, net_benefit_of_model

THRESHOLDS = tuple(percent / 100 for percent in range(1, 100))

_SERIES: dict[str, Callable[[Choice], Estimate]] = {
    "model": net_benefit_of_model,
    "comparator": lambda choice: net_benefit_of(choice, choice.comparator),
    "treat_all": lambda choice: net_benefit_of(choice, choice.everyone),
    "difference": lambda choice: advantage(choice, choice.comparator),
}


def decision_curve(choice: Choice, thresholds: Sequence[float], confidence: float) -> dict[str, Floats]:
    """For each series, rows of estimates, lower limits and upper limits. NaN where follow-up is too short."""
    choice = Choice.of(sketched(choice.sample, choice.policy, thresholds), choice.policy, choice.threshold)
    points = np.array(
        [[_point(at, series, confidence) for series in _SERIES.values()] for at in map(choice.at, thresholds)]
    )
    return {name: points[:, index].T for index, name in enumerate(_SERIES)}


def _point(choice: Choice, series: Callable[[Choice], Estimate], confidence: float) -> tuple[float, float, float]:
    try:
        found = series(choice)
    except Undefined:
        return np.nan, np.nan, np.nan
    assert found.limits is not None
    return found.value, *found.limits(confidence)
