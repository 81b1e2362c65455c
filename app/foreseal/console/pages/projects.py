"""Projects, with their members and standards. Members read them, and an admin changes them."""

from typing import get_args

from starlette.responses import Response

from foreseal.console.documents import standard_from
from foreseal.console.forms import checked
from foreseal.console.routing import Routes
from foreseal.console.visit import Visit, as_id
from foreseal.schema.projects import Project
from foreseal.schema.standards import CheckName, ClaimName, WaivableCode
from foreseal.service.protocol import projects
from foreseal.stats.metrics import METRICS
from foreseal.store.queries import Cursor
from foreseal.wording import in_words, required

routes = Routes()

_LABELS = {name: metric.label for name, metric in METRICS.items()}
_WAIVERS: dict[WaivableCode, str] = {
    "weak_criteria": "No criterion of the plan is a real test of the model.",
    "no_better_than_chance": "Nothing shows that the predictions follow the outcome.",
    "concurrent_events": "The model may only detect events that have come already, as a diagnosis does.",
    "missing_outcomes": "Too many patients have no outcome.",
    "missing_predictions": "Too many patients were left out for want of a prediction.",
    "site_failure": "The model fails at half of the sites or more, or at those with half of the patients.",
    "unexamined_trial": "The data is a trial of the model, and the plan does not test it for harm.",
    "harm": "A randomised trial shows that patients do worse with the model.",
    "harmful_decisions": "Acting on the model is clearly worse than treating all or none, or than its comparator.",
    "implausible": "The predictions are so good that they may be a copy of the outcome.",
    "earlier_failure": "The model has failed before, or has been tried too often.",
    "overridden": "The criteria are met only after a correction or a declaration.",
    "restored": "A restore may have lost some of the dataset's history.",
    "plan_amended": "A receipt is for another version of the plan than the one that was evaluated.",
}


@routes.page("/projects")
def all_projects(visit: Visit) -> Response:
    found = projects.list_projects(visit.deployment, visit.caller, checked(Cursor, visit.paging))
    return visit.render("projects.html", found=found)


@routes.form("/projects", on=all_projects)
def create_project(visit: Visit) -> Response:
    made, _ = projects.create_project(visit.deployment, visit.caller, checked(Project, visit.form.given("name")))
    return visit.redirect(f"/projects/{made.id}", done="saved")


@routes.page("/projects/{id}")
def project(visit: Visit) -> Response:
    view, people = projects.get_project(visit.deployment, visit.caller, visit.id), projects.people_in(visit.facts, None)
    return visit.render(
        "project.html",
        view=view,
        members=projects.people_in(visit.facts, view.id),
        others={row.id: f"{row.name} ({', '.join(row.roles)})" for row in people if row.id not in view.members},
        metrics=_LABELS,
        required=required,
    )


@routes.form("/projects/{id}/members", on=project)
def add_member(visit: Visit) -> Response:
    return _set_membership(visit, belongs=True)


@routes.form("/projects/{id}/removal", on=project)
def remove_member(visit: Visit) -> Response:
    return _set_membership(visit, belongs=False)


def _set_membership(visit: Visit, *, belongs: bool) -> Response:
    member = as_id(visit.form.text("principal"))
    projects.set_membership(visit.deployment, visit.caller, visit.id, member, belongs=belongs)
    return visit.redirect(f"/projects/{visit.id}", done="saved")


@routes.page("/projects/{id}/standard")
def standard(visit: Visit) -> Response:
    view = projects.get_project(visit.deployment, visit.caller, visit.id)
    visit.caller.require("admin")
    accepted = (view.standard and view.standard.accept) or []
    return visit.render(
        "standard.html",
        view=view,
        now=view.standard.model_dump() if view.standard else {},
        metrics=_LABELS,
        claims={name: in_words(name) for name in get_args(ClaimName)},
        checks={name: in_words(name) for name in get_args(CheckName)},
        waivers={name: name for name in accepted} | {name: (in_words(name), why) for name, why in _WAIVERS.items()},
    )


@routes.form("/projects/{id}/standard", on=standard)
def set_standard(visit: Visit) -> Response:
    before = projects.get_project(visit.deployment, visit.caller, visit.id).standard
    projects.set_standard(visit.deployment, visit.caller, visit.id, standard_from(visit.form, before))
    return visit.redirect(f"/projects/{visit.id}", done="standard_set")


@routes.form("/projects/{id}/standard/removal", on=standard)
def remove_standard(visit: Visit) -> Response:
    projects.set_standard(visit.deployment, visit.caller, visit.id, None)
    return visit.redirect(f"/projects/{visit.id}", done="standard_set")
