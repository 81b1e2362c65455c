"""A deployment with a simulated study in every state, made through the API as its users would make it."""

from contextlib import ExitStack
from datetime import UTC, date, datetime, timedelta
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any

import numpy as np

from foreseal.cli.demo.cohorts import simulate_cohort, simulate_patients
from foreseal.client import Client
from foreseal.client.study_file import read_yaml
from foreseal.schema.predictors import Regression
from foreseal.schema.principals import Role
from foreseal.schema.registration import PlanView

ROLES: tuple[Role, ...] = ("custodian", "analyst", "reviewer", "auditor")
SPARE_COHORT = "simulated-patients.csv"

_SEED = 2025
_OUTCOME = "sepsis"


def fill(url: str, admin_token: str, folder: Path) -> dict[Role, str]:
    """Returns a token for each role, and leaves a file in the folder for a custodian to upload."""
    with ExitStack() as clients:
        admin = clients.enter_context(Client(url, admin_token, keys=[]))
        keys = admin.offered_keys()
        people = {role: admin.add_principal(f"Demo {role}", [role]) for role in ROLES}
        admin.add_principal("Demo pipeline", ["analyst"], expires_at=datetime.now(UTC) + timedelta(days=7))
        project = admin.create_project("Acute care", {"name": "Acute care board", "signoffs": 1}).id
        for person in people.values():
            admin.add_member(project, person.id)
        team = [clients.enter_context(Client(url, people[role].token, keys=keys)) for role in ROLES[:3]]
        showcase = _Showcase(project, *team)
        showcase.finished_studies()
        showcase.troubled_studies()
        showcase.waiting_studies()
        showcase.cohort(2026, 1000).write_csv(folder / SPARE_COHORT)
    return {**{role: person.token for role, person in people.items()}, "admin": admin_token}


