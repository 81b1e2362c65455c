"""/v1/principals"""

from typing import Annotated

from fastapi import Response

from foreseal.api.dependencies import CallerDep, CursorDep, DeploymentDep, PathId, answer, guarded_router, repeatable
from foreseal.api.examples import example
from foreseal.api.problems import documented
from foreseal.schema.errors import Conflict
from foreseal.schema.pages import Page
from foreseal.schema.principals import Expiry, IssuedToken, Principal, PrincipalView, Roles
from foreseal.service.protocol import principals

router = guarded_router("/v1/principals", "Principals")


@router.post("", status_code=201)
def create_principal(
    deployment: DeploymentDep, caller: CallerDep, body: Annotated[Principal, example("principal")]
) -> IssuedToken:
    """Admins only. The token is shown once."""
    return principals.create_principal(deployment, caller, body)


@router.get("")
def list_principals(deployment: DeploymentDep, caller: CallerDep, cursor: CursorDep) -> Page[PrincipalView]:
    return principals.list_principals(deployment, caller, cursor)


@router.get("/me")
def get_own_principal(deployment: DeploymentDep, caller: CallerDep) -> PrincipalView:
    return principals.get_principal(deployment, caller, caller.id)


@router.get("/{id}")
def get_principal(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> PrincipalView:
    return principals.get_principal(deployment, caller, id)


@router.post("/{id}/token", status_code=201, responses=documented(Conflict))
def replace_token(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> IssuedToken:
    """Admins only. The old token stops working at once."""
    return principals.replace_token(deployment, caller, id)


@router.post("/{id}/roles", status_code=201, responses=repeatable(PrincipalView, Conflict))
def set_roles(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Roles, example("roles")],
) -> PrincipalView:
    """Admins only. The roles replace those that the principal had, and its token stays the same."""
    return answer(response, principals.set_roles(deployment, caller, id, body.roles))


@router.post("/{id}/expiry", status_code=201, responses=repeatable(PrincipalView, Conflict))
def set_expiry(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Expiry, example("expiry")],
) -> PrincipalView:
    """Admins only. A later time lets a principal that has expired work again, with the same token."""
    return answer(response, principals.set_expiry(deployment, caller, id, body.expires_at))


@router.delete("/{id}", status_code=204, responses=documented(Conflict))
def revoke_principal(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> None:
    """Admins only. What the principal registered stays."""
    principals.revoke_principal(deployment, caller, id)
