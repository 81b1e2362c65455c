"""A sample with its design. Metrics see it through patient totals, so that none has to know the design."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from propcache import cached_property

from foreseal.stats.dirichlet import Ratio
from foreseal.stats.estimate import Estimate, Floats, Indices, Mask, Undefined
from foreseal.stats.survival import TOO_SHORT, Censoring, FollowUp

# The eight pseudo-patients that an interval may add: each outcome, with each action of model and comparator.
PSEUDO_EVENT, PSEUDO_ACTS, PSEUDO_COMPARATOR_ACTS = np.indices((2, 2, 2), dtype=float).reshape(3, 8)


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in rising order of prediction."""

    prediction: Floats
    outcome: Floats
    """A value, or 1 for the event. Under censoring it is 1 for an event seen by the horizon, or else a stand-in."""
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
    """Present where censored outcomes are left to the textbook estimators."""
    censoring_weight: Floats | None = None
    """Present where outcomes are stand-ins, which may lie outside 0 to 1: 1 / G, or 0 for a censored row."""
    last_seen: Indices | None = None
    """With stand-ins, the order in which rows' follow-up ended. It is odd for a censored row."""
    comparator: Floats | None = None
    benefit: Floats | None = None
    harm: Floats | None = None
    arm: Mask | None = None
    assigned_clusters: bool = False
    """Whether `patient` numbers the clusters that a trial assigned."""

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
    def ones(self) -> Mask:
        return np.ones(len(self), dtype=bool)

    @cached_property
    def mass(self) -> Floats:
        return self.weight * self.count

    @cached_property
    def _whole_mass(self) -> np.float64:
        return np.float64(self.mass.sum())

    def mean(self, values: Floats | Mask) -> float:
        return float(self.mass @ values / self._whole_mass)

    @property
    def plain(self) -> bool:
        """Whether the rows are independent, evenly weighted and uncensored, as textbook formulas assume."""
        return self.patient is None and not (self.censored or self.case_control) and self.evenly_weighted

    @property
    def case_control(self) -> bool:
        return self.stratified or self.outcome_weights != (1, 1)

    @cached_property
    def evenly_weighted(self) -> bool:
        return not np.ptp(self.weight)

    # Patients

    def by_patient(self, values: Floats | Mask, share: Floats | Mask | None = None) -> Floats:
        """Each patient's weighted sum of the values. A row counts for its `share`, if that is given."""
        if self.patient is None:
            return self.weight * (values if share is None else share * values)
        # A model acts on the last rows, which are often few.
        rows = slice(0 if share is None or share[0] else int(share.astype(bool, copy=False).argmax()), None)
        weighted = self.weight[rows] * (values if share is None else share[rows] * values[rows])
        return np.bincount(self.patient[rows], weighted, len(self.patient_count)).astype(float, copy=False)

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
        return self.effective_patients(self.ones)

    @cached_property
    def effective_rarer(self) -> float:
        """The effective number of patients with the rarer outcome."""
        return min(map(self.effective_patients, self.seen))

    # Totals and their ratios

    def total(self, values: Floats | Mask, pseudo: Floats, share: Floats | Mask | None = None) -> Floats:
        """Each patient's total, then that of each pseudo-patient, whose value for each row is `pseudo`."""
        if self.stratified:
            # Only variation within events and within non-events is random, so remove that between them.
            events, values, share = self.outcome, values if share is None else share * values, None
            means = [self.mean(values * rows) / self.mean(rows) for rows in (1 - events, events)]
            gap, prevalence = means[1] - means[0], self.mean(events)
            values, pseudo = values - gap * (events - prevalence), pseudo - gap * (PSEUDO_EVENT - prevalence)
        return np.concatenate([self.by_patient(values, share), self.pseudo_weight * pseudo])

    @cached_property
    def size(self) -> Floats:
        return self.total(self.ones, np.ones(8))

    def ratio(
        self, numerator: Floats, denominator: Floats, if_empty: str, pseudo_weight: Floats | None = None
    ) -> Estimate:
        """The ratio of two totals. `if_empty` is the reason why there is none when the denominator is 0.

        `pseudo_weight` replaces the sample's own, for a metric that only some of the rows bear on.
        """
        factor = 1.0 if pseudo_weight is None else pseudo_weight / self.pseudo_weight
        ratio = Ratio(numerator, denominator, self.patient_count, factor)
        if not ratio.base > 1e-13 * self._whole_mass:
            raise Undefined(if_empty)
        return ratio.estimate()

    def average(self, total: Floats, pseudo_weight: Floats | None = None) -> Estimate:
        return self.ratio(total, self.size, "there are no rows", pseudo_weight)

    # The weights of the pseudo-patients. These rules are our own, and were chosen by simulation.

    @cached_property
    def pseudo_weight(self) -> Floats:
        """A pseudo-patient has the average patient's number of rows, each with a large weight.

        Where patients with the same outcome weigh more than that, so does the pseudo-patient.
        """
        rows = self.count.sum() / self.patients
        return np.maximum(self.for_each_outcome(self.large_weight * rows), self.pseudo_weight_by_outcome)

    @cached_property
    def pseudo_weight_by_outcome(self) -> Floats:
        """That of a typical patient's rows with the same outcome, or of one row with a large weight if that is more."""
        return self.for_each_outcome(np.maximum(self.large_weight, np.repeat(self.typical_by_outcome, 4)))

    @cached_property
    def typical_by_outcome(self) -> list[float]:
        """A typical patient's weight in non-events, and in events."""
        return [self.typical_weight(rows) for rows in self.seen]

    @cached_property
    def large_weight(self) -> float:
        """sum(v^3) / sum(v^2) over the rows' weights v: the typical weight of the rows that carry the variance."""
        if self.plain:
            return float(self.weight[0])
        weight = self.weight * self.known / self.outcome_weight
        squares = self.count * weight**2
        return float(squares @ weight / squares.sum() if squares.any() else self.weight.max())

    def typical_weight(self, share: Floats | Mask) -> float:
        """sum(W^2) / sum(W), where W is a patient's total weight in some of the rows. 0 if all patients weigh alike."""
        if self.patient is None and not self.censored and self.evenly_weighted:
            return 0.0
        return self.typical_of(self.by_patient(share / self.outcome_weight if self.case_control else share))

    def typical_of(self, totals: Floats) -> float:
        """The same, from each patient's W."""
        whole = self.patient_count @ totals
        return float(self.patient_count @ totals**2 / whole) if whole else 0.0

    @cached_property
    def outcome_weight(self) -> Floats | float:
        others, events = self.outcome_weights
        return 1.0 if others == events == 1 else np.where(self.outcome == 1, events, others)

    @cached_property
    def parts_of_rows(self) -> list[Floats | Mask]:
        """What each row adds to its patient's rows, to their events and, if that differs, to their known outcomes.

        The last two are as they were drawn, before any weighting to a prevalence.
        """
        non_events, events = self.seen
        known = [(non_events + events) / self.outcome_weight] if self.censored or self.case_control else []
        return [self.ones, events / self.outcome_weight, *known]

    def for_each_outcome(self, weight: Floats | float) -> Floats:
        """The eight pseudo-patients' weights, with the factors that bring a case-control sample to its prevalence."""
        return np.asarray(weight * np.repeat(self.outcome_weights, 4), dtype=float)

    # Censoring

    @property
    def censored(self) -> bool:
        return self.follow_up is not None or self.censoring_weight is not None

    @cached_property
    def _censoring(self) -> Censoring:
        assert self.follow_up is not None
        return Censoring(self.follow_up, self.mass)

    @cached_property
    def known(self) -> Floats | float:
        """For how many rows each one's outcome stands: 1 / G where it is known, and 0 where it is censored."""
        if self.censoring_weight is not None:
            return self.censoring_weight
        return self._censoring.weights() if self.follow_up else 1.0

    @cached_property
    def seen(self) -> tuple[Floats, Floats]:
        """`known` in the rows that were seen to have no event, and in those that were seen to have it."""
        if not self.censored:
            return 1 - self.outcome, self.outcome
        event = self.outcome > 0.5  # a stand-in is at least 1 for an event that was seen, and at most 0 for none
        return self.known * ~event * 1.0, self.known * event * 1.0

    def require_follow_up(self, share: Floats | Mask | None = None) -> None:
        """A stand-in is no evidence where follow-up ends before the horizon, in all the rows or in some."""
        if self.last_seen is not None:
            last = self.last_seen if share is None else self.last_seen * (share > 0)
            if last.max() % 2:
                raise Undefined(TOO_SHORT)

    @cached_property
    def censoring_weighted(self) -> "Sample":
        """A sample that needs no more care for censoring. The textbook's has the known rows, weighted by 1 / G."""
        if self.follow_up is None:
            self.require_follow_up()
            return self
        if not self._censoring.outlasted:
            raise Undefined(TOO_SHORT)
        return replace(self, weight=self.weight * self.known, follow_up=None).select(np.asarray(self.known) > 0)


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
