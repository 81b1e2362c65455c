"""The console's routes, and where it joins the API's application."""

import re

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

_PARTS = (sign_in, inbox, plans, reports, new_dataset, datasets, models, log, people, projects, webhooks)
ROUTES = [route for part in _PARTS for route in part.routes.all]

_IN_THE_API = re.compile(
    r"/v1(/(?:evaluations|plans|datasets|models|projects)/[a-z]+_\w+(?:/report\.pdf)?)(?:/(?:report|plan)(?:\.html)?)?",
    re.ASCII,
)
"""Addresses that people pass on. The group is the console's page for the same thing."""

_rest = Routes()


@_rest.page("/{rest:path}", public=True)
def _unknown(visit: Visit) -> RedirectResponse:
    """A refused form leaves its address in the browser, from where it leads to the nearest page above it."""
    path = visit.path
    if path != "/" and not _has_route("POST", path):
        raise NotFound("There is no such page.")
    while not _has_route("GET", path):
        path = path.rpartition("/")[0]
    return visit.redirect(path)


def _has_route(method: str, path: str) -> bool:
    return any(method in (route.methods or ()) and route.path_regex.fullmatch(HOME + path) for route in ROUTES)


class WithConsole:
    """Serves /console, and sends browsers there. The API gets all else, and never reads the console's cookie."""

    def __init__(self, app: ASGIApp) -> None:
        self._api = app
        self._console = Router([*ROUTES, *_rest.all], redirect_slashes=False)
        self._own = [Route(HOME, self._console), Route(HOME + "/{rest:path}", self._console)]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._api
        if any(route.matches(scope)[0] == Match.FULL for route in self._own):
            app = self._console
        elif page := _page_for_a_browser(scope):
            app = RedirectResponse(page, 303)
        await app(scope, receive, send)


def _page_for_a_browser(scope: Scope) -> str | None:
    """Where the API has nothing to tell a browser but that it needs a bearer token."""
    if scope.get("method") != "GET" or "text/html" not in (headers := Headers(scope=scope)).get("accept", ""):
        return None
    root: str = scope.get("root_path", "")
    if (path := scope["path"].removeprefix(root)) == "/":
        return root + HOME
    shared = None if "authorization" in headers else _IN_THE_API.fullmatch(path)
    return root + HOME + shared[1] if shared else None
