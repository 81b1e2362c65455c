"""HTTP for the client: the bearer token, retries where a repeat is harmless, and problems as exceptions."""

import ipaddress
import random
import re
import time
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from foreseal.schema.errors import ForesealError, Invalid, Unauthenticated, Unavailable
from foreseal.schema.pages import Page

R = TypeVar("R", bound=BaseModel)
Filter = str | int | None
"""The value of one of a list's filters. None leaves it out."""

Auth = httpx.Auth | tuple[str, str] | Callable[[httpx.Request], httpx.Request]
"""Whatever httpx takes as `auth`."""

_PAUSES = (0.25, 0.5, 1, 2, 4, 8)  # seconds: long enough in all for a server to restart
_FIRST_CONTACT_RETRIES = 3  # a server that has never answered is more likely misnamed than restarting
_TRANSIENT = {429, 502, 503, 504}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout)
_PAGE_SIZE = 1000


class _Problem(BaseModel):
    code: str
    detail: str


class TokenFile(httpx.Auth):
    """Reads the token for each request, since a platform replaces a workload's token long before a study may end."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._headers = self._read()

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if self._path.is_file():  # a pipe can be read only once
            self._headers = self._read() or self._headers
        request.headers.update(self._headers)
        yield request

    def _read(self) -> dict[str, str]:
        return _bearer(self._path.read_text(encoding="utf-8", errors="replace"))


def _bearer(token: str) -> dict[str, str]:
    if not re.fullmatch(r"[!-~]*", token := token.strip()):
        raise Invalid("the token holds a space or a character that no token has")
    return {"Authorization": f"Bearer {token}"} if token else {}


class Transport:
    def __init__(
        self, url: str, token: str | None, auth: Auth | None, *, timeout: float, retries: int, allow_http: bool
    ) -> None:
        address = _address(url)
        local = _is_loopback(address.host)
        if address.scheme == "http" and not (local or allow_http):
            raise Invalid(
                f"{address} would carry your token and patient data unencrypted. Use https, or, on a network "
                "that you trust, set FORESEAL_ALLOW_HTTP=1"
            )
        self._pauses = [_PAUSES[min(attempt, len(_PAUSES) - 1)] for attempt in range(retries)]
        self._answered = False
        self._http = httpx.Client(
            base_url=address,
            headers=_bearer(token or ""),
            auth=auth,
            timeout=httpx.Timeout(timeout, connect=10),
            trust_env=not local,  # a proxy has no business with a server on this machine
        )

    def close(self) -> None:
        self._http.close()

    def get(self, reply: type[R], path: str, **options: Any) -> R:
        return read_reply(reply, self.send("GET", path, **options))

    def post(self, reply: type[R], path: str, document: BaseModel) -> R:
        return read_reply(reply, self.send("POST", path, json=document.model_dump(mode="json")))

    def each(self, item: type[R], path: str, **filters: Filter) -> Iterator[R]:
        asked = {name: value for name, value in filters.items() if value is not None} | {"limit": _PAGE_SIZE}
        while True:
            page: Page[R] = self.get(Page[item], path, params=asked)  # type: ignore[valid-type]
            yield from page.items
            if page.next is None or not page.items:
                return
            asked["start"] = page.next

    def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """For a request that the service answers alike however often it comes. Its `content` must be re-iterable."""
        return self._attempt(lambda: self._http.request(method, path, **options), httpx.TransportError, _TRANSIENT)

    def send_once(self, method: str, path: str, **options: Any) -> httpx.Response:
        """For a request that must not arrive twice: it is tried again only if it never left."""
        return self._attempt(lambda: self._http.request(method, path, **options), _NEVER_SENT, set())

    def _attempt(
        self,
        request: Callable[[], httpx.Response],
        faults: type[Exception] | tuple[type[Exception], ...],
        statuses: set[int],
    ) -> httpx.Response:
        pauses = iter(self._pauses if self._answered else self._pauses[:_FIRST_CONTACT_RETRIES])
        while True:
            pause = next(pauses, None)
            try:
                response = request()
            except httpx.RequestError as error:
                if pause is None or not isinstance(error, faults):
                    raise Unavailable(
                        f"no answer from {self._http.base_url}: {error or type(error).__name__}"
                    ) from None
            else:
                self._answered = True
                if response.is_success:
                    return response
                if pause is None or response.status_code not in statuses:
                    raise _refusal(response)
            time.sleep(pause * random.uniform(0.5, 1))


def read_reply(reply: type[R], response: httpx.Response) -> R:
    try:
        return reply.model_validate_json(response.content)
    except ValidationError:
        raise ForesealError(f"{response.url} did not answer as this version of Foreseal does") from None


def segment(identifier: str) -> str:
    """An id as part of a path. Anything else could reach another route."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", identifier):
        raise Invalid(f"{identifier!r} is not an id")
    return identifier


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host or address.userinfo:
        raise Invalid("the server's address must look like https://foreseal.example.org or http://127.0.0.1:8000")
    return address


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _kinds(kind: type[ForesealError] = ForesealError) -> Iterator[type[ForesealError]]:
    yield kind
    for child in kind.__subclasses__():
        yield from _kinds(child)


def _refusal(response: httpx.Response) -> ForesealError:
    """The error that the service raised, as the same class."""
    try:
        problem = _Problem.model_validate_json(response.content)
    except ValidationError:
        fallback = Unavailable if response.status_code in _TRANSIENT else ForesealError
        return fallback(f"{response.url} answered {response.status_code} {response.reason_phrase}")
    if response.status_code == httpx.codes.UNAUTHORIZED and "Authorization" not in response.request.headers:
        return Unauthenticated("no token was given. Set FORESEAL_TOKEN, or FORESEAL_TOKEN_FILE to a file that holds it")
    return next((kind for kind in _kinds() if kind.code == problem.code), ForesealError)(problem.detail)
