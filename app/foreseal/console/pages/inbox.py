"""What waits for the person who is signed in."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from starlette.responses import Response

from foreseal.console.routing import Routes
from foreseal.console.templating import day
from foreseal.console.visit import Visit
from foreseal.schema.access import Owned
from foreseal.schema.evaluations import EvaluationView
from foreseal.schema.listing import OwnedFilter
from foreseal.schema.principals import Role
from foreseal.service.protocol import webhooks
from foreseal.service.protocol.grants import has_grant
from foreseal.service.protocol.studies import StudyOverview, StudySearch, list_studies, list_unsettled
from foreseal.store.queries import Cursor

routes = Routes()

_NEWEST = 1000
_SHOWN = 8
_NOTICE = timedelta(days=14)


@dataclass(frozen=True)
class Task:
    action: str
    title: str
    why: str
    path: str


@routes.page("", heavy=True)
def inbox(visit: Visit) -> Response:
    studies, has_older = list_unsettled(visit.deployment, visit.caller, _NEWEST)
    latest = list_studies(visit.deployment, visit.caller, StudySearch(order="newest", limit=_SHOWN)).items
    tasks = [task for study in studies for task in _study_tasks(visit, study)]
    tasks += [*_dataset_tasks(visit), *_admin_tasks(visit)]
    return visit.render("inbox.html", tasks=tasks, latest=latest, cut_at=has_older and _NEWEST)


def _looks_after(visit: Visit, role: Role, thing: Owned) -> bool:
    """An admin may do anyone's work, but is not asked to."""
    caller = visit.caller
    as_member = replace(caller, roles=caller.roles - {"admin"}).owns(role, thing)
    return as_member or (caller.is_admin and thing.owner == caller.id)


def _study_tasks(visit: Visit, study: StudyOverview) -> Iterator[Task]:
    plan, dataset, look = study.plan.current, study.dataset.row, study.evaluation
    title, name, path = plan.document.title, dataset.document.name, f"/plans/{plan.plan}"
    usable = study.dataset.state != "erased"
    if usable and _looks_after(visit, "custodian", dataset):
        if study.lacks_grant:
            why = f"{visit.name_of(plan.owner)} needs a grant for version {plan.version}, on {name}."
            yield Task("Decide on a grant", title, why, path)
        if study.standing == "continuing" and not study.has_new_patients:
            yield Task("Add patients", title, f"The next look needs a new batch in {name}.", f"/datasets/{dataset.id}")
        if look and look.verdict == "superseded":
            why = f"The outcomes of {name} were corrected after this report."
            yield Task("Correct", title, why, f"/evaluations/{look.id}/correction")
    if usable and _looks_after(visit, "analyst", plan):
        due = study.standing == "ready" or study.has_new_patients
        if due and has_grant(visit.facts, dataset, plan.digest):
            action, why = ("Take the next look", "has new patients") if look else ("Unblind", "is open to this plan")
            yield Task(action, title, f"{name} {why}.", f"{path}/unblinding")
        if look and study.standing == "failed":
            yield Task("Run again", title, "The report could not be computed.", f"/evaluations/{look.id}")
    # A report that is met is unsettled only for a reviewer who has yet to sign it off.
    if look and look.verdict == "met" and not _decided_by_others(look):
        why = f"{study.model.name} {study.model.version} met its criteria on {name}."
        yield Task("Review", title, why, f"/evaluations/{look.id}")


def _decided_by_others(look: EvaluationView) -> bool:
    rejected = any(each.code == "rejected" for each in look.shortfalls)
    return rejected or (look.approved and any(note.report_sha256 for note in look.notes))


def _dataset_tasks(visit: Visit) -> Iterator[Task]:
    if visit.caller.roles.isdisjoint({"custodian", "admin"}):
        return
    for dataset in reversed(visit.facts.datasets.listed(OwnedFilter(order="newest", limit=_NEWEST)).items):
        name, path = dataset.row.document.name, f"/datasets/{dataset.row.id}"
        if _looks_after(visit, "custodian", dataset.row):
            if dataset.state.startswith("awaiting_"):
                part = dataset.state.removeprefix("awaiting_")
                yield Task(f"Supply the {part}", name, "No plan on it can be unblinded until then.", path)
            if dataset.awaits_confirmation:
                yield Task("Confirm", name, "A restore could not tell whether some of its history was lost.", path)


def _admin_tasks(visit: Visit) -> Iterator[Task]:
    if not visit.caller.is_admin:
        return
    for row in visit.facts.principals.active():
        if row.expires_at and abs(row.expires_at - datetime.now(UTC)) < _NOTICE:
            why = f"The token {'expired' if row.expired else 'expires'} on {day(row.expires_at)}."
            yield Task("Extend or revoke", row.name, why, f"/people/{row.id}")
    for hook in webhooks.list_webhooks(visit.deployment, visit.caller, Cursor(limit=_NEWEST)).items:
        if hook.delivery.state in ("failing", "host_not_allowed"):
            yield Task("Check a webhook", hook.url, "Its messages are not being delivered.", "/webhooks")
