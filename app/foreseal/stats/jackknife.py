"""An interval for the average of sites like those in a sample, by leaving out one site at a time."""

from dataclasses import dataclass, replace
from math import copysign

import numpy as np
from propcache import cached_property
from scipy.special import exprel, stdtrit

from foreseal.stats.estimate import Estimate, Floats, Indices, Limits
from foreseal.stats.metric import Metric
from foreseal.stats.pooling import SCALES
from foreseal.stats.sample import Sample

_MOST_GROUPS = 20
"""Each costs a whole analysis, so more sites than this are left out several at a time."""


@dataclass(frozen=True, eq=False)
class SiteJackknife:
    """A sample's sites, in the groups that are left out in turn."""

    sample: Sample
    site: Indices
    """A code for each row's site."""

    @cached_property
    def _group(self) -> Indices:
        """Sites are dealt into groups in order of size."""
        mass = np.bincount(self.site, self.sample.mass)
        return (np.argsort(np.argsort(-mass, kind="stable")) % _MOST_GROUPS)[self.site]

    @property
    def groups(self) -> int:
        return int(self._group.max()) + 1

    @cached_property
    def _freedom(self) -> float:
        """Satterthwaite's, if a group's total varies in proportion to its size. At most Kish's number less 1."""
        mass = np.bincount(self._group, self.sample.mass)
        squares = (mass / mass.sum()) ** 2
        return float(min(squares.sum() ** 2 / (squares @ squares), 1 / squares.sum() - 1))

    def without(self, group: int) -> Sample:
        """The other sites' rows. A case-control sample is brought back to its stated prevalence."""
        rest = self.sample.select(self._group != group)
        if not self.sample.stratified:
            return rest
        stated, left = self.sample.mean(self.sample.outcome), rest.mean(rest.outcome)
        factors = np.array([1 - stated, stated]) / [1 - left, left]
        return replace(rest, weight=rest.weight * factors[rest.outcome.astype(np.intp)])

    def widen(self, estimate: Estimate, replicates: Floats, metric: Metric) -> Estimate:
        """The estimate, with an interval that holds both its own and the jackknife's.

        The variance is the sum of the replicates' squared distances from the estimate. It lacks the usual factor of
        (k - 1) / k, with which a few uneven sites too often gave an interval that missed.
        """
        if self.groups < 2 or not np.isfinite(replicates).all():
            return replace(estimate, caution="to speak of new sites, it must be estimable without each site in turn")
        values = np.append(estimate.value, replicates)
        # The interval holds those of both scales, since which of them is nearer to normal depends on the sites.
        scales = [SCALES[each] for each in {"identity", metric.scale} if np.isfinite(SCALES[each][0](values)).all()]

        def error(values: Floats) -> float:
            return float(np.linalg.norm(values[1:] - values[0]))

        def limits(confidence: float) -> Limits:
            sides = np.array([-1, 1]) * stdtrit(self._freedom, (1 + confidence) / 2)
            ends = np.array([back(to(values)[0] + sides * error(to(values))) for to, back, _ in scales])
            if metric.grows_with_events:
                ends = np.append(ends, _away_from_zero(estimate.value, sides[1] * error(values)))
            return float(ends.min()), float(ends.max())

        widened = estimate.taking_in(Estimate(estimate.value, "", limits))
        return replace(widened, method=f"jackknife over sites; at least {estimate.method}")


def _away_from_zero(value: float, margin: float) -> float:
    """The far limit on the log scale, with the margin stretched by no more than it is when it equals the value.

    Sites' rates of events are skewed, so a sample that lacks the high sites has a low estimate and a small variance.
    """
    relative = margin / max(abs(value), margin) if margin else 0.0
    return value + copysign(margin * float(exprel(relative)), value)
