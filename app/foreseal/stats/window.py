"""Each side of a therapeutic window, as a decision of its own."""

from dataclasses import replace
from typing import Literal

from foreseal.stats.decisions import Decisions
from foreseal.stats.estimate import Estimate, Floats
from foreseal.stats.metric import Formula
from foreseal.stats.metric_input import MetricInput

Side = Literal["below", "above"]


def on_side(side: Side, formula: Formula) -> Formula:
    """A metric of flags, for which only values on that side of the window are flagged."""

    def estimate(data: MetricInput) -> Estimate:
        assert data.window is not None
        sample, (low, high) = data.sample, data.window

        def flagged(values: Floats) -> Floats:
            return (values < low if side == "below" else values >= high).astype(float)

        flags = replace(sample, prediction=flagged(sample.prediction), outcome=flagged(sample.outcome))
        return formula(replace(data, decisions=Decisions.of(flags, data.decisions.policy, None)))

    return estimate
