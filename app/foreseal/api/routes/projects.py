"""/v1/projects"""

from typing import Annotated

from fastapi import Response

from foreseal.api.dependencies import CallerDep, CursorDep, DeploymentDep, PathId, answer, guarded_router, repeatable
from foreseal.api.examples import example
from foreseal.schema.errors import Conflict
from foreseal.schema.pages import Page
from foreseal.schema.projects import Member, Project, ProjectStandard, ProjectView
from foreseal.service.protocol import projects

router = guarded_router("/v1/projects", "Projects")


@router.post("", status_code=201, responses=repeatable(ProjectView, Conflict))
def create_project(
    deployment: DeploymentDep, caller: CallerDep, response: Response, body: Annotated[Project, example("project")]
) -> ProjectView:
    """Admins only. What is registered in a project is hidden from everyone but its members and the admins."""
    return answer(response, projects.create_project(deployment, caller, body))


@router.get("")
def list_projects(deployment: DeploymentDep, caller: CallerDep, cursor: CursorDep) -> Page[ProjectView]:
    return projects.list_projects(deployment, caller, cursor)


@router.get("/{id}")
def get_project(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> ProjectView:
    return projects.get_project(deployment, caller, id)


@router.post("/{id}/standard", status_code=201, responses=repeatable(ProjectView))
def set_project_standard(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[ProjectStandard, example("project_standard")],
) -> ProjectView:
    """Admins only. Each report keeps the standard that held at its unblinding."""
    return answer(response, projects.set_standard(deployment, caller, id, body.standard))


@router.post("/{id}/members", status_code=201, responses=repeatable(ProjectView))
def add_member(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Member, example("grant")],
) -> ProjectView:
    """Admins only."""
    return answer(response, projects.set_membership(deployment, caller, id, body.principal, belongs=True))


@router.delete("/{id}/members/{principal}", status_code=204)
def remove_member(deployment: DeploymentDep, caller: CallerDep, id: PathId, principal: PathId) -> None:
    """Admins only. What the member registered stays in the project."""
    projects.set_membership(deployment, caller, id, principal, belongs=False)
