"""Refuses an oversize document before it is parsed. Files have a limit of their own, and are never held whole."""

import anyio
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foreseal.schema.errors import Invalid, TooLarge

_ARRIVAL_SECONDS = 60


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
        deadline = anyio.current_time() + _ARRIVAL_SECONDS

        async def limited() -> Message:
            nonlocal received
            if declared <= limit:
                message = await _arrived(receive, deadline)
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            raise TooLarge(f"The document is larger than the limit of {limit:,} bytes.")

        return await self._app(scope, limited, send)
