"""Random histories of the protocol, against a small model of its rules."""

import itertools
import secrets
from dataclasses import dataclass

import numpy as np
import polars as pl
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.support.driver import refused
from tests.support.studies import cohort, criterion

WARDS = "abc"
MODELS = ("first", "second")
SIZE = 40


@dataclass(eq=False)
class Dataset:
    id: str
    outcome: str
    wards: frozenset
    attached: int
    unblinded: bool = False


@dataclass(eq=False)
class Plan:
    id: str
    model: str
    dataset: Dataset
    registered: int
    amended: int
    withdrawn: float = float("inf")
    evaluated: float = float("inf")
    hopeless: bool = False
    met: bool = False


@dataclass
class Look:
    time: int
    plan: Plan


class Protocol(RuleBasedStateMachine):
    datasets, plans = Bundle("datasets"), Bundle("plans")
    wards = st.frozensets(st.sampled_from(WARDS), min_size=1)

    def __init__(self, admin, seen):
        super().__init__()
        self.seen = seen
        self.admin, self.clock, self.namespace = admin, itertools.count(), secrets.token_hex(8)
        self.patients = {ward: cohort(SIZE).with_columns(first="risk", second=pl.col("risk") ** 2) for ward in WARDS}
        self.deaths = {ward: cohort(SIZE)["outcome"] for ward in WARDS}
        self.models = {name: admin.model() for name in MODELS}
        self.all_plans, self.looks = [], []

    def table(self, wards, outcome, rename):
        rows = pl.concat([self.patients[ward] for ward in sorted(wards)])
        if outcome == "death":
            rows = rows.with_columns(outcome=pl.concat([self.deaths[ward] for ward in sorted(wards)]))
        rows = rows.with_columns(id=pl.format(secrets.token_hex(4) + "{}", "id")) if rename else rows
        return rows[np.random.default_rng(next(self.clock)).permutation(rows.height)]

    @initialize(target=datasets, wards=wards)
    def first_upload(self, wards):
        return self.upload(wards, "relapse", rename=False)

    @initialize(target=plans, wards=wards, spare=st.booleans(), rival=st.sampled_from(MODELS))
    def first_comparison(self, wards, spare, rival):
        """Once most patients are exposed, the first rule hides the other two."""
        return self.head_to_head(self.upload(wards, "relapse", rename=False), spare, rival, at_once=True)

    @rule(target=datasets, wards=wards, outcome=st.sampled_from(["relapse", "relapse", "death"]), rename=st.booleans())
    def upload(self, wards, outcome, rename):
        fields = {"usable": MODELS, "outcome": {"name": outcome}, "id_namespace": self.namespace}
        return Dataset(
            self.admin.dataset(self.table(wards, outcome, rename), **fields), outcome, wards, next(self.clock)
        )

    @rule(dataset=datasets, rename=st.booleans())
    def replace_file(self, dataset, rename):
        table = self.table(dataset.wards, dataset.outcome, rename)
        if dataset.unblinded:
            with refused(409):
                self.admin.supply(dataset.id, "cohort", table)
        else:
            self.admin.supply(dataset.id, "cohort", table)
            dataset.attached = next(self.clock)

    @rule(target=plans, dataset=datasets, model=st.sampled_from(MODELS), hopeless=st.booleans())
    def register(self, dataset, model, hopeless=False):
        now = next(self.clock)
        parts = {
            "predictions": {"column": model, "scale": "probability"},
            "criteria": [criterion("brier", at_most=0.001 if hopeless else 0.9 - now / 1000)],
        }
        plan = Plan(
            self.admin.plan(self.models[model], dataset.id, title=f"Plan {now}", **parts), model, dataset, now, now
        )
        plan.hopeless = hopeless
        self.all_plans.append(plan)
        return plan

    @rule(plan=plans)
    def amend(self, plan):
        now = next(self.clock)
        if min(plan.evaluated, plan.withdrawn) < now or any(look.time > plan.amended for look in self.looks_at(plan)):
            with refused(409, "plan_withdrawn" if plan.withdrawn < now else "plan_locked"):
                self.admin.amend(plan.id, title=f"Amended {now}")
        else:
            self.admin.amend(plan.id, title=f"Amended {now}")
            plan.amended = now

    @rule(plan=plans)
    def withdraw(self, plan):
        if plan.evaluated < next(self.clock):
            with refused(409, "plan_locked"):
                self.admin.withdraw(plan.id)
        else:
            self.admin.withdraw(plan.id)
            plan.withdrawn = min(plan.withdrawn, next(self.clock))

    @rule(plan=plans)
    def evaluate(self, plan):
        now = next(self.clock)
        if plan.withdrawn < now:
            with refused(409, "plan_withdrawn"):
                self.admin.evaluate(plan.id)
        elif plan.evaluated > now:
            causes = {cause for ward in plan.dataset.wards for cause in self.causes(plan, ward)}
            self.seen.add(", ".join(sorted(causes)))
            verdict = self.admin.evaluate(plan.id)["verdict"]
            assert verdict == ("not_independent" if causes else "not_met" if plan.hopeless else "met")
            plan.met = verdict == "met"
            plan.evaluated, plan.dataset.unblinded = now, True
            self.looks.append(Look(now, plan))

    @rule(target=plans, dataset=datasets, spare=st.booleans(), rival=st.sampled_from(MODELS), at_once=st.booleans())
    def head_to_head(self, dataset, spare, rival, at_once):
        """Chance alone seldom lines up the steps that the second and third rules are about."""
        if spare:
            self.register(dataset, "first")
        plan = self.register(dataset, "first")
        self.evaluate(self.register(dataset, rival))
        if at_once:
            self.evaluate(plan)
        return plan

    def looks_at(self, plan):
        return [look for look in self.looks if self.shared(plan, look.plan)]

    def shared(self, *plans):
        if len({plan.dataset.outcome for plan in plans}) > 1:
            return frozenset()
        return frozenset.intersection(*(plan.dataset.wards for plan in plans))

    def causes(self, plan, ward):
        def here(other):
            return other is not plan and ward in self.shared(plan, other)

        first = min((look.time for look in self.looks if here(look.plan)), default=float("inf"))
        if first < max(plan.amended, plan.dataset.attached):
            yield "frozen after exposure"
        for other in filter(here, self.all_plans):
            gone = other.withdrawn < first or other.registered > first
            if other.model == plan.model and other.registered < plan.registered and not other.met and not gone:
                yield "earlier plan"


def test_a_verdict_is_independent_exactly_when_the_rules_say(deployment, admin):
    histories = 5 if deployment.database.file else 1  # the rules are the same code on either back end
    budget = settings(
        max_examples=histories, stateful_step_count=14, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
    )
    seen = set()
    run_state_machine_as_test(lambda: Protocol(admin, seen), settings=budget)
    if deployment.database.file:
        assert seen >= {"", "frozen after exposure", "earlier plan"}, "each rule must decide a case alone"
