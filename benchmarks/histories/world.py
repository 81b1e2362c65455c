"""A small simulated world in which plans are registered, amended, withdrawn, evaluated, corrected, retracted and
erased.

An *episode* is one patient in one year, and a dataset holds one year of some patients. A dataset that is *relabelled*
has other names for its ids and its outcome, so it can be matched with another only once that one is unblinded. Some
datasets get their outcomes later than their patients, and some plans leave out the patients who were exposed.
"""

import random
from dataclasses import dataclass, field

import numpy as np

from foreseal.integrity.exposure import FAILING, NEVER, WAIVABLE, Asked, Candidate, NearbyPlan, PriorLook
from foreseal.integrity.exposure_rules import apply_rules

PATIENTS, MODELS, CONTENTS = range(3), "ABC", "xyz"


@dataclass(eq=False)
class Dataset:
    patients: tuple
    year: int
    relabelled: bool
    attached: int
    outcomes: int
    erased: int = NEVER
    unblinded: bool = False


@dataclass(eq=False)
class Plan:
    id: str
    model: str
    text: str
    dataset: Dataset
    registered: int
    amended: int
    excludes: bool
    analysed: tuple = ()
    retracted: bool = False
    withdrawn: int = NEVER
    evaluated: int = NEVER
    independent: bool = False
    met: bool = False
    nearly: bool = False
    """Its criteria were met, but it showed too little for an approval, or needed an override."""
    rivals: int = 1
    rival_counts: dict = field(default_factory=dict)
    replaced: dict = field(default_factory=dict)
    """The text that each amendment replaced, by its time."""

    @property
    def patients(self):
        return self.analysed or self.dataset.patients

    @property
    def frozen(self):
        return max(self.amended, self.dataset.attached, self.dataset.outcomes)

    @property
    def ended(self):
        return min(self.withdrawn, self.evaluated, self.dataset.erased)


def matched(mine, theirs):
    """Whether the service can tell that the two datasets have patients in common."""
    return mine is theirs or theirs.unblinded or not (mine.relabelled or theirs.relabelled)


def ask_the_rules(plan, plans):
    """The product's answer: whom it analyses, the failing causes, its rivals, and the counts that it would log."""
    mine = plan.dataset

    def rows(other, years):
        return np.array([other.dataset.year in years and patient in other.patients for patient in mine.patients])

    def asked(other, text):
        return Asked(f"{text}{id(other.dataset)}", f"{other.model}{text}")

    def nearby(other):
        return NearbyPlan(
            id=other.id,
            model=other.model,
            asked=asked(other, other.text),
            registered=other.registered,
            since=other.registered,
            until=other.ended,
            result=_result(other),
            rows=rows(other, [mine.year]),
            before={time: asked(other, text) for time, text in other.replaced.items()},
        )

    seen = [other for other in plans if other is not plan and matched(mine, other.dataset)]
    looks = [
        PriorLook(
            other.id,
            other.evaluated,
            other.model,
            other.rivals,
            rows(other, range(mine.year, 9)),
            rows(other, [mine.year]),
            other.rival_counts,
        )
        for other in seen
        if other.evaluated != NEVER
    ]
    unspent = [nearby(each) for each in plans if each.model == plan.model and _result(each) in (None, "retracted")]
    size = len(mine.patients)
    candidate = Candidate(plan.id, plan.model, asked(plan, plan.text), plan.registered, plan.frozen, size, unspent)
    ruling = apply_rules(candidate, list(map(nearby, seen)), looks)
    kept = ~ruling.to_leave_out() if plan.excludes else np.ones(size, bool)
    causes = {each.cause for each in ruling.exposures_of(kept) if each.cause in FAILING and (each.rows & kept).any()}
    analysed = tuple(patient for patient, is_kept in zip(mine.patients, kept, strict=True) if is_kept)
    return analysed, causes, ruling.rivals_of(kept), ruling.counts_to_log(kept)


def _result(plan):
    if plan.evaluated == NEVER:
        return None
    if plan.retracted:
        return "retracted"
    if plan.nearly:
        return "met_with_shortfall"
    return "met" if plan.met else "unmet" if plan.independent else "not_independent"


def play(seed, on_evaluation):
    """One history. `on_evaluation(plan, plans, analysed, causes)` is called just before each look takes effect."""
    rng, datasets, plans = random.Random(seed), [], []
    registrations = rng.randint(2, 6)  # most plans come first, or rule 1 would hide the other two
    for now in range(registrations + rng.randint(3, 7)):
        waiting = [plan for plan in plans if plan.ended == NEVER]
        steps = ["register", "evaluate", "amend", "withdraw", "erase", "correct", "retract"]
        step = rng.choices(steps, [3, 10, 1, 2, 1, 1, 1])[0] if waiting and now >= registrations else "register"
        if step == "register":
            live = [each for each in datasets if each.erased == NEVER]
            if not live or rng.random() < 0.4:
                patients = tuple(rng.sample(PATIENTS, rng.randint(1, len(PATIENTS))))
                outcomes = now if rng.random() < 0.85 else NEVER
                datasets.append(Dataset(patients, rng.choice([1, 1, 1, 2]), rng.random() < 0.2, now, outcomes))
                live = datasets[-1:]
            model = rng.choices(MODELS, [3, 2, 1])[0]
            plans.append(
                Plan(f"plan{now}", model, rng.choice(CONTENTS), rng.choice(live), now, now, rng.random() < 0.2)
            )
            continue
        plan = rng.choice(waiting)
        if step == "amend":
            plan.replaced[now] = plan.text
            plan.amended, plan.text = now, rng.choice(CONTENTS)
        elif step == "withdraw":
            plan.withdrawn = now
        elif step == "erase":
            plan.dataset.erased = now
        elif step == "correct":
            meets = rng.random() < 0.5  # a correction can undo a `met`. One that makes a `met` is an override.
            for other in (
                each for each in plans if each.dataset is plan.dataset and each.independent and not each.retracted
            ):
                other.met, other.nearly = meets and other.met, meets and not other.met
        elif step == "retract":
            for other in (each for each in plans if each.dataset is plan.dataset and each.evaluated != NEVER):
                other.retracted, other.met, other.nearly = True, False, False
        elif plan.dataset.outcomes == NEVER:
            plan.dataset.outcomes = now
        else:
            analysed, causes, plan.rivals, counts = ask_the_rules(plan, plans)
            on_evaluation(plan, plans, analysed, causes)
            if analysed:
                _evaluate(plan, plans, analysed, causes, rng.random())
                plan.evaluated, plan.dataset.unblinded, plan.rival_counts = now, True, counts


def _evaluate(plan, plans, analysed, causes, chance):
    plan.analysed, plan.independent = analysed, not causes
    twins = [each for each in plans if each.independent and each is not plan and same_test(each, plan, analysed)]
    if plan.independent:
        plan.met, plan.nearly = (twins[0].met, twins[0].nearly) if twins else (chance < 0.5, chance > 0.85)
    else:
        plan.nearly = causes <= set(WAIVABLE) and chance < 0.5


def same_test(other, plan, analysed):
    return (other.model, other.text, other.dataset, other.patients) == (plan.model, plan.text, plan.dataset, analysed)
