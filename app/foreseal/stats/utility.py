"""What acting on the model is worth: net benefit, cost and utility."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foreseal.stats.decisions import Decisions, Group
from foreseal.stats.estimate import Estimate, Floats, Limits
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.sample import PSEUDO_ACTS


def net_benefit(data: MetricInput) -> Estimate:
    """E[a (y - w (1 - y))] - cost / B"""
    return net_benefit_of_model(data.decisions)


def net_benefit_all(data: MetricInput) -> Estimate:
    """E[y - w (1 - y)]"""
    return net_benefit_of(data.decisions, data.decisions.everyone)


def net_benefit_comparator(data: MetricInput) -> Estimate:
    """E[c (y - w (1 - y))]"""
    return net_benefit_of(data.decisions, data.decisions.comparator)


def delta_net_benefit(data: MetricInput) -> Estimate:
    """E[(a - c) (y - w (1 - y))] - cost / B"""
    return advantage(data.decisions, data.decisions.comparator)


def net_benefit_of_model(decisions: Decisions) -> Estimate:
    return decisions.sample.average(decisions.model_net_benefit, decisions.model.pseudo_weight)


def net_benefit_of(decisions: Decisions, rival: Group) -> Estimate:
    """The net benefit of acting on a group, at no cost."""
    return decisions.sample.average(decisions.net_benefit(rival), rival.pseudo_weight)


def advantage(decisions: Decisions, rival: Group) -> Estimate:
    """The model's net benefit less that of acting on the rival's group, paired by patient."""
    return _difference(decisions, rival, decisions.net_benefit, decisions.cost / decisions.policy.benefit)


def _difference(decisions: Decisions, rival: Group, worth: Callable[[Group], Floats], cost: Floats | float) -> Estimate:
    """What acting as the model does is worth, less its cost, over acting on the rival's group."""
    model = decisions.model
    return decisions.sample.average(worth(model) - worth(rival) - cost, model.pseudo_weight_against(rival))


def delta_net_benefit_best(data: MetricInput) -> Estimate:
    """The least of the model's advantages over the comparator, treating all and treating none."""
    decisions = data.decisions
    rivals = dict.fromkeys([decisions.comparator, decisions.everyone, decisions.everyone.rest])
    advantages = [advantage(decisions, rival) for rival in rivals]
    least = min(advantages, key=lambda each: each.value)

    def limits(confidence: float) -> Limits:
        # The model must beat every rival, which needs no correction. Any one rival may beat it, which does.
        shared = 1 - (1 - confidence) / len(advantages)
        each = [found.limits for found in advantages if found.limits]
        return min(of(confidence)[0] for of in each), min(of(shared)[1] for of in each)

    return replace(least, limits=limits)


def standardized_net_benefit(data: MetricInput) -> Estimate:
    """Net benefit / E[y]"""
    decisions = data.decisions
    return decisions.sample.ratio(
        decisions.model_net_benefit, decisions.everyone.events, "there are no events", decisions.model.pseudo_weight
    )


def interventions_avoided(data: MetricInput) -> Estimate:
    """(Net benefit - that of treating all) / w"""
    decisions = data.decisions
    return advantage(decisions, decisions.everyone).map(lambda gain: gain / decisions.odds)


def net_benefit_at_capacity(data: MetricInput) -> Estimate:
    """The net benefit of acting on only the highest predictions that fit the capacity."""
    decisions = data.unmerged
    sample, capacity = decisions.sample, decisions.policy.capacity
    if sample.mean(decisions.model.share) <= capacity:
        return net_benefit_of_model(decisions)
    above, through = _rank_shares(sample.prediction, sample.mass)
    kept = Group(sample, np.clip((capacity - above) / (through - above), 0, 1), PSEUDO_ACTS)
    # The cut is estimated too. A kept row displaces one at the cut, so it is worth only its excess over that one.
    near = (through > 0.75 * capacity) & (above < 1.25 * capacity)
    risk = sample.mean(near * replace(kept, share=np.maximum(kept.share, near)).outcome) / sample.mean(near)
    displaced = (risk - decisions.odds * (1 - risk)) * (kept.size - capacity * sample.size)
    return sample.average(
        decisions.net_benefit(kept) - displaced - decisions.cost / decisions.policy.benefit, kept.pseudo_weight
    )


def _rank_shares(prediction: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """The share of the sample with a higher prediction than each row, and with one at least as high."""
    from_top = np.append(np.cumsum(mass[::-1])[::-1], 0) / mass.sum()
    higher, as_high = np.searchsorted(prediction, prediction, "right"), np.searchsorted(prediction, prediction, "left")
    return from_top[higher], from_top[as_high]


def expected_utility(data: MetricInput) -> Estimate:
    """E[a (y B - (1 - y) H)] - cost"""
    decisions = data.decisions
    return decisions.sample.average(decisions.utility(decisions.model) - decisions.cost, decisions.model.pseudo_weight)


def delta_expected_utility(data: MetricInput) -> Estimate:
    """E[(a - c) (y B - (1 - y) H)] - cost"""
    decisions = data.decisions
    return _difference(decisions, decisions.comparator, decisions.utility, decisions.cost)


def delta_expected_utility_all(data: MetricInput) -> Estimate:
    """E[(a - 1) (y B - (1 - y) H)] - cost"""
    decisions = data.decisions
    return _difference(decisions, decisions.everyone, decisions.utility, decisions.cost)


def break_even_cost(data: MetricInput) -> Estimate:
    """E[(a - c) (y B - (1 - y) H)]"""
    decisions = data.decisions
    return _difference(decisions, decisions.comparator, decisions.utility, 0.0)


def _cost_of_errors(decisions: Decisions, acted: Group) -> Floats:
    """B FN + H FP"""
    return acted.rest.utility(decisions.benefit, 0.0) - acted.utility(0.0, decisions.harm)


def expected_cost(data: MetricInput) -> Estimate:
    """E[(1 - a) y B + a (1 - y) H] + cost"""
    decisions = data.decisions
    return decisions.sample.average(
        _cost_of_errors(decisions, decisions.model) + decisions.cost, decisions.model.pseudo_weight
    )


def expected_cost_all(data: MetricInput) -> Estimate:
    """E[(1 - y) H]"""
    decisions = data.decisions
    return decisions.sample.average(_cost_of_errors(decisions, decisions.everyone))


def expected_cost_none(data: MetricInput) -> Estimate:
    """E[y B]"""
    decisions = data.decisions
    return decisions.sample.average(_cost_of_errors(decisions, decisions.everyone.rest))
