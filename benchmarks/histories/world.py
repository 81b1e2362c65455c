"""A small simulated world in which plans are registered, amended, withdrawn, evaluated, corrected and erased.

An *episode* is one patient in one year, and a dataset holds one year of some patients. A dataset that is *relabelled*
has other names for its ids and its outcome, so it can be matched with another only once that one is unblinded. Some
datasets get their outcomes later than their patients.
"""

import random
from dataclasses import dataclass, field

import numpy as np

from foreseal.integrity.exposure_rules import FAILING, NEVER, Candidate, NearbyPlan, PriorLook, apply_rules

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
    withdrawn: int = NEVER
    evaluated: int = NEVER
    independent: bool = False
    met: bool = False
    nearly: bool = False
    """Its criteria were met, but it showed too little for an approval, or needed an override."""
    rivals: int = 1
    rival_counts: dict = field(default_factory=dict)
    replaced: dict = field(default_factory=dict)
    """The content that each amendment replaced, by its time."""

    @property
    def content(self):
        return f"{self.text}{id(self.dataset)}"

    @property
    def frozen(self):
        return max(self.amended, self.dataset.attached)

    @property
    def ended(self):
        return min(self.withdrawn, self.evaluated, self.dataset.erased)


def matched(mine, theirs):
    """Whether the service can tell that the two datasets have patients in common."""
    return mine is theirs or theirs.unblinded or not (mine.relabelled or theirs.relabelled)


def ask_the_rules(plan, plans):
    """The product's answer: the failing causes, the number of rivals, and the counts that the look would log."""
    mine = plan.dataset

    def rows(theirs, years):
        return np.array([theirs.year in years and patient in theirs.patients for patient in mine.patients])

    seen = [other for other in plans if other is not plan and matched(mine, other.dataset)]
    others = [
        NearbyPlan(
            other.id,
            other.model,
            other.content,
            other.registered,
            since=other.registered,
            until=other.ended,
            result=_result(other),
            rows=rows(other.dataset, [mine.year]),
            before=other.replaced,
        )
        for other in seen
    ]
    looks = [
        PriorLook(
            other.id,
            other.evaluated,
            other.model,
            other.rivals,
            rows(other.dataset, range(mine.year, 9)),
            rows(other.dataset, [mine.year]),
            other.rival_counts,
        )
        for other in seen
        if other.evaluated != NEVER
    ]
    candidate = Candidate(
        plan.id, plan.model, plan.content, plan.registered, plan.frozen, len(mine.patients), mine.outcomes
    )
    ruling, everyone = apply_rules(candidate, others, looks), np.ones(len(mine.patients), bool)
    causes = {each.cause for each in ruling.exposures if each.cause in FAILING}
    return causes, ruling.rivals_of(everyone), ruling.counts_to_log(everyone)


def _result(plan):
    if plan.evaluated == NEVER:
        return None
    if plan.nearly:
        return "met_with_shortfall"
    return "met" if plan.met else "unmet" if plan.independent else "not_independent"


def play(seed, on_evaluation):
    """One history. `on_evaluation(plan, plans, causes, rivals)` is called just before each look takes effect."""
    rng, datasets, plans = random.Random(seed), [], []
    registrations = rng.randint(2, 6)  # most plans come first, or rule 1 would hide the other two
    for now in range(registrations + rng.randint(3, 7)):
        waiting = [plan for plan in plans if plan.ended == NEVER]
        steps = ["register", "evaluate", "amend", "withdraw", "erase", "correct"]
        step = rng.choices(steps, [2, 10, 1, 2, 1, 1])[0] if waiting and now >= registrations else "register"
        if step == "register":
            live = [each for each in datasets if each.erased == NEVER]
            if not live or rng.random() < 0.4:
                patients = tuple(rng.sample(PATIENTS, rng.randint(1, len(PATIENTS))))
                outcomes = now if rng.random() < 0.85 else NEVER
                datasets.append(Dataset(patients, rng.choice([1, 1, 1, 2]), rng.random() < 0.2, now, outcomes))
                live = datasets[-1:]
            model = rng.choices(MODELS, [3, 2, 1])[0]
            plans.append(Plan(f"plan{now}", model, rng.choice(CONTENTS), rng.choice(live), now, now))
            continue
        plan = rng.choice(waiting)
        if step == "amend":
            plan.replaced[now] = plan.content
            plan.amended, plan.text = now, rng.choice(CONTENTS)
        elif step == "withdraw":
            plan.withdrawn = now
        elif step == "erase":
            plan.dataset.erased = now
        elif step == "correct":
            meets = rng.random() < 0.5  # a correction can undo a `met`. One that makes a `met` is an override.
            for other in (each for each in plans if each.dataset is plan.dataset and each.independent):
                other.met, other.nearly = meets and other.met, meets and not other.met
        elif plan.dataset.outcomes == NEVER:
            plan.dataset.outcomes = now
        else:
            causes, plan.rivals, plan.rival_counts = ask_the_rules(plan, plans)
            on_evaluation(plan, plans, causes, plan.rivals)
            twins = [(other.met, other.nearly) for other in plans if other.independent and _same_test(other, plan)]
            plan.evaluated, plan.dataset.unblinded, plan.independent = now, True, not causes
            if plan.independent:
                chance = rng.random()
                plan.met, plan.nearly = twins[0] if twins else (chance < 0.5, chance > 0.85)


def _same_test(first, second):
    return (first.model, first.content) == (second.model, second.content)
