"""Net benefit over a range of thresholds, with the same limits as the metrics have."""

from collections.abc import Callable, Sequence

import numpy as np

from foreseal.stats.choice import Choice
from foreseal.stats.dirichlet import Ratio
from foreseal.stats.estimate import Floats, Undefined
from foreseal.stats.merging import sketched

THRESHOLDS = tuple(percent / 100 for percent in range(1, 100))

_SERIES: dict[str, Callable[[Choice], Floats]] = {
    "model": lambda choice: choice.model_net_benefit,
    "comparator": lambda choice: choice.net_benefit(choice.comparator),
    "treat_all": lambda choice: choice.net_benefit(choice.everyone),
    "difference": lambda choice: choice.model_net_benefit - choice.net_benefit(choice.comparator),
}


def decision_curve(choice: Choice, thresholds: Sequence[float], confidence: float) -> dict[str, Floats]:
    """For each series, rows of estimates, lower limits and upper limits. NaN where follow-up is too short."""
    choice = Choice.of(sketched(choice.sample, choice.policy, thresholds), choice.policy, choice.threshold)
    points = np.array(
        [[_point(at, series, confidence) for series in _SERIES.values()] for at in map(choice.at, thresholds)]
    )
    return {name: points[:, index].T for index, name in enumerate(_SERIES)}


def _point(choice: Choice, series: Callable[[Choice], Floats], confidence: float) -> tuple[float, float, float]:
    try:
        ratio = Ratio(series(choice), choice.sample.size, choice.sample.patient_count)
    except Undefined:
        return np.nan, np.nan, np.nan
    return ratio.value, *ratio.limits(confidence)
