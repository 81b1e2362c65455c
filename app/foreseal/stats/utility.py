"""What acting on the model is worth: net benefit, cost and utility."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foreseal.stats.choice import Choice, Group
from foreseal.stats.estimate import Estimate, Floats, Limits
from foreseal.stats.evidence import Evidence
from foreseal.stats.sample import COULD_ACT
from foreseal.stats.survival import EVENT, NO_EVENT


def net_benefit(evidence: Evidence) -> Estimate:
    return net_benefit_of_model(evidence.choice)


def net_benefit_all(evidence: Evidence) -> Estimate:
    return net_benefit_of(evidence.choice, evidence.choice.everyone)


def net_benefit_comparator(evidence: Evidence) -> Estimate:
    return net_benefit_of(evidence.choice, evidence.choice.comparator)


def delta_net_benefit(evidence: Evidence) -> Estimate:
    return advantage(evidence.choice, evidence.choice.comparator)


def net_benefit_of_model(choice: Choice) -> Estimate:
    return choice.sample.average(choice.model_net_benefit, choice.model)


def net_benefit_of(choice: Choice, rival: Group) -> Estimate:
    return choice.sample.average(choice.net_benefit(rival), rival)


def advantage(choice: Choice, rival: Group) -> Estimate:
    return _difference(choice, rival, choice.net_benefit, choice.cost / choice.policy.benefit)


def _difference(choice: Choice, rival: Group, worth: Callable[[Group], Floats], cost: Floats | float) -> Estimate:
    """What acting as the model does is worth, less its cost, over acting on the rival's group.

    Under censoring the two groups' risks are biased apart if follow-up depends on the prediction. Only the rows where
    the two act differently make the difference, so the interval also takes in that of their own risks.
    """

    def between(ours: Group, theirs: Group) -> Estimate:
        return choice.sample.average(worth(ours) - worth(theirs) - cost, ours, theirs)

    usual = between(choice.model, rival)
    if choice.sample.follow_up is None:
        return usual
    worst, best = (
        between(choice.model.without(rival, ours), rival.without(choice.model, theirs))
        for ours, theirs in [(NO_EVENT, EVENT), (EVENT, NO_EVENT)]
    )
    return usual.taking_in(worst, best)


def delta_net_benefit_best(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    rivals = dict.fromkeys([choice.comparator, choice.everyone, choice.everyone.rest])
    advantages = [advantage(choice, rival) for rival in rivals]
    least = min(advantages, key=lambda each: each.value)

    def limits(confidence: float) -> Limits:
        # The model must beat every rival, which needs no correction. Any one rival may beat it, which does.
        shared = 1 - (1 - confidence) / len(advantages)
        each = [found.limits for found in advantages if found.limits]
        return min(of(confidence)[0] for of in each), min(of(shared)[1] for of in each)

    return replace(least, limits=limits)


def standardized_net_benefit(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.ratio(choice.model_net_benefit, choice.everyone.events, "there are no events", choice.model)


def interventions_avoided(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return advantage(choice, choice.everyone).map(lambda gain: gain / choice.odds)


def net_benefit_at_capacity(evidence: Evidence) -> Estimate:
    choice = evidence.unmerged
    sample, capacity = choice.sample, choice.policy.capacity
    if sample.mean(choice.model.share) <= capacity:
        return net_benefit_of_model(choice)
    above, through = _rank_shares(sample.prediction, sample.mass)
    kept = Group(sample, np.clip((capacity - above) / (through - above), 0, 1), COULD_ACT)
    # The cut is estimated too. A kept row displaces one at the cut, so it is worth only its excess over that one.
    near = (through > 0.75 * capacity) & (above < 1.25 * capacity)
    risk = sample.mean(near * replace(kept, share=np.maximum(kept.share, near)).outcome) / sample.mean(near)
    displaced = (risk - choice.odds * (1 - risk)) * (kept.size - capacity * sample.size)
    return sample.average(choice.net_benefit(kept) - displaced - choice.cost / choice.policy.benefit, kept)


def _rank_shares(prediction: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """The share of the sample with a higher prediction than each row, and with one at least as high."""
    from_top = np.append(np.cumsum(mass[::-1])[::-1], 0) / mass.sum()
    higher, as_high = np.searchsorted(prediction, prediction, "right"), np.searchsorted(prediction, prediction, "left")
    return from_top[higher], from_top[as_high]


def expected_utility(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.average(choice.utility(choice.model) - choice.cost, choice.model)


def delta_expected_utility(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return _difference(choice, choice.comparator, choice.utility, choice.cost)


def break_even_cost(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return _difference(choice, choice.comparator, choice.utility, 0.0)


def _cost_of_errors(choice: Choice, acted: Group) -> Floats:
    """B FN + H FP"""
    return acted.rest.utility(choice.benefit, 0.0) - acted.utility(0.0, choice.harm)


def expected_cost(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.average(_cost_of_errors(choice, choice.model) + choice.cost, choice.model)


def expected_cost_all(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.average(_cost_of_errors(choice, choice.everyone))


def expected_cost_none(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.average(_cost_of_errors(choice, choice.everyone.rest))
