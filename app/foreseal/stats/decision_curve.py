"""Net benefit over a range of thresholds, with the same limits as the metrics have."""

from collections.abc import Callable, Sequence

import numpy as np

from foreseal.stats.choice import Choice
from foreseal.stats.dirichlet import Moments, Ratio, solve
from foreseal.stats.estimate import Floats, Undefined
from foreseal.stats.merging import sketched

THRESHOLDS = tuple(percent / 100 for percent in range(1, 100))

_SERIES: dict[str, Callable[[Choice], Floats]] = {
    "model": lambda choice: choice.model_net_benefit,
    "comparator": lambda choice: choice.net_benefit(choice.comparator),
    "treat_all": lambda choice: choice.net_benefit(choice.everyone),
    "difference": lambda choice: choice.model_net_benefit - choice.net_benefit(choice.comparator),
}
_UNDEFINED = Moments(np.array(np.nan), np.full((2, 5, 5), np.nan))


def decision_curve(choice: Choice, thresholds: Sequence[float], confidence: float) -> dict[str, Floats]:
    """For each series, rows of estimates, lower limits and upper limits. NaN where follow-up is too short."""
    choice = Choice.of(sketched(choice.sample, choice.policy, thresholds), choice.policy, choice.threshold)
    found = [_moments(at, series) for at in map(choice.at, thresholds) for series in _SERIES.values()]
    stacked = Moments(np.array([each.value for each in found]), np.array([each.sums for each in found]))
    bands = np.array([stacked.value, *solve(stacked, confidence)]).reshape(3, len(thresholds), len(_SERIES))
    return {name: bands[..., index] for index, name in enumerate(_SERIES)}


def _moments(choice: Choice, series: Callable[[Choice], Floats]) -> Moments:
    try:
        return Ratio(series(choice), choice.sample.size, choice.sample.patient_count).moments()
    except Undefined:
        return _UNDEFINED
