"""A sample with its design. Metrics see it through patient totals, so that none has to know the design."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from foreseal.stats.dirichlet import Ratio
from foreseal.stats.estimate import Estimate, Floats, Indices, Mask, Undefined
from foreseal.stats.survival import TOO_SHORT, Censoring, FollowUp

# The eight patients who could be added to a sample: each outcome, with each action of model and comparator.
PSEUDO_EVENT, PSEUDO_ACTS, PSEUDO_COMPARATOR_ACTS = np.indices((2, 2, 2), dtype=float).reshape(3, 8)

DIRICHLET = "Dirichlet weights with one extra patient"


class Split(Protocol):
    """Some of a sample's rows, and the rest."""

    @property
    def pseudo_weight(self) -> Floats:
        """Of each patient who could be added, if like the patients on their side."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in rising order of prediction."""

    prediction: Floats
    outcome: Floats
    """A value, or 1 for the event. Under censoring, 1 for an event seen by the horizon."""
    weight: Floats
    count: Floats
    """How many identical, independent patients a row stands for. It is 1 where `patient` is given."""
    patient: Indices | None = None
    """Where rows are not independent, the patient or trial cluster of each, numbered from 0 without gaps."""
    outcome_weights: tuple[float, float] = (1.0, 1.0)
    """The factors of `weight` that bring non-events and events to a stated prevalence."""
    stratified: bool = False
    """Whether the design fixed the share of events, as a case-control study does."""
    follow_up: FollowUp | None = None
    comparator: Floats | None = None
    benefit: Floats | None = None
    harm: Floats | None = None
    arm: Mask | None = None

    def __len__(self) -> int:
        return len(self.prediction)

    def select(self, rows: Mask | slice | Indices) -> "Sample":
        """Some of the rows, with their weights. No design fixed the share of events among them."""
        columns = ((field.name, getattr(self, field.name)) for field in fields(self))
        kept: dict[str, Any] = {name: column[rows] for name, column in columns if isinstance(column, np.ndarray)}
        if self.patient is not None:
            kept["patient"] = renumber(kept["patient"])
        return replace(self, **kept, stratified=False, follow_up=self.follow_up and self.follow_up.select(rows))

    @cached_property
    def mass(self) -> Floats:
        return self.weight * self.count

    @cached_property
    def _whole_mass(self) -> np.float64:
        return np.float64(self.mass.sum())

    def mean(self, values: Floats | Mask) -> float:
        return float(self.mass @ values / self._whole_mass)

    # Patients

    def by_patient(self, values: Floats | Mask) -> Floats:
        """Each patient's weighted sum of the values."""
        weighted = self.weight * values
        return weighted if self.patient is None else np.bincount(self.patient, weighted).astype(float, copy=False)

    @cached_property
    def patient_count(self) -> Floats:
        return self.count if self.patient is None else np.ones(self.patient.max() + 1)

    @cached_property
    def patients(self) -> float:
        return float(self.patient_count.sum())

    def patients_among(self, rows: Mask) -> float:
        return float(self.patient_count @ (self.by_patient(rows) > 0))

    def effective_patients(self, rows: Floats | Mask) -> float:
        """Kish's effective number of patients among the rows: (sum of weights)^2 / sum of squared weights."""
        weight = self.by_patient(rows)
        return float((self.patient_count @ weight) ** 2 / (self.patient_count @ weight**2)) if weight.any() else 0.0

    @cached_property
    def effective_size(self) -> float:
        return self.effective_patients(np.ones(len(self)))

    @cached_property
    def effective_rarer(self) -> float:
        """The effective number of patients with the rarer outcome."""
        return min(self.effective_patients(self.outcome), self.effective_patients(1 - self.outcome))

    # Totals and their ratios

    def total(self, values: Floats | Mask, pseudo: Floats) -> Floats:
        """Each patient's total, then that of each patient who could be added. Sums of totals are totals of sums."""
        if self.stratified:
            # Only variation within events and within non-events is random, so remove that between them.
            events = self.outcome
            means = [self.mean(values * rows) / self.mean(rows) for rows in (1 - events, events)]
            gap, prevalence = means[1] - means[0], self.mean(events)
            values, pseudo = values - gap * (events - prevalence), pseudo - gap * (PSEUDO_EVENT - prevalence)
        return np.concatenate([self.by_patient(values), self.pseudo_weight * pseudo])

    @cached_property
    def size(self) -> Floats:
        return self.total(np.ones(len(self)), np.ones(8))

    @cached_property
    def pseudo_weight(self) -> Floats:
        """An extra patient has the average patient's rows, each as heavy as the rows that carry the variance.

        Where patients with the same outcome are heavier than that, so is the extra one.
        """
        known = self._censoring.weights() if self.follow_up else 1.0
        weight = self.weight * known / self.outcome_weight
        squares = self.count * weight**2
        heavy = squares @ weight / squares.sum() if squares.any() else self.weight.max()
        alike = [self._typical(known * rows) for rows in (1 - self.outcome, self.outcome)]
        return self._by_outcome(np.maximum(heavy * self.count.sum() / self.patients, np.repeat(alike, 4)))

    def pseudo_weight_among(self, share: Floats | Mask) -> Floats:
        """Of an extra patient who is like the patients in a group."""
        return self._by_outcome(self._typical(share))

    def _typical(self, share: Floats | Mask) -> float:
        """The total weight of the patient to whom an average unit of the group's weight belongs."""
        if self.patient is None and self.follow_up is None and self._evenly_weighted:
            return 0.0  # no patient is heavier than another
        totals = self.by_patient(share / self.outcome_weight)
        whole = self.patient_count @ totals
        return float(self.patient_count @ totals**2 / whole) if whole else 0.0

    @cached_property
    def _evenly_weighted(self) -> bool:
        return not np.ptp(self.weight)

    @cached_property
    def outcome_weight(self) -> Floats | float:
        others, events = self.outcome_weights
        return 1.0 if others == events == 1 else np.where(self.outcome == 1, events, others)

    def _by_outcome(self, weight: Floats | float) -> Floats:
        return np.asarray(weight * np.repeat(self.outcome_weights, 4), dtype=float)

    def ratio(self, numerator: Floats, denominator: Floats, if_empty: str, *splits: Split) -> Estimate:
        """The ratio of two totals. `if_empty` is the reason why there is none when the denominator is 0.

        `splits` are the groups that the totals were taken in.
        """
        heaviest = np.max([each.pseudo_weight for each in (self, *splits)], axis=0)
        ratio = Ratio(numerator, denominator, self.patient_count, heaviest / self.pseudo_weight)
        if not ratio.base > 1e-13 * self._whole_mass:
            raise Undefined(if_empty)
        return Estimate(ratio.value, DIRICHLET, ratio.limits)

    def average(self, total: Floats, *splits: Split) -> Estimate:
        return self.ratio(total, self.size, "there are no rows", *splits)

    # Censoring

    @cached_property
    def _censoring(self) -> Censoring:
        assert self.follow_up is not None
        return Censoring(self.follow_up, self.mass)

    def censoring_among(self, share: Floats | Mask, stranded: int | None) -> Censoring | None:
        """Of a group. If no one in it outlasts its last censored rows, `stranded` is the ending to give them."""
        if self.follow_up is None:
            return None
        mass = self.mass * share
        return Censoring(self.follow_up if stranded is None else self.follow_up.finished(mass, stranded), mass)

    @property
    def censoring_weights(self) -> Floats | float:
        """1 / G for a row whose outcome is known, and 0 for a censored one."""
        if self.follow_up is None:
            return 1.0
        if not self._censoring.outlasted:
            raise Undefined(TOO_SHORT)
        return self._censoring.weights()

    @cached_property
    def censoring_weighted(self) -> "Sample":
        """The rows whose outcome is known, weighted to stand for the censored ones too."""
        if self.follow_up is None:
            return self
        inverse = np.asarray(self.censoring_weights)
        return replace(self, weight=self.weight * inverse, follow_up=None).select(inverse > 0)


def renumber(codes: Indices) -> Indices | None:
    """Codes from 0 in order of first appearance, so that no sum depends on the labels. None if no code repeats."""
    if not len(codes):
        return None
    if codes.max() > 8 * len(codes):
        codes = np.unique(codes, return_inverse=True)[1]
    seen = np.zeros(codes.max() + 1, dtype=bool)
    seen[codes] = True
    if np.count_nonzero(seen) == len(codes):
        return None
    first = np.full(len(seen), len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    opens = first[codes] == np.arange(len(codes))
    numbers: Indices = (np.cumsum(opens) - 1)[first[codes]]
    return numbers
