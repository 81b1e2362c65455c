"""The console's routes, and where it joins the API's application."""

from starlette.datastructures import Headers
from starlette.responses import RedirectResponse
from starlette.routing import Match, Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from foreseal.console.pages import (
    datasets,
    inbox,
    log,
    models,
    new_dataset,
    people,
    plans,
    projects,
    reports,
    sign_in,
    webhooks,
)
from foreseal.console.routing import Routes
from foreseal.console.visit import HOME, Visit
from foreseal.schema.errors import NotFound

_rest = Routes()


@_rest.page("/{rest:path}", public=True)
def _unknown(visit: Visit) -> RedirectResponse:
    if not visit.request.path_params["rest"]:
        return visit.redirect("")
    raise NotFound("There is no such page.")


_PARTS = (sign_in, inbox, plans, reports, new_dataset, datasets, models, log, people, projects, webhooks)
ROUTES = [route for part in _PARTS for route in part.routes.all]


class WithConsole:
    """Serves /console, and sends a browser at / there. The API gets all else, and never reads the console's cookie."""

    def __init__(self, app: ASGIApp) -> None:
        self._api = app
        self._console = Router([*ROUTES, *_rest.all], redirect_slashes=False)
        self._own = [Route(HOME, self._console), Route(HOME + "/{rest:path}", self._console)]
        self._root = Route("/", self._console, methods=["GET"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._api
        if any(route.matches(scope)[0] == Match.FULL for route in self._own):
            app = self._console
        elif self._root.matches(scope)[0] == Match.FULL and "text/html" in Headers(scope=scope).get("accept", ""):
            app = RedirectResponse(scope.get("root_path", "") + HOME, 303)
        await app(scope, receive, send)
