"""Refuses an oversize document before it is parsed. Files have a limit of their own, and are never held whole."""

import anyio
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foreseal.schema.errors import Invalid, TooLarge

_ARRIVAL_SECONDS = 60
_BYTES_PER_VALUE = 16
"""Values are limited too: a mebibyte of empty objects has a million faults, and listing them holds up the server."""


async def _arrived(receive: Receive, deadline: float) -> Message:
    with anyio.CancelScope(deadline=deadline):
        return await receive()
    raise Invalid(f"The document did not arrive within {_ARRIVAL_SECONDS} seconds.")


class DocumentLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].endswith("/v1/files"):
            return await self._app(scope, receive, send)
        limit = scope["app"].state.deployment.limits.document_bytes
        declared, received = int(Headers(scope=scope).get("content-length", 0)), 0
        values, most_values = 0, limit // _BYTES_PER_VALUE
        deadline = anyio.current_time() + _ARRIVAL_SECONDS

        async def limited() -> Message:
            nonlocal received, values
            if declared <= limit:
                message = await _arrived(receive, deadline)
                body = message.get("body", b"")
                received += len(body)
                values += body.count(b",") + body.count(b"{")
                if received <= limit and values > most_values:
                    raise TooLarge(
                        f"The document has more than {most_values:,} commas and objects, which is the limit."
                    )
                if received <= limit:
                    return message
            raise TooLarge(f"The document is larger than the limit of {limit:,} bytes.")

        return await self._app(scope, limited, send)
