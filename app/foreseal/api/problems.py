"""Errors as RFC 9457 problem details."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match

from foreseal.schema import errors
from foreseal.schema.base import Record
from foreseal.schema.faults import describe_faults
from foreseal.service.logs import cause_of

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

STATUSES: dict[type[errors.ForesealError], int] = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    errors.Busy: 429,
    errors.MissingExtra: 501,
    errors.NeedsNewer: 501,
    errors.Unavailable: 503,
}
_FAULTS_READ = 1000
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "1"}}


class Problem(Record):
    type: str
    title: str
    status: int
    code: str
    """Stable: programs may depend on it."""
    detail: str


def status_of(kind: type[errors.ForesealError]) -> int:
    return next((status for base, status in STATUSES.items() if issubclass(kind, base)), 500)


def documented(*kinds: type[errors.ForesealError]) -> dict[int | str, dict[str, Any]]:
    """OpenAPI responses for a route that can raise these."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {
            "description": " ".join(f"`{kind.code}`: {kind.title}." for kind in kinds if status_of(kind) == status),
            "content": content,
        }
        for status in sorted(set(map(status_of, kinds)))
    }


def problem(status: int, code: str, title: str, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    body = Problem(type=f"urn:foreseal:problem:{code}", title=title, status=status, code=code, detail=detail)
    return JSONResponse(body.model_dump(), status, headers or _HEADERS.get(status), MEDIA_TYPE)


def refusal(error: errors.ForesealError) -> JSONResponse:
    return problem(status_of(type(error)), error.code, error.title, str(error))


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(errors.ForesealError)
    async def refused(_: Request, error: errors.ForesealError) -> JSONResponse:
        if isinstance(error, errors.Misconfigured):  # its message is for the operator alone
            logger.error("%s", error)
            return refusal(errors.Unavailable("The service needs its operator. Its own logs say why."))
        if status_of(type(error)) >= HTTPStatus.INTERNAL_SERVER_ERROR:
            logger.warning("%s", error, extra={"cause": cause_of(error)})
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return refusal(errors.Invalid(describe_faults(error.errors()[:_FAULTS_READ])))

    @app.exception_handler(ClientDisconnect)
    async def cut_short(_: Request, error: ClientDisconnect) -> JSONResponse:
        return refusal(errors.Invalid("The connection closed before the body was complete."))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> JSONResponse:
        if isinstance(error.__cause__, errors.ForesealError):
            return refusal(error.__cause__)
        if error.status_code == HTTPStatus.BAD_REQUEST:  # FastAPI's answer to a body that is not UTF-8, or too deep
            return refusal(errors.Invalid("The body cannot be read as JSON."))
        status = HTTPStatus(error.status_code)
        headers = {"Allow": _allowed_methods(request)} if status == HTTPStatus.METHOD_NOT_ALLOWED else error.headers
        return problem(status, status.name.lower(), status.phrase, f"{status.description}.", headers)


def _allowed_methods(request: Request) -> str:
    """The methods of every route at this path. Starlette names only those of the first route."""
    scopes = {method: {**request.scope, "method": method} for method in ("GET", "POST", "DELETE")}
    routes = request.app.routes
    return ", ".join(
        name for name, scope in scopes.items() if any(each.matches(scope)[0] == Match.FULL for each in routes)
    )
