"""Projects, their members and their standards. Only an admin changes them."""

from collections.abc import Sequence

from foreseal.engine.planning.metric_names import check_standard
from foreseal.schema.access import Caller
from foreseal.schema.errors import Conflict
from foreseal.schema.faults import named_by
from foreseal.schema.pages import Page
from foreseal.schema.projects import Project, ProjectView
from foreseal.schema.standards import Standard
from foreseal.service.deployment import Deployment
from foreseal.store.ids import new_id
from foreseal.store.queries import Cursor, Facts
from foreseal.store.tables import Membership, PrincipalRow, ProjectRow


def create_project(deployment: Deployment, caller: Caller, project: Project) -> tuple[ProjectView, bool]:
    """The project, and whether it is new."""
    caller.require("admin")
    check_standard(project.standard)
    facts, row = deployment.facts(caller), ProjectRow(id=new_id("project"), document=project)
    with deployment.log.writing(caller) as writing:
        for same in facts.projects.all():
            if same.document == project:
                return get_project(deployment, caller, same.id), False
            if same.document.name.casefold() == project.name.casefold():
                raise Conflict(f"{same.id} has that name already.")
        writing.record(row, "project_created", row.id)
    return get_project(deployment, caller, row.id), True


def set_standard(
    deployment: Deployment, caller: Caller, id: str, standard: Standard | None
) -> tuple[ProjectView, bool]:
    """The project, and whether anything changed. Each report keeps the standard that held at its unblinding."""
    caller.require("admin")
    check_standard(standard)
    with deployment.log.writing(caller) as writing:
        before = deployment.facts(caller).projects.get(id).document
        if changed := before.standard != standard:
            writing.record(
                ProjectRow(id=id, document=before.model_copy(update={"standard": standard})), "project_changed", id
            )
    return get_project(deployment, caller, id), changed


def set_membership(
    deployment: Deployment, caller: Caller, id: str, principal: str, *, belongs: bool
) -> tuple[ProjectView, bool]:
    """The project, and whether anything changed."""
    caller.require("admin")
    facts = deployment.facts(caller)
    facts.projects.get(id)
    with named_by("principal"):
        facts.principals.get(principal)
    with deployment.log.writing(caller) as writing:
        if changed := (id in facts.projects.of_member(principal)) != belongs:
            row = Membership(project=id, member=principal, belongs=int(belongs))
            writing.record(row, "member_added" if belongs else "member_removed", id, member=principal)
    return get_project(deployment, caller, id), changed


def get_project(deployment: Deployment, caller: Caller, id: str) -> ProjectView:
    facts = deployment.facts(caller)
    return _views(facts, [facts.projects.get(id)])[0]


def list_projects(deployment: Deployment, caller: Caller, cursor: Cursor) -> Page[ProjectView]:
    facts = deployment.facts(caller)
    found = facts.projects.listed(cursor)
    return found.page(_views(facts, found.items))


def people_in(facts: Facts, project: str | None) -> list[PrincipalRow]:
    """Whether an admin added them or their provider did, by name. Everyone is in the default project."""
    added = facts.projects.members([project])[project] if project else []
    people = [
        row for row in facts.principals.active() if not project or row.id in added or project in (row.projects or [])
    ]
    return sorted(people, key=lambda row: row.name.casefold())


def require_member(facts: Facts, project: str | None) -> None:
    """For the project that a document names."""
    if project:
        with named_by("project"):
            facts.projects.get(project)


def _views(facts: Facts, rows: Sequence[ProjectRow]) -> list[ProjectView]:
    members = facts.projects.members([row.id for row in rows])
    return [ProjectView(**dict(row.document), id=row.id, members=members[row.id]) for row in rows]
