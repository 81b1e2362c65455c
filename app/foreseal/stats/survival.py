"""The textbook risk at a horizon, which takes censoring to be independent of everything else.

The Aalen-Johansen risk (1 - Kaplan-Meier without competing events) equals the mean of y / G(T-), where G is the
Kaplan-Meier chance of being still uncensored and events come before censorings at tied times. Working in that form
gives the risk, its pseudo-values and the censoring weights from one table.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from propcache import cached_property

from foreseal.stats.estimate import Floats, Indices, Mask, Undefined

CENSORED, EVENT, NO_EVENT = range(3)
TOO_SHORT = "follow-up ends before the horizon with someone still event-free"


@dataclass(frozen=True, eq=False)
class FollowUp:
    """How and when each row's follow-up ended. Step k runs up to and includes the k-th censoring time."""

    cell: Indices
    """ending * steps + step"""
    steps: int

    @classmethod
    def until(cls, horizon: float, time: Floats, status: NDArray[np.uint8]) -> Self:
        """Status is 0 for censored, 1 for the event and 2 for a competing event."""
        censored = (status == 0) & (time < horizon)
        ending = np.where(censored, CENSORED, np.where((status == 1) & (time <= horizon), EVENT, NO_EVENT))
        times, rank = np.unique(np.minimum(time, horizon), return_inverse=True)
        censoring = np.bincount(rank[censored], minlength=len(times)) > 0
        steps = int(censoring.sum()) + 1
        return cls(ending * steps + (np.cumsum(censoring) - censoring)[rank], steps)

    def ended(self, ending: int) -> Mask:
        return (self.cell >= ending * self.steps) & (self.cell < (ending + 1) * self.steps)

    def select(self, rows: Mask | slice | Indices) -> "FollowUp":
        """These rows, less the censoring times that are not theirs."""
        ending, step = np.divmod(self.cell[rows], self.steps)
        kept = np.bincount(step[ending == CENSORED], minlength=self.steps) > 0
        steps = int(kept.sum()) + 1
        return FollowUp(ending * steps + (np.cumsum(kept) - kept)[step], steps)

    @cached_property
    def step(self) -> Indices:
        return self.cell % self.steps

    def coarsened(self, runs: int, mass: Floats) -> "FollowUp":
        """With the censorings gathered into at most `runs` runs of about equal hazard, each at one time.

        That time is the run's mean on the clock of the other endings' hazard, so what moving gains and loses cancels.
        """
        if self.steps <= runs + 1:
            return self
        ending, step = np.divmod(self.cell, self.steps)
        ended = np.bincount(self.cell, mass, 3 * self.steps).reshape(3, -1)
        hazards = (ended / np.cumsum(ended.sum(axis=0)[::-1])[::-1].clip(np.finfo(float).tiny))[:, :-1]
        lost, clock, passing = ended[CENSORED, :-1], np.cumsum(hazards[EVENT] + hazards[NO_EVENT]), hazards.sum(axis=0)
        shares = (np.cumsum(passing) - passing / 2) / passing.sum()
        _, first, run = np.unique((shares * runs).astype(np.intp), return_index=True, return_inverse=True)
        middle = np.interp(np.bincount(run, lost * clock) / np.bincount(run, lost), clock, np.arange(len(clock)))
        times = np.clip(np.round(np.nan_to_num(middle)), first, np.append(first[1:], len(run)) - 1)
        coarse = np.where(ending == CENSORED, np.append(run, 0)[step], np.searchsorted(times, step))
        return FollowUp(ending * (len(times) + 1) + coarse, len(times) + 1)


class Censoring:
    """The Kaplan-Meier estimate of censoring among rows of the given mass."""

    def __init__(self, follow_up: FollowUp, mass: Floats) -> None:
        self._cell = follow_up.cell
        ended = np.bincount(follow_up.cell, mass, 3 * follow_up.steps).reshape(3, -1)
        self._events = ended[EVENT]
        later = _after(ended.sum(axis=0))
        self.outlasted = not np.any((later == 0) & (ended[CENSORED] > 0))
        """Whether someone was followed past every censoring. If not, the risk at the horizon is unknown."""
        self._at_risk = np.where(later > 0, later + ended[CENSORED], 1)
        self._later = np.where(later > 0, later, 1)
        self._inverse = np.concatenate([[1], np.cumprod(self._at_risk / self._later)[:-1]])  # 1 / G before each step

    @property
    def chance_of_staying(self) -> float:
        """G just before the horizon."""
        return float(1 / self._inverse[-1]) if self.outlasted else 0

    def weights(self) -> Floats:
        """1 / G(T-) for a row whose outcome is known, and 0 for a censored one."""
        return np.concatenate([np.zeros_like(self._inverse), self._inverse, self._inverse])[self._cell]

    def pseudo_values(self) -> Floats:
        """The risk plus each row's influence on it (the infinitesimal jackknife). Their mean is the risk."""
        if not self.outlasted:
            raise Undefined(TOO_SHORT)
        to_come = _after(self._events * self._inverse)
        inherited = to_come / self._at_risk
        paid = inherited - to_come / self._later
        paid = np.cumsum(paid) - paid
        return np.concatenate([paid + inherited, paid + self._inverse, paid])[self._cell]


def martingale_residuals(horizon: float, time: Floats, status: NDArray[np.uint8]) -> Floats:
    """Each row's event by the horizon, less the Nelson-Aalen hazard that it lived through.

    A competing event lowers the risk, so its residual counts against, as much as it does under constant hazards.
    """
    _, step, leaving = np.unique(np.minimum(time, horizon), return_inverse=True, return_counts=True)
    at_risk = leaving + _after(leaving.astype(float))
    event, competing = ((status == kind) & (time <= horizon) for kind in (1, 2))
    own, other = (each - np.cumsum(np.bincount(step, each) / at_risk)[step] for each in (event, competing))
    return np.asarray(own - other * event.sum() / max((~event).sum(), 1))


def _after(values: Floats) -> Floats:
    """For each step, the sum over later steps."""
    return np.append(np.cumsum(values[:0:-1])[::-1], 0)