class _Showcase:
    def __init__(self, project: str, custodian: Client, analyst: Client, reviewer: Client) -> None:
        self.project, self.custodian, self.analyst, self.reviewer = project, custodian, analyst, reviewer
        with as_file(files("foreseal.cli.demo") / "study.yaml") as path:
            self.study = read_yaml(path)
        self.truth = Regression.model_validate(self.study["model"]["predictor"])
        self.random, self.patients = np.random.default_rng(_SEED), 500
        self.development = simulate_patients(self.random, range(self.patients), ["Central"], date(2020, 1, 1))

    def finished_studies(self) -> None:
        first = self.model("ward-sepsis", "1.0", respiratory_rate=0, lactate=0, heart_rate=0, intercept=-3.9)
        self.analyst.evaluate(self.plan("Sepsis warning from age alone", first, self.dataset("Wards", 2022)))

        second = self.model("ward-sepsis", "2.0", intercept=-10.3)
        report = self.analyst.evaluate(self.plan("Sepsis warning with lactate", second, self.dataset("Wards", 2023)))
        self.reviewer.sign_off(report.statement.evaluation, "approve", "Fit for a pilot on two wards.")
        plan = self.plan("Sepsis warning, a year on", second, self.dataset("Wards", 2024))
        report = self.analyst.evaluate(plan)
        self.analyst.recalibrate(report.statement.evaluation, "ward-sepsis", "2.1")
        late = self.plan("A plan written after the results", self.model("ward-sepsis", "2.2"), plan.plan.dataset)
        self.analyst.evaluate(late, accept_not_independent=True)

    def troubled_studies(self) -> None:
        model = self.model("night-sepsis", "1", age=0.024)
        self.analyst.evaluate(self.plan("Night shifts, too few patients", model, self.dataset("Nights", 2024, 90)))

        plan = self.plan("Surgical wards", self.model("surgical-sepsis", "1", age=0.026), self.dataset("Surgery", 2024))
        rejected = self.analyst.evaluate(plan).statement.evaluation
        self.reviewer.sign_off(rejected, "reject", "The cohort leaves out day surgery, where the model is to be used.")

        swapped = self.study["dataset"]["outcome"] | {"event": "No", "non_event": "Yes"}
        model = self.model("frailty-sepsis", "1", age=0.027)
        plan = self.plan("Geriatric wards", model, self.dataset("Geriatrics", 2024, outcome=swapped))
        wrong, outcome = self.analyst.evaluate(plan).statement.evaluation, self.study["dataset"]["outcome"]
        self.custodian.correct(wrong, "The event was declared the wrong way round.", outcome=outcome)

        plan = self.plan("Renal wards", self.model("renal-sepsis", "1", age=0.023), self.dataset("Renal", 2024, 400))
        self.custodian.add_note(self.analyst.evaluate(plan).statement.evaluation, "retraction", "The wrong extract.")

        dataset = self.dataset("Pilot", 2024, 60)
        self.plan("A pilot that lost its consent", self.model("pilot-sepsis", "1", age=0.022), dataset)
        self.custodian.erase_dataset(dataset, "The patients' consent did not cover this use.")

        holdout = self.dataset("Holdout", 2024, 400, attempts=3)
        self.analyst.evaluate(self.plan("First try at the holdout", self.model("triage", "1", lactate=-0.75), holdout))

    def waiting_studies(self) -> None:
        model, dataset = self.model("ward-sepsis", "3.0", heart_rate=0.019), self.dataset("Accruing", 2025, 150)
        stages = {"stages": {"patients": 2400, "looks": 4}}
        self.analyst.evaluate(self.plan("A study in stages", model, dataset, analysis=stages))
        self.custodian.add_batch(dataset, self.cohort(2025, 50))

        dataset = self.dataset("Follow-up", 2026, 400, outcomes_follow=True)
        self.plan("Outcomes still to come", model, dataset)
        self.analyst.withdraw(self.plan("A first draft", model, dataset, granted=False).id, "Another plan replaces it.")
        self.plan("Sepsis warning, third version", model, self.dataset("Wards", 2025))

        draft = self.plan("Emergency admissions", model, self.dataset("Emergency", 2025), granted=False)
        stricter = [each.model_copy(update={"at_least": 0.68}) for each in draft.plan.criteria[:1]]
        amended = draft.plan.model_copy(update={"criteria": [*stricter, *draft.plan.criteria[1:]]})
        self.analyst.amend(draft.id, amended, "The board asked for a higher bar.")

    def model(self, name: str, version: str, intercept: float | None = None, **changed: float) -> str:
        predictor = self.truth.model_dump() | {"coefficients": self.truth.coefficients | changed}
        document = {
            "name": name,
            "version": version,
            "project": self.project,
            "predictor": predictor | {"intercept": intercept or self.truth.intercept},
            "development": self.study["model"]["development"] | {"file": self.development},
        }
        return self.analyst.register_model(document).id

    def cohort(self, year: int, size: int) -> Any:
        numbers, self.patients = range(self.patients, self.patients + size), self.patients + size
        return simulate_cohort(self.random, self.truth, numbers, date(year, 1, 1))

    def dataset(self, name: str, year: int, size: int = 2500, **fields: Any) -> str:
        table = self.cohort(year, size).drop([_OUTCOME] if fields.get("outcomes_follow") else [])
        own = {"name": f"{name} {year} (simulated)", "file": table, "project": self.project}
        return self.custodian.register_dataset(self.study["dataset"] | own | fields).id

    def plan(self, title: str, model: str, dataset: str, *, granted: bool = True, **parts: Any) -> PlanView:
        discrimination, calibration = self.study["criteria"][1:]
        criteria = [discrimination | {"at_least": 0.66}, calibration | {"at_least": 0.7, "at_most": 1.4}]
        own = {"title": title, "model": model, "dataset": dataset, "criteria": criteria}
        plan = self.analyst.register_plan(self.study | own | parts)
        if granted:
            self.custodian.grant(dataset, plan.owner, plan_digest=plan.digest)
        return plan
