"""What routes are handed: the deployment, the caller, and the parts of a request that many share."""

import re
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from foreseal.api.problems import documented
from foreseal.schema.access import Caller
from foreseal.schema.base import Id
from foreseal.schema.errors import Busy, Forbidden, Invalid, NotFound, TooLarge, Unauthenticated, Unavailable
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.sign_in import authenticate
from foreseal.store.queries import Cursor

T = TypeVar("T")

_bearer = HTTPBearer(auto_error=False, description="A principal's token, or a JWT of the deployment's OIDC provider.")


async def _deployment(request: Request) -> Deployment:
    deployment: Deployment = request.app.state.deployment
    return deployment


DeploymentDep = Annotated[Deployment, Depends(_deployment)]


def _caller(
    request: Request,
    deployment: DeploymentDep,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> Caller:
    if credentials is None:
        raise Unauthenticated("Send the header 'Authorization: Bearer TOKEN'.")
    caller = authenticate(deployment, credentials.credentials)
    request.state.principal = caller.id  # for the request's log line
    return caller


async def _wait(
    deployment: DeploymentDep,
    prefer: Annotated[
        str,
        Header(
            description="`wait=N` holds the reply until the evaluation ends, for up to N seconds.", examples=["wait=30"]
        ),
    ] = "",
) -> float:
    asked = re.search(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+)', prefer, re.IGNORECASE)
    return min(float(asked[1]), deployment.limits.wait_seconds) if asked else 0


CallerDep = Annotated[Caller, Depends(_caller)]
CursorDep = Annotated[Cursor, Query()]
WaitDep = Annotated[float, Depends(_wait)]
PathId = Annotated[Id, Path()]


def guarded_router(prefix: str, tag: str) -> APIRouter:
    """A router whose routes all need a token."""
    responses = documented(Unauthenticated, Forbidden, NotFound, TooLarge, Invalid, Busy, Unavailable)
    return APIRouter(prefix=prefix, tags=[tag], dependencies=[Depends(_caller)], responses=responses)


def repeatable(view: type, *errors: Any) -> dict[int | str, dict[str, Any]]:
    """OpenAPI responses for a write that may have been made before."""
    return {200: {"model": view, "description": "It was done before. Nothing changed."}, **documented(*errors)}


def answer(response: Response, outcome: tuple[T, bool]) -> T:
    """A write that changed nothing is answered with 200, instead of the route's own status."""
    view, new = outcome
    if not new:
        response.status_code = 200
    return view
