"""What every page and form of the console passes through, so that none can forget it.

1. A form from another site is refused, by the browser's own word on where it comes from.
2. Whoever has no session is sent to sign in.
3. A form must hold the token that is derived from the session's secret.
4. A refusal is shown on the page that held the form, with all that was filled in.
5. No reply may run a script, be framed or be cached.
"""

import logging
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import TypeVar

import anyio
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from foreseal.api.heavy_work import heavy as in_turn
from foreseal.api.problems import status_of
from foreseal.console.bodies import FIELD_BYTES, FormWithFile, arriving, read_fields
from foreseal.console.visit import HOME, SESSION_COOKIE, Visit
from foreseal.schema.errors import Forbidden, ForesealError, Invalid, Misconfigured, NotFound
from foreseal.service.logs import cause_of, request_id
from foreseal.service.protocol import files, sessions

logger = logging.getLogger(__name__)

Handler = Callable[[Visit], Response]
H = TypeVar("H", bound=Handler)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, a browser would not name its origin to us either
    "Cache-Control": "no-store",
}


class _Forged(Forbidden):
    """What such a form held is never shown again, since the visitor may not have written it."""


class Routes:
    """A `heavy` handler reads or reviews a table, and takes its turn with the API's requests that do."""

    def __init__(self) -> None:
        self.all: list[Route] = []

    def page(self, path: str, *, public: bool = False, heavy: bool = False) -> Callable[[H], H]:
        return self._adding("GET", path, None, public=public, heavy=heavy, with_file=False)

    def form(
        self, path: str, *, on: Handler, public: bool = False, heavy: bool = False, with_file: bool = False
    ) -> Callable[[H], H]:
        """`on` is the page that holds the form."""
        return self._adding("POST", path, on, public=public, heavy=heavy, with_file=with_file)

    def _adding(
        self, method: str, path: str, on: Handler | None, *, public: bool, heavy: bool, with_file: bool
    ) -> Callable[[H], H]:
        def add(handler: H) -> H:
            async def run(each: Handler, visit: Visit) -> Response:
                return await (in_turn(each)(visit) if heavy else run_in_threadpool(each, visit))

            async def answer(visit: Visit) -> Response:
                if on:
                    _refuse_other_sites(visit.request)
                if not public and not await run_in_threadpool(_resume, visit):
                    return _to_sign_in(visit)
                if on is None:
                    return await run(handler, visit)
                try:
                    await _receive(visit, public=public, with_file=with_file)
                    return await run(handler, visit)
                except ForesealError as error:
                    if isinstance(error, _Forged | NotFound):
                        raise
                    status, visit.refusal = explain(error)
                response = await run(on, visit)
                response.status_code = status
                return response

            async def endpoint(request: Request) -> Response:
                visit = Visit(request)
                try:
                    response = await answer(visit)
                except Exception as error:
                    response = _error_page(visit, error)
                for name, value in _HEADERS.items():
                    response.headers.setdefault(name, value)
                return response

            self.all.append(Route(HOME + path, endpoint, methods=[method], name=handler.__name__))
            return handler

        return add


def explain(error: Exception) -> tuple[int, str]:
    """The status, and what a person is told. What only the operator may know is logged."""
    if isinstance(error, Misconfigured):
        logger.error("%s", error)
        return 503, "The service needs its operator. Its own logs say why."
    if not isinstance(error, ForesealError):
        logger.error("unforeseen error", exc_info=error)
        return 500, f"Something unforeseen went wrong. The operator can look it up as request {request_id.get()}."
    if (status := status_of(type(error))) >= HTTPStatus.INTERNAL_SERVER_ERROR:
        logger.warning("%s", error, extra={"cause": cause_of(error)})
    return 403 if status == HTTPStatus.UNAUTHORIZED else status, str(error)  # a 401 would ask for a bearer token


def _error_page(visit: Visit, error: Exception) -> Response:
    status, detail = explain(error)
    visit.refusal = None
    response = visit.render("error.html", status=status, detail=detail)
    response.status_code = status
    return response


def _refuse_other_sites(request: Request) -> None:
    """A browser sends Sec-Fetch-Site over https, and Origin in any case. What sends neither is no browser."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    own = site in ("same-origin", "none") if site else not origin or origin.partition("://")[2] == request.url.netloc
    if not own:
        raise _Forged("That form came from another site, so nothing was done.")


def _resume(visit: Visit) -> bool:
    visit.secret = visit.request.cookies.get(SESSION_COOKIE, "")
    visit.signed_in = sessions.resume(visit.deployment, visit.secret) if visit.secret else None
    if visit.signed_in:
        visit.request.state.principal = visit.caller.id  # for the request's log line
    return visit.signed_in is not None


def _to_sign_in(visit: Visit) -> Response:
    request = visit.request
    address = request.headers.get("referer", "") if request.method == "POST" else str(request.url)
    page = "/" + address.partition("://")[2].partition("/")[2]
    next = page.removeprefix(visit.base) if page.startswith(visit.base) else None
    return visit.redirect("/sign-in", next=next, done=visit.secret and "ended")


async def _receive(visit: Visit, *, public: bool, with_file: bool) -> None:
    request, deployment = visit.request, visit.deployment
    if public:
        visit.as_visitor()
    try:
        if with_file:
            visit.caller.require("custodian", "analyst")
            files.refuse_oversize(deployment, int(request.headers.get("content-length", 0)) - FIELD_BYTES)
            threads = request.app.state.upload_threads
            await anyio.to_thread.run_sync(_store_file, visit, await arriving(request), limiter=threads)
        else:
            visit.form = await read_fields(request, FIELD_BYTES if public else deployment.limits.document_bytes)
            _require_token(visit)
    except ClientDisconnect:
        raise Invalid("The connection closed before the form was complete.") from None


def _store_file(visit: Visit, chunks: Iterator[bytes]) -> None:
    sent = FormWithFile(visit.request.headers.get("content-type", ""), chunks)
    visit.form = sent.fields
    _require_token(visit)
    if not sent.filename:
        raise Invalid("Choose a file first.")
    name = "".join(filter(str.isprintable, sent.filename)).strip()[:200] or "upload"
    visit.upload, _ = files.upload(visit.deployment, visit.caller, name, sent.content())


def _require_token(visit: Visit) -> None:
    if not sessions.is_derived(visit.form.get("form_token"), visit.secret, "form"):
        raise _Forged("That form is out of date, so nothing was done. Go back, load the page again, and resend it.")
