"""/v1/principals"""

from typing import Annotated

from foreseal.api.dependencies import CallerDep, CursorDep, DeploymentDep, PathId, guarded_router
from foreseal.api.examples import example
from foreseal.api.problems import documented
from foreseal.schema.errors import Conflict
from foreseal.schema.pages import Page
from foreseal.schema.principals import IssuedToken, Principal, PrincipalView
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


@router.delete("/{id}", status_code=204, responses=documented(Conflict))
def revoke_principal(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> None:
    """Admins only. What the principal registered stays."""
    principals.revoke_principal(deployment, caller, id)
