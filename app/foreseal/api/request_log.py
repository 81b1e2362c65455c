"""Gives each request an id, a log line and a count, and answers for errors that nothing else foresaw.

The line holds the route's template and ids that the service made. What a caller wrote in a path, a query string or a
body could be about a patient, so none of that is logged.
"""

import asyncio
import logging
import re
import secrets
import time
from http import HTTPMethod

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foreseal.api.metrics import Metrics
from foreseal.api.problems import problem, refusal
from foreseal.schema.errors import Unavailable
from foreseal.service.logs import request_id

logger = logging.getLogger(__name__)

_HEADER = "X-Request-ID"
_GIVEN_ID = re.compile(r"[0-9a-fA-F-]{16,64}")
_OWN_ID = re.compile(r"[a-z]{1,12}_[0-9a-f]{24}")
_PROBES = ("/healthz", "/readyz")


class RequestLog:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get(_HEADER, "")
        id, began, status = given if _GIVEN_ID.fullmatch(given) else secrets.token_hex(16), time.perf_counter(), 0

        async def labelled(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update({_HEADER: id, "X-Content-Type-Options": "nosniff"})
            await send(message)

        with_id = request_id.set(id)
        try:
            return await self._app(scope, receive, labelled)
        except BaseException as error:  # a panic in polars is no Exception
            if not status:
                await _last_resort(error, id)(scope, receive, labelled)
            if status != 500:
                raise
        finally:
            self._record(scope, status, time.perf_counter() - began)
            request_id.reset(with_id)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "OTHER"
        route = getattr(scope.get("route"), "path", "unmatched")
        self._metrics.count(method, route, status, seconds)
        if route not in _PROBES or status != 200:
            line = {
                "method": method,
                "route": route,
                "ids": [*filter(_OWN_ID.fullmatch, map(str, scope.get("path_params", {}).values()))] or None,
                "principal": scope.get("state", {}).get("principal"),
                "status": status,
                "seconds": round(seconds, 4),
            }
            logger.info("request", extra=line)


def _last_resort(error: BaseException, id: str) -> ASGIApp:
    if isinstance(error, asyncio.CancelledError):
        return refusal(Unavailable("The server is stopping. It is safe to send the request again."))
    logger.error("unforeseen error", exc_info=error)
    detail = f"Something unforeseen went wrong. The operator can look it up as request {id}."
    return problem(500, "internal_error", "Something went wrong", detail)
