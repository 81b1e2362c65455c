"""Net benefit over a range of thresholds, with the same limits as the metrics have."""

from collections.abc import Callable, Sequence

import numpy as np

from foreseal.stats.decisions import Decisions, Policy
from foreseal.stats.estimate import Estimate, Floats, Undefined
from foreseal.stats.merging import sketched
from foreseal.stats.sample import Sample
from foreseal.stats.utility import advantage, net_benefit_of, net_benefit_of_model

THRESHOLDS = tuple(percent / 100 for percent in range(1, 100))

_SERIES: dict[str, Callable[[Decisions], Estimate]] = {
    "model": net_benefit_of_model,
    "comparator": lambda decisions: net_benefit_of(decisions, decisions.comparator),
    "treat_all": lambda decisions: net_benefit_of(decisions, decisions.everyone),
    "difference": lambda decisions: advantage(decisions, decisions.comparator),
}


def decision_curve(sample: Sample, policy: Policy, thresholds: Sequence[float], confidence: float) -> dict[str, Floats]:
    """For each series, rows of estimates, lower limits and upper limits. NaN where follow-up is too short."""
    decisions = Decisions.of(sketched(sample, policy, thresholds), policy, thresholds[0])
    points = np.array(
        [[_point(at, series, confidence) for series in _SERIES.values()] for at in map(decisions.at, thresholds)]
    )
    return {name: points[:, index].T for index, name in enumerate(_SERIES)}


def _point(
    decisions: Decisions, series: Callable[[Decisions], Estimate], confidence: float
) -> tuple[float, float, float]:
    try:
        found = series(decisions)
    except Undefined:
        return np.nan, np.nan, np.nan
    assert found.limits is not None
    return found.value, *found.limits(confidence)
