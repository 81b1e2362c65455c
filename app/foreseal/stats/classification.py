"""How the model's actions agree with outcomes, and with the comparator's actions."""

from dataclasses import replace

import numpy as np

from foreseal.stats.choice import Choice, Group
from foreseal.stats.estimate import Estimate, Floats, Mask
from foreseal.stats.evidence import Evidence
from foreseal.stats.sample import Sample


def proportion(group: Group, part: Floats, whole: Floats, if_empty: str = "there are no rows") -> Estimate:
    """`part` and `whole` are totals within the group or its rest."""
    sample = group.sample
    estimate = sample.ratio(part, whole, if_empty, group)
    plain = sample.patient is None and sample.follow_up is None and not sample.stratified and not np.ptp(sample.weight)
    return replace(estimate, method="Clopper-Pearson") if plain else estimate


def risk(sample: Sample) -> Estimate:
    everyone = Group.everyone(sample)
    return proportion(everyone, everyone.events, sample.size)


def prevalence(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    estimate = proportion(choice.everyone, choice.everyone.events, choice.sample.size)
    return replace(estimate, method="stated in the plan") if choice.sample.stratified else estimate


def _acted_within_outcome(choice: Choice) -> Group:
    """A share of the events, or of the non-events, is the same whether or not the design fixed their numbers."""
    if not choice.sample.stratified:
        return choice.model
    return replace(choice.model, sample=replace(choice.sample, stratified=False))


def sensitivity(evidence: Evidence) -> Estimate:
    acted = _acted_within_outcome(evidence.choice)
    return proportion(acted, acted.events, acted.events + acted.rest.events, "there are no events")


def specificity(evidence: Evidence) -> Estimate:
    acted = _acted_within_outcome(evidence.choice)
    spared = acted.rest.non_events
    return proportion(acted, spared, spared + acted.non_events, "there are no non-events")


def ppv(evidence: Evidence) -> Estimate:
    acted = evidence.choice.model
    return proportion(acted, acted.events, acted.size, "the model acts on no one")


def npv(evidence: Evidence) -> Estimate:
    spared = evidence.choice.model.rest
    return proportion(spared, spared.non_events, spared.size, "the model acts on everyone")


def accuracy(evidence: Evidence) -> Estimate:
    acted = evidence.choice.model
    return proportion(acted, acted.events + acted.rest.non_events, acted.sample.size)


def _share_of_rows(sample: Sample, rows: Floats | Mask, could_be: Floats) -> Estimate:
    """For what is known of every row, censored or not."""
    seen = Group(replace(sample, follow_up=None) if sample.follow_up else sample, rows, could_be)
    return proportion(seen, seen.size, seen.sample.size)


def action_rate(evidence: Evidence) -> Estimate:
    acted = evidence.choice.model
    return _share_of_rows(acted.sample, acted.share, acted.could_be)


def decisions_changed(evidence: Evidence) -> Estimate:
    model, comparator = evidence.choice.model, evidence.choice.comparator
    return _share_of_rows(model.sample, model.share != comparator.share, np.abs(model.could_be - comparator.could_be))
