"""The one argument of every metric."""

from dataclasses import dataclass, replace

from propcache import cached_property

from foreseal.stats.decisions import Decisions
from foreseal.stats.sample import Sample
from foreseal.stats.spline import Calibration


@dataclass(frozen=True, eq=False)
class MetricInput:
    """A sample, with the plan's options and the fits that its metrics share. Each fit is made when first used."""

    sample: Sample
    decisions: Decisions
    """On the same patients, though rows that no threshold tells apart may be merged."""
    calibration: Calibration
    fold: float = 2.0
    error_cap: float | None = None
    min_group_size: int = 1
    """No metric describes fewer patients than this, where it picks its rows by their predictions."""
    window: tuple[float, float] | None = None
    caution: str | None = None
    """Why no interval from this sample is known to hold its error rate."""

    @cached_property
    def unmerged(self) -> Decisions:
        """The decisions on the rows as they are, for what depends on more than the side of a threshold."""
        return Decisions.of(self.sample, self.decisions.policy, self.decisions.threshold)

    def at(self, threshold: float | None) -> "MetricInput":
        return self if threshold == self.decisions.threshold else replace(self, decisions=self.decisions.at(threshold))
