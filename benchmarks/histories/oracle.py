"""What the rules should say, worked out one patient at a time and without the product's code, and what they are for."""

from collections import Counter
from fractions import Fraction

from benchmarks.histories.world import NEVER, matched, play


def on_episode(plans, patient, year):
    return [plan for plan in plans if plan.dataset.year == year and patient in plan.dataset.patients]


def first_look(plans):
    return min((plan for plan in plans if plan.evaluated != NEVER), key=lambda plan: plan.evaluated, default=None)


def asked_at(plan, time):
    later = [amended for amended in plan.replaced if amended > time]
    return plan.replaced[min(later)] if later else plan.content


def expected_causes(plan, plans):
    others = [other for other in plans if other is not plan and matched(plan.dataset, other.dataset)]
    causes = set()
    for patient in plan.dataset.patients:
        this_year_or_later = [
            each for year in (1, 2) if year >= plan.dataset.year for each in on_episode(others, patient, year)
        ]
        if any(other.evaluated <= plan.frozen for other in this_year_or_later):
            causes.add("before_plan")
        if any(plan.frozen < other.evaluated < plan.dataset.outcomes for other in this_year_or_later):
            causes.add("completed_late")

        sharing = on_episode(others, patient, plan.dataset.year)
        first = first_look(sharing)
        then = first.evaluated if first else NEVER
        if first and plan.frozen < then and first.model != plan.model and plan.id not in first.rival_counts:
            causes.add("uncounted")

        own = [other for other in sharing if other.model == plan.model]
        line = [other for other in own if other.registered < then and (other.evaluated != NEVER or other.ended >= then)]
        line = sorted([*line, plan], key=lambda each: each.registered)
        asked = {each: asked_at(each, then) for each in own} | {plan: plan.content}
        ahead = line[: [asked[each] for each in line].index(plan.content)]
        ahead += [each for each in line if each.independent and not each.met and asked[each] != plan.content]
        for blocking in ahead:
            tests = [each for each in own if each.content == asked[blocking] or each is blocking]
            if not any(each.met for each in tests):
                dropped = blocking.evaluated == NEVER != blocking.ended
                nearly = any(each.nearly for each in tests)
                causes.add("after_shortfall" if nearly else "dropped_plan" if dropped else "earlier_plan")
    return causes


def unearned(plan, plans, rivals):
    """Why calling this plan independent would be wrong, given the truth about who is who. None if it is right."""
    for patient in plan.dataset.patients:
        looks = [other for other in on_episode(plans, patient, plan.dataset.year) if other.evaluated != NEVER]
        if any(other.evaluated < max(plan.frozen, plan.dataset.outcomes) for other in looks):
            return "it was written, or given its outcomes, after its patients were seen"
        shares = {plan.model: Fraction(1, rivals)}
        for other in (other for other in looks if other.independent):
            shares[other.model] = max(shares.get(other.model, 0), Fraction(1, other.rivals))
            same_test_met = any(
                each.met and (each.model, each.content) == (other.model, other.content) for each in looks
            )
            if other.model == plan.model and other.content != plan.content and not same_test_met:
                return "its model had already missed another plan on this patient"
        if sum(shares.values()) > 1:
            return "the models on this patient would spend more than the error rate"
    return None


def check_histories(seeds):
    """Raises at the first disagreement or unearned approval. Returns how often each set of causes came up."""
    seen = Counter()

    def check(plan, plans, causes, rivals):
        assert causes == expected_causes(plan, plans), f"history {seed}: {plan.id} has the causes {causes}"
        assert causes or not (why := unearned(plan, plans, rivals)), f"history {seed}: {plan.id} passed, but {why}"
        seen[", ".join(sorted(causes)) or ("independent, with rivals" if rivals > 1 else "independent")] += 1

    for seed in seeds:
        play(seed, check)
    return seen
