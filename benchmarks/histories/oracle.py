"""What the rules should say, worked out one patient at a time and without the product's code, and what they are for."""

from collections import Counter
from fractions import Fraction

from benchmarks.histories.world import NEVER, WAIVABLE, matched, play, same_test


def on_episode(plans, patient, year):
    return [plan for plan in plans if plan.dataset.year == year and patient in plan.patients]


def first_look(plans):
    return min((plan for plan in plans if plan.evaluated != NEVER), key=lambda plan: plan.evaluated, default=None)


def text_at(plan, time):
    later = [amended for amended in plan.replaced if amended > time]
    return plan.replaced[min(later)] if later else plan.text


def missed(plan):
    """Whether it was a try that gave no approval. One that was not independent was no try."""
    return plan.evaluated != NEVER and not plan.met and (plan.independent or plan.nearly or plan.retracted)


def forerunners(plan, plans, look):
    """Those that put the plan's question in time for that look, if some patient whom it saw can use them."""
    others = [each for each in plans if each is not plan and matched(plan.dataset, each.dataset)]
    if look.evaluated > plan.frozen or all(barred(each, plan, others) for each in {*look.patients} & {*plan.patients}):
        return []
    unspent = [each for each in plans if each.model == plan.model and (each.evaluated == NEVER or each.retracted)]
    return [each for each in unspent if each.registered < look.evaluated and text_at(each, look.evaluated) == plan.text]


def barred(patient, plan, others):
    asking = [each for each in on_episode(others, patient, plan.dataset.year) if each.evaluated != NEVER]
    failed = [each for each in asking if not (each.met or each.nearly or each.retracted)]
    retracted = [each for each in others if each.retracted and (each.model, each.text) == (plan.model, plan.text)]

    def waited_behind(other):
        ahead = (each for each in retracted if each.dataset is not other.dataset)
        return any(each.registered < other.registered and other.amended < each.evaluated for each in ahead)

    return (plan.model, plan.text) in [(each.model, each.text) for each in failed if not waited_behind(each)]


def causes_for(patient, plan, others, plans):
    causes = set()
    for year in range(plan.dataset.year, 3):
        for look in (each for each in on_episode(others, patient, year) if each.evaluated < plan.frozen):
            covered = forerunners(plan, plans, look) and not barred(patient, plan, others)
            causes.add("completed_late" if covered else "before_plan")

    sharing = on_episode(others, patient, plan.dataset.year)
    first = first_look(sharing)
    then, replaced = (first.evaluated, forerunners(plan, plans, first)) if first else (NEVER, [])
    if first and plan.frozen < then and first.model != plan.model and plan.id not in first.rival_counts:
        causes.add("uncounted")
    if (glimpse := first_glimpse(patient, plan, others)) and glimpse.evaluated < then:
        causes |= out_of_turn(plan, others, sharing, glimpse.evaluated, forerunners(plan, plans, glimpse))
    return causes | out_of_turn(plan, others, sharing, then, replaced)


def first_glimpse(patient, plan, others):
    """The first look at the patient in the plan's year or a later one."""
    return first_look(each for each in others if each.dataset.year >= plan.dataset.year and patient in each.patients)


def out_of_turn(plan, others, sharing, then, replaced):
    """A copy holds a plan's place for all the dataset's patients, even if it left some out."""
    causes = set()
    own = [other for other in others if other.model == plan.model and other not in replaced]
    asked = {each: (text_at(each, then), each.dataset) for each in own}
    standing = [other for other in own if other.registered < then and (other.evaluated != NEVER or other.ended >= then)]
    twins = [each for each in standing if asked[each] == (plan.text, plan.dataset)]
    line = [each for each in standing if each in sharing]
    place = min(each.registered for each in (plan, *twins, *replaced))
    turn = min((each.evaluated for each in replaced if each.retracted and each in others), default=NEVER)
    went_ahead = [each for each in line if missed(each) and each not in twins and each.evaluated < turn]
    for blocking in (each for each in line if each.registered < place or each in went_ahead):
        tests = [each for each in own if (each.text, each.dataset) == asked[blocking] or each is blocking]
        if not any(each.met for each in tests):
            dropped = blocking.retracted or blocking.evaluated == NEVER != blocking.ended
            nearly = any(each.nearly for each in tests)
            causes.add("after_shortfall" if nearly else "dropped_plan" if dropped else "earlier_plan")
    return causes


