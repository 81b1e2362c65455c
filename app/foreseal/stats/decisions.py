"""Whom the model and its comparator act on at a threshold, and the patient totals of those groups."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from propcache import cached_property

from foreseal.stats.estimate import Floats, Mask
from foreseal.stats.sample import PSEUDO_ACTS, PSEUDO_COMPARATOR_ACTS, PSEUDO_EVENT, Sample
from foreseal.stats.survival import Censoring

Utility = float | Floats
"""A benefit or a harm: one for everyone, or one for each row."""


@dataclass(frozen=True)
class Policy:
    """The plan's rules for acting, apart from the threshold."""

    cutoff: float | None = None
    """The model acts at or above this prediction. Without it, at or above the threshold."""
    comparator_cutoff: float | None = None
    comparator_treats_all: bool = False
    """Where the sample has no comparator column, the comparator treats all or none."""
    benefit: float = 1.0
    cost: float = 0.0
    capacity: float = 1.0
    combine: Literal["or", "and"] | None = None
    """Whether the model's action is joined with the comparator's."""


@dataclass(frozen=True, eq=False)
class Group:
    """Some of a sample's rows. The textbook estimators take its risk from its own rows alone."""

    sample: Sample
    share: Floats | Mask
    """How much of each row is in the group."""
    pseudo: Floats
    """This group's indicator for each of the eight pseudo-patients."""

    @classmethod
    def everyone(cls, sample: Sample) -> "Group":
        return cls(sample, sample.ones, np.ones(8))

    @cached_property
    def rest(self) -> "Group":
        return Group(self.sample, np.subtract(1, self.share, dtype=float), 1 - self.pseudo)

    @cached_property
    def _censoring(self) -> Censoring | None:
        follow_up = self.sample.follow_up
        return Censoring(follow_up, self.sample.mass * self.share) if follow_up else None

    @property
    def outcome(self) -> Floats:
        """Outcomes whose mean, over each row's `share`, is the group's risk. The textbook's are pseudo-values."""
        self.sample.require_follow_up(self.share)
        return self._censoring.pseudo_values() if self._censoring else self.sample.outcome

    @property
    def _known(self) -> Floats | Mask:
        """`share`, with the censored rows' part moved to those of the group who were followed for longer."""
        if not self.sample.censored:
            return self.share
        return np.asarray(self.share * (self._censoring.weights() if self._censoring else self.sample.known))

    @cached_property
    def pseudo_weight(self) -> Floats:
        """The sample's own, or that of a typical patient on the same side of the group if that is more."""
        sample = self.sample
        if sample.patient is None or sample.censored or sample.case_control:
            inside, outside = (sample.typical_weight(group._known) for group in (self, self.rest))
        else:  # the totals that the metric needs anyway are these weights
            inside, outside = (sample.typical_of(totals[:-8]) for totals in (self.size, sample.size - self.size))
        return np.maximum(sample.pseudo_weight, sample.for_each_outcome(np.where(self.pseudo == 1, inside, outside)))

    def pseudo_weight_against(self, other: "Group") -> Floats:
        """For a difference between acting on this group and on another, to which only the changed rows add.

        A patient with several rows seldom has them all changed, so the pseudo-patient has the greatest of: one row
        with a large weight; a typical patient's changed events; a typical patient's events, times the share of a
        changed patient's rows that change; and a typical patient's changed rows, D. The last stands for an unseen
        patient whose changed rows are all events. That patient matters less the more the changed events E that were
        seen vary already, so D is scaled by D / sqrt(D^2 + sum(E^2)).
        """
        sample = self.sample
        if sample.patient is None or np.array_equal(self.share, other.share):
            return np.maximum(self.pseudo_weight, other.pseudo_weight)
        # The changed rows are the other's, plus those of this group alone, less those of both.
        rows, events, *known = (
            np.abs(theirs + sample.by_patient(signed, self.share)) for theirs, signed in other._parts
        )
        share_changed = rows @ (rows / sample.size[: len(rows)]) / rows.sum()
        changed = sample.typical_of(known[0] if known else rows)
        candidates = (
            sample.large_weight,
            sample.typical_of(events),
            sample.typical_by_outcome[1] * float(share_changed),
            changed and changed**2 / float(np.sqrt(changed**2 + events @ events)),
        )
        return sample.for_each_outcome(max(candidates))

    @cached_property
    def _parts(self) -> list[tuple[Floats, Floats]]:
        """For each of the sample's parts of rows: its totals in this group, and itself with this group's negated."""
        sample, signs = self.sample, np.where(self.share, -1.0, 1.0)
        return [(sample.by_patient(part, self.share), np.multiply(part, signs)) for part in sample.parts_of_rows]

    @cached_property
    def size(self) -> Floats:
        return self.sample.total(self.sample.ones, self.pseudo, self.share)

    @cached_property
    def events(self) -> Floats:
        return self.sample.total(self.outcome, self.pseudo * PSEUDO_EVENT, self.share)

    @cached_property
    def non_events(self) -> Floats:
        return self.size - self.events

    def utility(self, benefit: Utility, harm: Utility) -> Floats:
        """Of acting on the group: the total of y B - (1 - y) H."""
        if isinstance(benefit, float) and isinstance(harm, float):
            return benefit * self.events - harm * self.non_events
        y = self.outcome
        at_most = PSEUDO_EVENT * np.max(benefit) - (1 - PSEUDO_EVENT) * np.max(harm)
        return self.sample.total(self.share * (y * benefit - (1 - y) * harm), self.pseudo * at_most)


