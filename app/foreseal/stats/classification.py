"""How the model's actions agree with outcomes, and with the comparator's actions."""

from dataclasses import replace

import numpy as np

from foreseal.stats.decisions import Group
from foreseal.stats.estimate import Estimate, Floats, Mask
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.sample import Sample


def proportion(group: Group, part: Floats, whole: Floats, if_empty: str = "there are no rows") -> Estimate:
    """`part` and `whole` are totals within the group or its rest."""
    sample = group.sample
    estimate = sample.ratio(part, whole, if_empty, group.pseudo_weight)
    return replace(estimate, method="Clopper-Pearson") if sample.plain else estimate


def risk(sample: Sample) -> Estimate:
    """The share of a sample with the event."""
    if sample.plain:  # two rows with counts give the same, much faster
        events = float(sample.count @ sample.outcome)
        sample = Sample(np.zeros(2), np.array([0.0, 1.0]), np.ones(2), np.array([sample.count.sum() - events, events]))
    everyone = Group.everyone(sample)
    return proportion(everyone, everyone.events, sample.size)


def prevalence(data: MetricInput) -> Estimate:
    """E[y]"""
    decisions = data.decisions
    estimate = proportion(decisions.everyone, decisions.everyone.events, decisions.sample.size)
    return replace(estimate, method="stated in the plan") if decisions.sample.stratified else estimate


def within_outcome(group: Group) -> Group:
    """A share of the events, or of the non-events, is the same whether or not the design fixed their numbers."""
    return replace(group, sample=replace(group.sample, stratified=False)) if group.sample.stratified else group


def sensitivity(data: MetricInput) -> Estimate:
    """E[a y] / E[y]"""
    acted = within_outcome(data.decisions.model)
    return proportion(acted, acted.events, acted.events + acted.rest.events, "there are no events")


def specificity(data: MetricInput) -> Estimate:
    """E[(1 - a) (1 - y)] / E[1 - y]"""
    acted = within_outcome(data.decisions.model)
    spared = acted.rest.non_events
    return proportion(acted, spared, spared + acted.non_events, "there are no non-events")


def youden_index(data: MetricInput) -> Estimate:
    """Sensitivity + specificity - 1, with the interval of its linear approximation in the patients' totals."""
    acted = within_outcome(data.decisions.model)
    sample, spared = acted.sample, acted.rest
    index, linear = -1.0, -sample.size
    for share, right, wrong in (
        (sensitivity(data).value, acted.events, spared.events),
        (specificity(data).value, spared.non_events, acted.non_events),
    ):
        of_all = sample.average(right + wrong).value
        index += share
        linear = linear + share * sample.size + (right - share * (right + wrong)) / of_all
    return replace(sample.average(linear, acted.pseudo_weight), value=index)


def ppv(data: MetricInput) -> Estimate:
    """E[a y] / E[a]"""
    acted = data.decisions.model
    return proportion(acted, acted.events, acted.size, "the model acts on no one")


def npv(data: MetricInput) -> Estimate:
    """E[(1 - a) (1 - y)] / E[1 - a]"""
    spared = data.decisions.model.rest
    return proportion(spared, spared.non_events, spared.size, "the model acts on everyone")


def accuracy(data: MetricInput) -> Estimate:
    """E[a y + (1 - a) (1 - y)]"""
    acted = data.decisions.model
    return proportion(acted, acted.events + acted.rest.non_events, acted.sample.size)


def as_seen(sample: Sample) -> Sample:
    """For what is known of every row, censored or not."""
    if not sample.censored:
        return sample
    events = (sample.seen[1] > 0).astype(float)
    return replace(sample, outcome=events, follow_up=None, censoring_weight=None, last_seen=None)


def _share_of_rows(sample: Sample, rows: Floats | Mask, pseudo: Floats) -> Estimate:
    seen = Group(as_seen(sample), rows, pseudo)
    return proportion(seen, seen.size, seen.sample.size)


def action_rate(data: MetricInput) -> Estimate:
    """E[a]"""
    acted = data.decisions.model
    return _share_of_rows(acted.sample, acted.share, acted.pseudo)


def decisions_changed(data: MetricInput) -> Estimate:
    """The share of rows where a differs from the comparator's action."""
    model, comparator = data.decisions.model, data.decisions.comparator
    return _share_of_rows(model.sample, model.share != comparator.share, np.abs(model.pseudo - comparator.pseudo))
