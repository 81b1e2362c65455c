"""Overviews for people: a plan with its model, dataset and latest look, and a model with all its versions' looks."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

from foreseal.schema.access import Caller
from foreseal.schema.base import Name
from foreseal.schema.evaluations import EvaluationView
from foreseal.schema.listing import DEFAULT_PROJECT, ModelFilter, StudyFilter
from foreseal.schema.model_records import CurrentVerdict
from foreseal.schema.pages import Page
from foreseal.schema.report import Report
from foreseal.service.deployment import Deployment
from foreseal.service.model_records import abridged_reports
from foreseal.service.protocol.evaluations import evaluation_views
from foreseal.service.protocol.grants import has_grant
from foreseal.service.protocol.projects import people_in
from foreseal.service.protocol.sign_in import caller_of
from foreseal.store.histories import DatasetHistory, EvaluationHistory, ModelHistory, PlanHistory
from foreseal.store.queries import Facts, Slice, sifted
from foreseal.store.tables import ModelRow

Standing = Literal[
    "awaiting_grant",
    "awaiting_data",
    "ready",
    "running",
    "failed",
    "continuing",
    "approved",
    "not_approved",
    "withdrawn",
    "erased",
]


class StudySearch(StudyFilter):
    text: Name | None = None
    """Each word must be in the plan's title, its model's or dataset's name, or one of their ids."""
    standing: Standing | None = None


@dataclass(frozen=True)
class StudyOverview:
    plan: PlanHistory
    model: ModelRow
    dataset: DatasetHistory
    evaluation: EvaluationView | None
    """The latest."""
    lacks_grant: bool
    """True if the plan has a look still to take, and its owner, or whoever is left to act for them, may not take it."""

    @property
    def standing(self) -> Standing:
        if self.evaluation:
            standing = standing_of(self.evaluation)
            return "erased" if standing == "continuing" and self.dataset.state == "erased" else standing
        if self.plan.withdrawal:
            return "withdrawn"
        if self.dataset.state == "erased":
            return "erased"
        return "awaiting_grant" if self.lacks_grant else "ready" if self.dataset.outcomes else "awaiting_data"

    @property
    def has_a_look_left(self) -> bool:
        """The retraction of a withheld look does not end its study."""
        return (self.plan.state == "registered" or self.plan.verdict == "continue") and self.dataset.state != "erased"

    @property
    def has_new_patients(self) -> bool:
        return self.plan.verdict == "continue" and self.dataset.attachments[-1].entry > self.plan.looks[-1].entry


@dataclass(frozen=True)
class ModelLook:
    evaluation: EvaluationView
    model: ModelRow
    dataset_name: str
    report: Report | None
    """Without its curves and subgroups. A withheld look has none."""


@dataclass(frozen=True)
class ModelOverview:
    versions: Sequence[ModelHistory]
    """The project's models of the same name."""
    looks: Sequence[ModelLook]
    """At any of those, under any name, and at their recalibrations. The oldest come first."""
    elsewhere: dict[str, CurrentVerdict | None]
    """Those of other projects, by id and verdict alone."""


def standing_of(evaluation: EvaluationView) -> Standing:
    if evaluation.state != "done":
        return "failed" if evaluation.state == "failed" else "running"
    return "continuing" if evaluation.verdict == "continue" else "approved" if evaluation.approved else "not_approved"


def get_study(deployment: Deployment, caller: Caller, plan: str) -> StudyOverview:
    facts = deployment.facts(caller)
    return _overviews(deployment, facts, [facts.plans.get(plan)])[0]


def list_studies(deployment: Deployment, caller: Caller, asked: StudySearch) -> Page[Any]:
    """A page of `StudyOverview`, which holds stored rows and so is no type that pydantic can describe."""
    facts, words = deployment.facts(caller), (asked.text or "").casefold().split()

    def fetch(step: StudySearch) -> Slice[StudyOverview]:
        found = facts.plans.listed(step)
        places = {plan.id: place for plan, place in zip(found.items, found.places, strict=True)}
        studies = _overviews(deployment, facts, found.items, words=words)
        return Slice(studies, [places[study.plan.id] for study in studies], found.next)

    return sifted(fetch, asked, "standing")


def list_unsettled(deployment: Deployment, caller: Caller, newest: int) -> tuple[list[StudyOverview], bool]:
    """Of so many of the newest plans, those that may wait for someone, oldest first. And whether there are older plans.

    Most plans are settled, and their reports need not be opened.
    """
    facts = deployment.facts(caller)
    found = facts.plans.listed(StudyFilter(order="newest", limit=newest))

    def unsettled(look: EvaluationHistory) -> bool:
        if look.verdict == "met" and "reviewer" in caller.roles:
            return caller.id not in {*look.plan.authors, *(note.principal for note in look.signoffs)}
        return look.verdict in (None, "continue", "superseded")

    standing = [plan for plan in reversed(found.items) if not plan.withdrawal]
    return _overviews(deployment, facts, standing, only=unsettled), found.next is not None


