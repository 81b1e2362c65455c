"""Datasets, and all that their custodian does with them."""

from starlette.responses import Response

from foreseal.console.forms import checked
from foreseal.console.lists import searched
from foreseal.console.routing import Routes
from foreseal.console.visit import PAGE_SIZE, Visit, as_id
from foreseal.schema.datasets import Batch, Declaration, Grant, Reason
from foreseal.schema.errors import Invalid
from foreseal.schema.listing import OwnedFilter
from foreseal.service.protocol import batches, datasets, declarations, erasure, grants
from foreseal.service.protocol.projects import people_in
from foreseal.service.protocol.studies import StudySearch, list_studies
from foreseal.store.queries import Cursor

routes = Routes()


@routes.page("/datasets")
def all_datasets(visit: Visit) -> Response:
    found = searched(visit, OwnedFilter, visit.facts.datasets.listed, lambda each: each.row.document.name)
    return visit.render("datasets.html", found=found)


@routes.page("/datasets/{id}")
def dataset(visit: Visit) -> Response:
    deployment, caller = visit.deployment, visit.caller
    view, history = datasets.get_dataset(deployment, caller, visit.id), visit.facts.datasets.get(visit.id)
    studies = list_studies(deployment, caller, StudySearch(dataset=view.id, order="newest", limit=PAGE_SIZE))
    given = grants.list_grants(deployment, caller, view.id, Cursor(order="newest", limit=1000)).items
    custodian = caller.owns("custodian", history.row) and view.state != "erased"
    has_batches = any(item.batch for item in history.attachments)
    may_change = not history.unblinded and not has_batches
    plans = visit.facts.plans.on_datasets([view.id])
    may_add = history.outcomes and all(plan.is_withheld for plan in plans if plan.evaluations)
    parts = {
        "batch": may_add,
        "replacement": may_add and has_batches,
        "outcomes": may_change and history.cohort,
        "cohort": may_change,
    }
    return visit.render(
        "dataset.html",
        view=view,
        files=list(zip(view.files, history.attachments, strict=True)),
        corrections=history.corrections,
        studies=studies,
        grants=[grant for grant in given if not grant.revoked],
        versions={version.digest: version for plan in plans for version in plan.versions},
        custodian=custodian,
        uploads=[part for part, possible in parts.items() if possible],
        analysts={row.id: row.name for row in people_in(visit.facts, view.project) if "analyst" in row.roles},
    )


def _back(visit: Visit, done: str) -> Response:
    return visit.redirect(f"/datasets/{visit.id}", done=done)


@routes.form("/datasets/{id}/files", on=dataset, heavy=True, with_file=True)
def supply(visit: Visit) -> Response:
    match visit.form.text("part"):
        case "cohort":
            datasets.supply(visit.deployment, visit.caller, visit.id, "cohort", visit.file)
        case "outcomes":
            datasets.supply(visit.deployment, visit.caller, visit.id, "outcomes", visit.file)
        case "batch" | "replacement" as part:
            batch = Batch(file=visit.file, replace_unseen=part == "replacement")
            batches.add_batch(visit.deployment, visit.caller, visit.id, batch)
        case _:
            raise Invalid("Say what the file holds.")
    return _back(visit, "supplied")


@routes.form("/datasets/{id}/grants", on=dataset)
def give_grant(visit: Visit) -> Response:
    grants.give_grant(visit.deployment, visit.caller, visit.id, checked(Grant, visit.form.given("principal")))
    return _back(visit, "granted")


@routes.form("/datasets/{id}/revocation", on=dataset)
def revoke_grant(visit: Visit) -> Response:
    grants.revoke_grant(visit.deployment, visit.caller, visit.id, as_id(visit.form.text("grant")))
    return _back(visit, "grant_revoked")


@routes.form("/datasets/{id}/declarations", on=dataset, heavy=True)
def declare(visit: Visit) -> Response:
    declaration = checked(Declaration, visit.form.given("other_patients_than", "reason"))
    declarations.declare(visit.deployment, visit.caller, visit.id, declaration)
    return _back(visit, "declared")


@routes.form("/datasets/{id}/confirmation", on=dataset)
def confirm(visit: Visit) -> Response:
    reason = checked(Reason, visit.form.given("reason")).reason
    datasets.confirm_dataset(visit.deployment, visit.caller, visit.id, reason)
    return _back(visit, "confirmed")


@routes.form("/datasets/{id}/erasure", on=dataset)
def erase(visit: Visit) -> Response:
    visit.form.require_ticked()
    erasure.erase_dataset(visit.deployment, visit.caller, visit.id, checked(Reason, visit.form.given("reason")).reason)
    return _back(visit, "erased")
