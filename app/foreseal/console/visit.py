"""One request to the console: who made it, what they sent, and the ways to answer."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from pydantic import TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from foreseal.console.forms import Fields
from foreseal.console.templating import TEMPLATES
from foreseal.schema.access import Caller
from foreseal.schema.base import Id
from foreseal.schema.datasets import FileView
from foreseal.schema.errors import NotFound
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.sessions import SignedIn, derived, new_secret
from foreseal.store.queries import Facts

HOME = "/console"
SESSION_COOKIE, VISITOR_COOKIE = "foreseal_session", "foreseal_visitor"
PAGE_SIZE = 25

_IDS = TypeAdapter(Id)


@dataclass
class Visit:
    request: Request
    signed_in: SignedIn | None = None
    secret: str = ""
    """What the token in each form is derived from: the session's secret or, before there is one, the visitor's."""
    form: Fields = field(default_factory=Fields)
    upload: FileView | None = None
    refusal: str | None = None
    """Why what was sent is refused. The page that held the form shows it, with the form as it was filled in."""
    _names: dict[str, str] = field(default_factory=dict)

    @property
    def deployment(self) -> Deployment:
        deployment: Deployment = self.request.app.state.deployment
        return deployment

    @property
    def caller(self) -> Caller:
        assert self.signed_in is not None
        return self.signed_in.caller

    @cached_property
    def facts(self) -> Facts:
        return self.deployment.facts(self.caller)

    @cached_property
    def query(self) -> Fields:
        return Fields(self.request.query_params.multi_items())

    @property
    def id(self) -> str:
        """The one in the path."""
        return as_id(self.request.path_params["id"])

    @property
    def file(self) -> str:
        """The id of the file that came with the form."""
        assert self.upload is not None
        return self.upload.id

    @property
    def base(self) -> str:
        return str(self.request.scope.get("root_path", "")) + HOME

    @property
    def path(self) -> str:
        """Within the console."""
        return str(self.request.scope["path"]).removeprefix(self.base)

    @property
    def form_token(self) -> str:
        return derived(self.secret, "form")

    @property
    def paging(self) -> dict[str, object]:
        return {**self.query.given("start"), "limit": PAGE_SIZE, "order": "newest"}

    def url(self, path: str = "", /, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
        return self.base + path + (given and f"?{given}")

    def page_from(self, start: int | None) -> str:
        """This list with its filters, from another place."""
        return self.url(self.path, **{**self.query, "start": start, "done": None})

    def sent_to(self, path: str) -> Fields | None:
        """What was filled in, if the form that posts there was just refused."""
        return self.form if self.refusal and self.form and path == self.path else None

    def name_of(self, principal: str) -> str:
        if principal not in self._names:
            self._names[principal] = next((row.name for row in self.facts.principals.among([principal])), principal)
        return self._names[principal]

    @cached_property
    def projects(self) -> dict[str, str]:
        """The names of those that the caller can see."""
        return {row.id: row.document.name for row in self.facts.projects.all()}

    def render(self, template: str, /, **context: Any) -> HTMLResponse:
        return HTMLResponse(TEMPLATES.get_template(template).render(visit=self, **context))

    def redirect(self, path: str, /, **query: object) -> RedirectResponse:
        return RedirectResponse(self.url(path, **query), 303)

    def set_cookie(self, response: Response, name: str, value: str, seconds: int | None = None) -> None:
        """The path keeps it from the API. `Lax` lets a link in an email lead to a page without a new sign-in."""
        secure = self.origin.startswith("https:")
        response.set_cookie(name, value, seconds, path=self.base, secure=secure, httponly=True, samesite="lax")

    @cached_property
    def origin(self) -> str:
        """The scheme and host that the browser sees. Only its own cookie and its own sign-in depend on it."""
        headers, url = self.request.headers, self.request.url
        if (stated := headers.get("origin", "")).startswith(("http://", "https://")):
            return stated
        return f"{'https' if headers.get('x-forwarded-proto') == 'https' else url.scheme}://{url.netloc}"

    def as_visitor(self) -> None:
        """For the forms that begin a session."""
        self.secret = self.request.cookies.get(VISITOR_COOKIE, "")
        if len(self.secret) != 64 or not (self.secret.isascii() and self.secret.isalnum()):
            self.secret = new_secret()


def as_id(text: str) -> str:
    try:
        return _IDS.validate_python(text)
    except ValidationError:
        raise NotFound("There is nothing with that id.") from None