def expected(plan, plans):
    """The patients whom the plan analyses, and its failing causes."""
    others = [other for other in plans if other is not plan and matched(plan.dataset, other.dataset)]
    found = {patient: causes_for(patient, plan, others, plans) for patient in plan.patients}
    analysed = plan.patients
    if plan.excludes:
        unseen = tuple(each for each in found if found[each].isdisjoint({"before_plan", "completed_late", "uncounted"}))
        analysed = unseen or tuple(each for each in found if "before_plan" not in found[each])
    causes = set().union(*(found[patient] for patient in analysed))
    copies = [each for each in others if same_test(each, plan, each.patients) and each.patients != analysed]
    return analysed, causes | {
        "dropped_plan" if each.retracted else "earlier_plan" for each in copies if analysed and missed(each)
    }


def unearned(plan, plans, analysed):
    """Why calling this plan independent would be wrong, given the truth about who is who. None if it is right."""
    for patient in analysed:
        looks = [other for other in on_episode(plans, patient, plan.dataset.year) if other.evaluated != NEVER]
        if any(other.evaluated < plan.frozen for other in looks):
            return "it was written, or given its outcomes, after its patients were seen"
        known = [each for each in plans if each is not plan and matched(plan.dataset, each.dataset)]
        if (glimpse := first_glimpse(patient, plan, known)) and glimpse.dataset.year > plan.dataset.year:
            sharing = on_episode(known, patient, plan.dataset.year)
            waited = {each.model for each in sharing if each.registered < glimpse.evaluated <= each.ended}
            if len(waited | {plan.model}) > plan.rivals:
                return "a look at a later episode could have shown which rivals to withdraw"
        shares = {plan.model: Fraction(1, plan.rivals)}
        for other in (other for other in looks if other.independent):
            shares[other.model] = max(shares.get(other.model, 0), Fraction(1, other.rivals))
            met = any(
                each.met and (each.model, each.text, each.dataset) == (other.model, other.text, other.dataset)
                for each in looks
            )
            if other.model == plan.model and not same_test(other, plan, analysed) and not met:
                return "its model had already missed another plan on this patient"
        if sum(shares.values()) > 1:
            return "the models on this patient would spend more than the error rate"
    return None


def unwaivable(plan, plans, analysed):
    """Why telling a reader that the plan's question was put in time would be wrong. None if it is right."""
    for patient in analysed:
        for look in (each for each in on_episode(plans, patient, plan.dataset.year) if each.evaluated != NEVER):
            own = (each for each in plans if each.model == plan.model and each.registered < look.evaluated)
            if not any(text_at(each, look.evaluated) == plan.text for each in own):
                return "nobody had asked it of this model when its patients were seen"
    return None


def check_histories(seeds):
    """Raises at the first disagreement or unearned approval. Returns how often each set of causes came up."""
    seen = Counter()

    def check(plan, plans, analysed, causes):
        assert (analysed, causes) == expected(plan, plans), f"history {seed}: {plan.id} has the causes {causes}"
        judge = unearned if not causes else unwaivable if causes <= set(WAIVABLE) else None
        assert not (why := judge and judge(plan, plans, analysed)), f"history {seed}: {plan.id} passed, but {why}"
        if analysed:
            seen[", ".join(sorted(causes)) or ("independent, with rivals" if plan.rivals > 1 else "independent")] += 1

    for seed in seeds:
        play(seed, check)
    return seen
