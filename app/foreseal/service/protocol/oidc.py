"""The organisation's OpenID Connect provider: its addresses and keys, and the checks on what it signs.

Only the configured issuer is ever asked for keys. Nothing in a token says where they come from.
"""

import logging
import math
import threading
import time
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import quote_plus, urlsplit

import httpx
from joserfc import jwt
from joserfc.errors import ClaimError, ExpiredTokenError, InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from foreseal.schema.errors import Unauthenticated, Unavailable
from foreseal.settings import LOOPBACK, is_private_channel

logger = logging.getLogger(__name__)

Claims = dict[str, Any]

_SIGNATURES = JWSRegistry(
    # With a shared secret such as HS256's, anyone who can check a token can also make one.
    algorithms=[*(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA", "Ed25519"],
    strict_check_header=False,  # providers add fields of their own
)
_TYPES = ("jwt", "at+jwt")
"""A provider signs other things too, such as notices of a sign-out."""
_LEEWAY_SECONDS = 30
_REQUEST_SECONDS = 10
_WAIT_SECONDS = 3
"""For another request's fetch. A provider that hangs must not hold every thread of the server."""
_FRESH_SECONDS, _STALE_SECONDS = 300, 3600
"""Keys are fetched again after the first. While the provider is down, they serve until the second."""
_PAUSE_SECONDS = 10
"""Between two fetches, so that tokens with made-up key ids cannot flood the provider."""
_DOWN = "The sign-in provider cannot be reached, or its answer cannot be used. Try again shortly."


@dataclass(frozen=True)
class Discovery:
    authorization_endpoint: str | None
    """A provider for workloads alone, such as a Kubernetes cluster, has neither of the two."""
    token_endpoint: str | None
    keys: KeySet
    fetched_at: float


class Provider:
    def __init__(self, issuer: str) -> None:
        self.issuer = issuer
        self._known: Discovery | None = None
        self._asked_at = -math.inf
        self._asking = threading.Lock()

    def verify(self, token: str, audience: str) -> Claims:
        """The claims of a token that this provider signed for that audience, and that is in force."""
        required = jwt.JWTClaimsRegistry(
            leeway=_LEEWAY_SECONDS,
            iss={"essential": True, "value": self.issuer},
            aud={"essential": True, "value": audience},
            sub={"essential": True},
            exp={"essential": True},
            iat={"essential": True},
        )
        try:
            try:
                opened = jwt.decode(token, lambda _: self.discovery().keys, registry=_SIGNATURES)
            except InvalidKeyIdError:  # the provider may have a new key
                opened = jwt.decode(token, self.discovery(max_age=0).keys, registry=_SIGNATURES)
        except (JoseError, ValueError, TypeError, RecursionError):
            raise Unauthenticated("That token does not have a signature of the sign-in provider's.") from None
        if opened.header.get("typ", "jwt").lower().removeprefix("application/") not in _TYPES:
            raise Unauthenticated("That is neither an access token nor an ID token.")
        try:
            required.validate(opened.claims)
        except ExpiredTokenError:
            raise Unauthenticated("That token has expired. Get a new one from the sign-in provider.") from None
        except ClaimError as error:
            raise Unauthenticated(f"The token's claim '{error.claim}' is missing, or is not as required.") from None
        return opened.claims

    def redeem(self, grant: dict[str, str], client_id: str, client_secret: str | None) -> str:
        """The ID token for an authorization code."""
        secret = httpx.BasicAuth(quote_plus(client_id), quote_plus(client_secret)) if client_secret else None
        try:
            with self._http() as http:
                address = self.discovery().token_endpoint or ""
                reply = http.post(address, data=grant | {"client_id": client_id}, auth=secret or httpx.Auth())
            if not reply.is_client_error:
                return str(reply.raise_for_status().json()["id_token"])
        except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
            raise Unavailable(_DOWN) from error
        logger.warning("The sign-in provider refused a code", extra={"status": reply.status_code})
        raise Unauthenticated("The sign-in provider did not confirm the sign-in. Try again.")

    def discovery(self, max_age: float = _FRESH_SECONDS) -> Discovery:
        # One request asks the provider. The others wait for it only if they have nothing to go on with.
        patience = _WAIT_SECONDS if not max_age or self._age() > _STALE_SECONDS else 0
        if self._age() >= max_age and self._asking.acquire(timeout=patience):
            try:
                self._refresh()
            finally:
                self._asking.release()
        if self._known is None or self._age() > _STALE_SECONDS:
            raise Unavailable(_DOWN)
        return self._known

    def _age(self) -> float:
        return time.monotonic() - self._known.fetched_at if self._known else math.inf

    def _refresh(self) -> None:
        if time.monotonic() - self._asked_at < _PAUSE_SECONDS:
            return
        try:
            self._known = self._fetch()
        except (httpx.HTTPError, httpx.InvalidURL, JoseError, ValueError, KeyError, TypeError, AttributeError) as error:
            logger.error("The sign-in provider's keys cannot be fetched: %s: %s", type(error).__name__, error)
        self._asked_at = time.monotonic()

    def _fetch(self) -> Discovery:
        with self._http() as http:
            found = http.get(f"{self.issuer.rstrip('/')}/.well-known/openid-configuration").raise_for_status().json()
            if found["issuer"] != self.issuer:
                raise ValueError(f"it calls itself {found['issuer']}, so FORESEAL_OIDC_ISSUER must be exactly that")
            endpoints = found.get("authorization_endpoint"), found.get("token_endpoint")
            if not all(map(is_private_channel, filter(None, [found["jwks_uri"], *endpoints]))):
                raise ValueError("it names an address that is not https")
            keys = KeySet.import_key_set(http.get(found["jwks_uri"]).raise_for_status().json())
        return Discovery(*endpoints, keys, time.monotonic())

    def _http(self) -> httpx.Client:
        """It follows the proxy and the certificate authorities that the environment names, but not to this machine."""
        return httpx.Client(timeout=_REQUEST_SECONDS, trust_env=urlsplit(self.issuer).hostname not in LOOPBACK)


provider_at = lru_cache(Provider)