def get_model_overview(deployment: Deployment, caller: Caller, id: str) -> ModelOverview:
    facts = deployment.facts(caller)
    row = facts.models.get(id).row
    named = ModelFilter(name=row.name, project=row.project or DEFAULT_PROJECT, limit=1000, order="newest")
    versions = facts.models.listed(named).items
    everywhere = deployment.exposure.evaluations_of({row.family, *(each.row.family for each in versions)})
    seen = [each for each in everywhere if caller.sees(each.project)]
    models, reports = deployment.exposure.models({each.row.model for each in seen}), abridged_reports(deployment, seen)
    full = {id: report for id, report in reports.items() if isinstance(report, Report)}
    return ModelOverview(
        versions,
        [
            ModelLook(view, models[view.model], each.dataset.row.document.name, full.get(view.id))
            for each, view in zip(seen, evaluation_views(deployment, facts, seen), strict=True)
        ],
        {each.row.id: each.verdict for each in everywhere if not caller.sees(each.project)},
    )


def names_of(deployment: Deployment, caller: Caller, ids: Collection[str]) -> dict[str, str]:
    """Of the plans, evaluations, datasets and models among these ids that the caller may see."""
    everything, sees = deployment.exposure, caller.sees
    datasets = {dataset for id in ids if id.startswith("evaluation_") and (dataset := everything.dataset_of(id))}
    plans = [*everything.plans(ids), *everything.plans_on(datasets)]
    return {
        **{id: f"{row.name}, version {row.version}" for id, row in everything.models(ids).items() if sees(row.project)},
        **{each.row.id: each.row.document.name for each in everything.datasets(ids) if sees(each.project)},
        **{
            id: plan.current.document.title
            for plan in plans
            if sees(plan.project)
            for id in (plan.id, *(each.id for each in plan.evaluations))
        },
    }


def _overviews(
    deployment: Deployment,
    facts: Facts,
    plans: Sequence[PlanHistory],
    *,
    words: Sequence[str] = (),
    only: Callable[[EvaluationHistory], bool] = lambda _: True,
) -> list[StudyOverview]:
    """Whoever may see a plan may see its model, its dataset and its looks, so those are read in bulk.

    A plan is left out if it lacks one of `words`, or if `only` is false of its latest look.
    """
    everything = deployment.exposure
    models = everything.models({plan.current.model for plan in plans})
    datasets = {each.row.id: each for each in everything.datasets({plan.current.dataset for plan in plans})}

    def matches(plan: PlanHistory) -> bool:
        model, dataset = models[plan.current.model], datasets[plan.current.dataset].row
        names = [plan.current.document.title, model.name, model.version, dataset.document.name]
        ids = {plan.id, model.id, model.identity, dataset.id, *(each.id for each in plan.evaluations)}
        return all(word in ids or word in " ".join(names).casefold() for word in words)

    plans = list(filter(matches, plans))
    latest = {plan.evaluation.id: models[plan.current.model].family for plan in plans if plan.evaluation}
    looks = [each for each in everything.evaluations_of({*latest.values()}) if each.row.id in latest] if latest else []
    views = {view.plan: view for view in evaluation_views(deployment, facts, list(filter(only, looks)))}
    acting_for = cache(partial(_acting_for, deployment, facts))
    return [
        StudyOverview(
            plan,
            models[plan.current.model],
            datasets[plan.current.dataset],
            views.get(plan.id),
            lacks_grant=plan.state in ("registered", "continuing")
            and not any(
                has_grant(theirs, datasets[plan.current.dataset].row, plan.current.digest)
                for theirs in acting_for(plan.current.owner, plan.project)
            ),
        )
        for plan in plans
        if plan.id in views or not plan.evaluation
    ]


def _acting_for(deployment: Deployment, facts: Facts, owner: str, project: str | None) -> list[Facts]:
    """A plan's owner or, once they can no longer unblind it, the analysts of its project."""
    row = facts.principals.get(owner)
    own = caller_of(facts, row)
    if project is None or (own.sees(project) and own.roles & {"analyst", "admin"} and not (row.revoked or row.expired)):
        return [deployment.facts(own)]
    return [
        deployment.facts(caller_of(facts, each))
        for each in people_in(facts, project)
        if "analyst" in each.roles and not each.expired
    ]
