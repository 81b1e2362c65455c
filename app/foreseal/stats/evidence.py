"""The one argument of every metric."""

from dataclasses import dataclass, replace
from functools import cached_property

from foreseal.stats.choice import Choice
from foreseal.stats.sample import Sample
from foreseal.stats.spline import Calibration


@dataclass(frozen=True, eq=False)
class Evidence:
    """A sample, with the costly things that its metrics share. Each is worked out when first asked for."""

    sample: Sample
    choice: Choice
    """On the same patients, though rows that no threshold tells apart may be merged."""
    calibration: Calibration
    fold: float = 2.0

    @cached_property
    def unmerged(self) -> Choice:
        """The choice on the rows as they are, for what depends on more than the side of a threshold."""
        return Choice.of(self.sample, self.choice.policy, self.choice.threshold)

    def at(self, threshold: float | None) -> "Evidence":
        return self if threshold == self.choice.threshold else replace(self, choice=self.choice.at(threshold))
