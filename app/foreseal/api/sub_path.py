"""Serving under a sub-path, whether or not the proxy takes it off the requests that it passes on."""

import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

_PREFIX = re.compile(r"(/(?!\.\.?(/|$))[A-Za-z0-9._~-]+)+")
"""It goes into links and redirects, so it must not be able to lead anywhere else."""


class SubPath:
    """Sets `root_path`, from the setting or else from X-Forwarded-Prefix. As ASGI says, `path` then starts with it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            forwarded = Headers(scope=scope).get("X-Forwarded-Prefix", "").rstrip("/")
            prefix = scope["app"].state.deployment.settings.root_path or forwarded
            if _PREFIX.fullmatch(prefix):
                path = scope["path"]
                rest = path.removeprefix(prefix) if f"{path}/".startswith(f"{prefix}/") else path
                scope.update(root_path=prefix, path=prefix + (rest or "/"))
        await self._app(scope, receive, send)
