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
        self.models = {name: admin.model() for name in MODELS}
        self.all_plans, self.looks = [], []

    def table(self, wards, rename):
        rows = pl.concat([self.patients[ward] for ward in sorted(wards)])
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
        return Dataset(self.admin.dataset(self.table(wards, rename), **fields), outcome, wards, next(self.clock))

    @rule(dataset=datasets, rename=st.booleans())
    def replace_file(self, dataset, rename):
        table = self.table(dataset.wards, rename)
        if dataset.unblinded:
            with refused(409):
                self.admin.supply(dataset.id, "cohort", table)
        else:
            self.admin.supply(dataset.id, "cohort", table)
            dataset.attached = next(self.clock)

    @rule(target=plans, dataset=datasets, model=st.sampled_from(MODELS))
    def register(self, dataset, model):
        now = next(self.clock)
        parts = {
            "predictions": {"column": model, "scale": "probability"},
            "criteria": [criterion("brier", at_most=0.9)],
        }
        plan = Plan(
            self.admin.plan(self.models[model], dataset.id, title=f"Plan {now}", **parts), model, dataset, now, now
        )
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
            causes = {self.cause(plan, look) for look in self.looks_at(plan)} - {"rival"}
            self.seen.add(", ".join(sorted(causes)))
            assert self.admin.evaluate(plan.id)["verdict"] == ("not_independent" if causes else "met")
            plan.evaluated, plan.dataset.unblinded = now, True
            self.looks.append(Look(now, plan))

    @rule(target=plans, dataset=datasets, spare=st.booleans(), rival=st.sampled_from(MODELS), at_once=st.booleans())
    def head_to_head(self, dataset, spare, rival, at_once):
        """Chance alone seldom lines up the steps that the second and third rules are about."""
        plan = self.register(dataset, "first")
        if spare:
            self.register(dataset, "first")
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

    def cause(self, plan, look):
        if look.time < max(plan.amended, plan.dataset.attached):
            return "frozen after exposure"
        if look.plan.model == plan.model:
            return "same model"
        standing = [
            other for other in self.all_plans if other.registered < look.time < min(other.withdrawn, other.evaluated)
        ]
        spare = [other for other in standing if other is not plan and other.model == plan.model]
        return "spare plan" if any(self.shared(plan, look.plan, other) for other in spare) else "rival"


def test_a_verdict_is_independent_exactly_when_the_rules_say(deployment, admin):
    histories = 12 if deployment.database.file else 3  # the rules are the same code on either back end
    budget = settings(
        max_examples=histories, stateful_step_count=22, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
    )
    seen = set()
    run_state_machine_as_test(lambda: Protocol(admin, seen), settings=budget)
    if deployment.database.file:
        assert seen >= {"", "frozen after exposure", "same model", "spare plan"}, "each rule must decide a case alone"