@dataclass(frozen=True, eq=False)
class Decisions:
    """A policy applied to a sample. Without a threshold, each row has its own, from its benefit and harm."""

    sample: Sample
    policy: Policy
    threshold: float | None
    everyone: Group
    model: Group
    comparator: Group

    @classmethod
    def of(cls, sample: Sample, policy: Policy, threshold: float | None) -> "Decisions":
        everyone = Group.everyone(sample)
        model = Group(sample, sample.prediction >= _cut(sample, policy.cutoff, threshold), PSEUDO_ACTS)
        if sample.comparator is None:
            comparator = everyone if policy.comparator_treats_all else everyone.rest
        else:
            acts = sample.comparator >= _cut(sample, policy.comparator_cutoff, threshold)
            comparator = Group(sample, acts, PSEUDO_COMPARATOR_ACTS)
        if policy.combine:
            join = np.maximum if policy.combine == "or" else np.minimum
            model = Group(sample, join(model.share, comparator.share), join(model.pseudo, comparator.pseudo))
        return cls(sample, policy, threshold, everyone, model, comparator)

    def at(self, threshold: float | None) -> "Decisions":
        """At another threshold, keeping the groups that do not move with it, whose totals are costly."""
        moved = Decisions.of(self.sample, self.policy, threshold)
        follows = self.sample.comparator is not None and self.policy.comparator_cutoff is None
        model = moved.model if self.policy.cutoff is None or (follows and self.policy.combine) else self.model
        return replace(self, threshold=threshold, model=model, comparator=(moved if follows else self).comparator)

    @property
    def benefit(self) -> Utility:
        return self.policy.benefit if self.sample.benefit is None else self.sample.benefit

    @property
    def harm(self) -> Utility:
        return self.policy.benefit * self.odds if self.sample.harm is None else self.sample.harm

    @property
    def odds(self) -> float:
        """w = t / (1 - t)"""
        assert self.threshold is not None
        return self.threshold / (1 - self.threshold)

    @property
    def cost(self) -> Floats | float:
        return self.policy.cost * self.sample.size if self.policy.cost else 0.0

    def utility(self, group: Group) -> Floats:
        return group.utility(self.benefit, self.harm)

    def net_benefit(self, group: Group) -> Floats:
        """TP - w FP, before any cost."""
        return group.utility(1.0, self.odds)

    @cached_property
    def model_net_benefit(self) -> Floats:
        return self.net_benefit(self.model) - self.cost / self.policy.benefit


def _cut(sample: Sample, cutoff: float | None, threshold: float | None) -> float | Floats:
    """The value from which a rule acts."""
    if cutoff is not None:
        return cutoff
    if threshold is not None:
        return threshold
    assert sample.benefit is not None and sample.harm is not None
    # A risk typed as H / (B + H) is on its threshold, though the division may round a few units above it.
    return sample.harm / (sample.benefit + sample.harm) * (1 - 4 * float(np.finfo(float).eps))
