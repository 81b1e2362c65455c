"""Doubly robust stand-ins for censored outcomes (augmented inverse probability of censoring weighting).

With T a row's time in follow-up up to the horizon, G(u) its chance of being uncensored just before u, and m(u) its
chance of the event by the horizon if it is event-free at u, its outcome is replaced by

    Y* = (event + censored m(T)) / G(T) - integral from 0 to T of m(u) d(1 / G(u))

Y* has the mean of the true outcome, given the covariates, if either G or m is right. So every estimator that is
linear in a binary outcome applies to it unchanged. G and m come from Cox models on the same covariates.
"""

from dataclasses import dataclass

import numpy as np
from propcache import cached_property

from foreseal.stats.estimate import Floats
from foreseal.stats.nuisance import Hazards, fit_hazards
from foreseal.stats.survival import CENSORED, EVENT, NO_EVENT, FollowUp

_STEPS = 32
_LEAST_CHANCE = 0.05
_CHUNK = 4096  # rows at a time, so that their steps stay in the processor's cache


@dataclass(frozen=True, eq=False)
class CensoringModel:
    """How some rows left follow-up. Their weights add up to their effective number of patients."""

    follow_up: FollowUp
    design: Floats
    weight: Floats

    @cached_property
    def _coarse(self) -> FollowUp:
        return self.follow_up.coarsened(_STEPS, self.weight)

    def _fit(self, ending: int, *earlier: int) -> Hazards:
        """Within a step, events come first, then competing events, then censorings."""
        coarse = self._coarse
        failed, last_step = coarse.ended(ending), coarse.step
        for other in earlier:
            last_step = last_step - coarse.ended(other)
        if ending == NO_EVENT:  # in the last step, this ending is reaching the horizon
            failed = failed & (last_step < coarse.steps - 1)
        return fit_hazards(failed, last_step, coarse.steps, self.design, self.weight)

    @cached_property
    def leaving(self) -> Hazards:
        return self._fit(CENSORED, EVENT, NO_EVENT)

    @property
    def unrepresented(self) -> float:
        """The share of the rows that had almost no chance of staying to the horizon, with under 3 expected to do so."""
        staying = np.exp(-self.leaving.baseline.sum() * self.leaving.relative)
        unlikely = np.flatnonzero(staying < _LEAST_CHANCE)
        order = unlikely[np.argsort(staying[unlikely], kind="stable")]
        return float(self.weight[order[np.cumsum(staying[order]) < 3]].sum() / self.weight.sum())

    def stand_ins(self) -> tuple[Floats, Floats]:
        """Each row's Y*, and its weight: 1 / G(T) where its outcome is known, and 0 where it is censored."""
        coarse, events, competing = self._coarse, self._fit(EVENT), self._fit(NO_EVENT, EVENT)
        step, event, censored = coarse.step, coarse.ended(EVENT), coarse.ended(CENSORED)
        before = np.append(0, np.cumsum(self.leaving.baseline[:-1]))
        outcome, weight = np.empty((2, len(step)))
        for start in range(0, len(step), _CHUNK):
            rows = slice(start, start + _CHUNK)
            risk = _risk_ahead(events, competing, rows)
            # No row can stand for more patients than there are.
            inverse = np.outer(before, self.leaving.relative[rows])
            np.exp(np.minimum(inverse, np.log(len(step)), out=inverse), out=inverse)
            at = step[rows], np.arange(risk.shape[1])
            weight[rows] = inverse[at]
            # Only the rises of 1 / G within a row's own follow-up count.
            rises = np.diff(np.minimum(inverse, weight[rows], out=inverse), axis=0)
            integral = np.einsum("sr,sr->r", risk[1:-1], rises)
            outcome[rows] = (event[rows] + censored[rows] * risk[1:][at]) * weight[rows] - integral
        return outcome, weight * ~censored


def _risk_ahead(events: Hazards, competing: Hazards, rows: slice) -> Floats:
    """m at the start of each step, and then 0 at the horizon, with a column for each row."""
    risk = np.zeros((len(events.baseline) + 1, len(events.relative[rows])))
    for step in reversed(range(len(events.baseline))):
        later = risk[step + 1]
        if competing.baseline[step]:
            later = later * np.exp(-competing.baseline[step] * competing.relative[rows])
        risk[step] = 1 - np.exp(-events.baseline[step] * events.relative[rows]) * (1 - later)
    return risk
