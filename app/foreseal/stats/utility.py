"""What acting on the model is worth: net benefit, cost and utility."""

from dataclasses import replace

import numpy as np

from foreseal.stats.choice import Choice, Group
from foreseal.stats.estimate import Estimate, Floats, Limits
from foreseal.stats.evidence import Evidence
from foreseal.stats.sample import COULD_ACT


def net_benefit(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.average(choice.model_net_benefit)


def net_benefit_all(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.average(choice.net_benefit(choice.everyone))


def net_benefit_comparator(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.average(choice.net_benefit(choice.comparator))


def _advantage(choice: Choice, rival: Group) -> Estimate:
    return choice.sample.average(choice.model_net_benefit - choice.net_benefit(rival))


def delta_net_benefit(evidence: Evidence) -> Estimate:
    return _advantage(evidence.choice, evidence.choice.comparator)


def delta_net_benefit_best(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    rivals = dict.fromkeys([choice.comparator, choice.everyone, choice.everyone.rest])
    advantages = [_advantage(choice, rival) for rival in rivals]
    least = min(advantages, key=lambda advantage: advantage.value)

    def limits(confidence: float) -> Limits:
        # The model must beat every rival, which needs no correction. Any one rival may beat it, which does.
        shared = 1 - (1 - confidence) / len(advantages)
        each = [advantage.limits for advantage in advantages if advantage.limits]
        return min(of(confidence)[0] for of in each), min(of(shared)[1] for of in each)

    return replace(least, limits=limits)


def standardized_net_benefit(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.ratio(choice.model_net_benefit, choice.everyone.events, "there are no events")


def interventions_avoided(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return _advantage(choice, choice.everyone).map(lambda advantage: advantage / choice.odds)


def net_benefit_at_capacity(evidence: Evidence) -> Estimate:
    choice = evidence.unmerged
    sample, capacity = choice.sample, choice.policy.capacity
    if sample.mean(choice.model.share) <= capacity:
        return sample.average(choice.model_net_benefit)
    above, through = _rank_shares(sample.prediction, sample.mass)
    kept = Group(sample, np.clip((capacity - above) / (through - above), 0, 1), COULD_ACT)
    # The cut is estimated too. A kept row displaces one at the cut, so it is worth only its excess over that one.
    near = (through > 0.75 * capacity) & (above < 1.25 * capacity)
    risk = sample.mean(near * sample.outcome_among(np.maximum(kept.share, near))) / sample.mean(near)
    displaced = (risk - choice.odds * (1 - risk)) * (kept.size - capacity * sample.size)
    return sample.average(choice.net_benefit(kept) - displaced - choice.cost / choice.policy.benefit)


def _rank_shares(prediction: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """The share of the sample with a higher prediction than each row, and with one at least as high."""
    from_top = np.append(np.cumsum(mass[::-1])[::-1], 0) / mass.sum()
    higher, as_high = np.searchsorted(prediction, prediction, "right"), np.searchsorted(prediction, prediction, "left")
    return from_top[higher], from_top[as_high]


def _utility(choice: Choice, group: Group) -> Floats:
    return group.utility(choice.benefit, choice.harm)


def expected_utility(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.average(_utility(choice, choice.model) - choice.cost)


def delta_expected_utility(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.average(_utility(choice, choice.model) - _utility(choice, choice.comparator) - choice.cost)


def break_even_cost(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.average(_utility(choice, choice.model) - _utility(choice, choice.comparator))


def _cost_of_errors(choice: Choice, acted: Group) -> Floats:
    """B FN + H FP"""
    return acted.rest.utility(choice.benefit, 0.0) - acted.utility(0.0, choice.harm)


def expected_cost(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.average(_cost_of_errors(choice, choice.model) + choice.cost)


def expected_cost_all(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.average(_cost_of_errors(choice, choice.everyone))


def expected_cost_none(evidence: Evidence) -> Estimate:
    choice = evidence.choice
    return choice.sample.average(_cost_of_errors(choice, choice.everyone.rest))
