"""Where the console joins the API's application."""

from starlette.types import ASGIApp, Receive, Scope, Send


class WithConsole:
    """The place of the console among the middleware: inside the request log, outside the limit on documents."""

    def __init__(self, app: ASGIApp) -> None:
        self._api = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._api(scope, receive, send)
