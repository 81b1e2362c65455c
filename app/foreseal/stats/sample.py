"""A sample with its design. Metrics see it through patient totals, so that none has to know the design."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from foreseal.stats.dirichlet import Ratio
from foreseal.stats.estimate import Estimate, Floats, Indices, Mask, Undefined
from foreseal.stats.survival import TOO_SHORT, Censoring, FollowUp

# The eight patients who could be added to a sample: each outcome, with each action of model and comparator.
COULD_BE_EVENT, COULD_ACT, COULD_COMPARE = np.indices((2, 2, 2), dtype=float).reshape(3, 8)

DIRICHLET = "Dirichlet weights with one extra patient"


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

    def total(self, values: Floats | Mask, could_be: Floats) -> Floats:
        """Each patient's total, then that of each patient who could be added. Sums of totals are totals of sums."""
        if self.stratified:
            # Only variation within events and within non-events is random, so remove that between them.
            events = self.outcome
            means = [self.mean(values * rows) / self.mean(rows) for rows in (1 - events, events)]
            gap, prevalence = means[1] - means[0], self.mean(events)
            values, could_be = values - gap * (events - prevalence), could_be - gap * (COULD_BE_EVENT - prevalence)
        return np.concatenate([self.by_patient(values), self._extra_weight * could_be])

    @cached_property
    def size(self) -> Floats:
        return self.total(np.ones(len(self)), np.ones(8))

    @cached_property
    def _extra_weight(self) -> Floats:
        """An extra patient has the average patient's rows, each as heavy as the rows that carry the variance."""
        weight = self.weight * self._censoring.weights() if self.follow_up else self.weight
        if self.outcome_weights != (1, 1):
            weight = weight / np.where(self.outcome == 1, self.outcome_weights[1], self.outcome_weights[0])
        squares = self.count * weight**2
        heavy = squares @ weight / squares.sum() if squares.any() else self.weight.max()
        return np.repeat(np.array(self.outcome_weights, dtype=float) * heavy * self.count.sum() / self.patients, 4)

    def ratio(self, numerator: Floats, denominator: Floats, if_empty: str) -> Estimate:
        """The ratio of two totals. `if_empty` is the reason why there is none when the denominator is 0."""
        ratio = Ratio(numerator, denominator, self.patient_count)
        if not ratio.base > 1e-13 * self._whole_mass:
            raise Undefined(if_empty)
        return Estimate(ratio.value, DIRICHLET, ratio.limits)

    def average(self, total: Floats) -> Estimate:
        return self.ratio(total, self.size, "there are no rows")

    # Censoring

    @cached_property
    def _censoring(self) -> Censoring:
        assert self.follow_up is not None
        return Censoring(self.follow_up, self.mass)

    def outcome_among(self, share: Floats | Mask) -> Floats:
        """Outcomes whose mean, over each row's `share` in a group, is the group's risk. Pseudo-values if censored."""
        if self.follow_up is None:
            return self.outcome
        return Censoring(self.follow_up, self.mass * share).pseudo_values()

    @cached_property
    def completed(self) -> "Sample":
        """The rows whose outcome is known, weighted to stand for the censored ones too."""
        if self.follow_up is None:
            return self
        if not self._censoring.outlasted:
            raise Undefined(TOO_SHORT)
        inverse = self._censoring.weights()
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
