"""Signing in to the console, with a token or by OpenID Connect's code flow.

A session is a random secret in a cookie, of which the database keeps the hash. It carries no rights: each request reads
the principal anew, so a revocation, an expiry, a new token or a change of roles holds at once.
"""

import base64
import hashlib
import hmac
import secrets
from dataclasses import dataclass

import httpx

from foreseal.schema.access import SYSTEM, Caller
from foreseal.schema.errors import NotFound, Unauthenticated, Unavailable
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.oidc import Provider, provider_at
from foreseal.service.protocol.principals import token_hash
from foreseal.service.protocol.sign_in import admit, caller_of, token_holder
from foreseal.store.sessions import Sessions


@dataclass(frozen=True)
class SignedIn:
    caller: Caller
    name: str


def new_secret() -> str:
    return secrets.token_hex(32)


def derived(secret: str, purpose: str) -> str:
    """A value that only the holder of the secret can know, and that does not give the secret away."""
    return hmac.new(secret.encode(), purpose.encode(), "sha256").hexdigest()


def is_derived(given: object, secret: str, purpose: str) -> bool:
    expected = derived(secret, purpose).encode()
    return bool(secret) and isinstance(given, str) and hmac.compare_digest(given.encode(errors="replace"), expected)


def begin_with_token(deployment: Deployment, token: str) -> str:
    """The new session's secret."""
    holder = token_holder(deployment.facts(SYSTEM), token)
    return _begin(deployment, holder.id, holder.token_in_force)


def authorization_url(deployment: Deployment, flow: str, redirect_uri: str, *, anew: bool) -> str:
    """Where to send a browser. `flow` is a new secret that it keeps, and the state, nonce and PKCE verifier follow.

    With `anew`, the provider is to ask who is there, even if it has a session with that browser.
    """
    provider, client_id = _provider(deployment)
    if not (endpoint := provider.discovery().authorization_endpoint):
        raise Unavailable("The sign-in provider offers no sign-in for people. Use a token.")
    challenge = hashlib.sha256(derived(flow, "verifier").encode()).digest()
    request = {
        "response_type": "code",
        "client_id": client_id,
        "redirect_uri": redirect_uri,
        "scope": deployment.settings.oidc_scopes,
        "state": derived(flow, "state"),
        "nonce": derived(flow, "nonce"),
        "code_challenge": base64.urlsafe_b64encode(challenge).rstrip(b"=").decode(),
        "code_challenge_method": "S256",
        **({"prompt": "login"} if anew else {}),
    }
    return str(httpx.URL(endpoint).copy_merge_params(request))


def begin_with_code(deployment: Deployment, flow: str, redirect_uri: str, state: str, code: str) -> str:
    """The new session's secret, for a browser that has come back from the provider."""
    (provider, client_id), secret = _provider(deployment), deployment.settings.oidc_client_secret
    if not is_derived(state, flow, "state"):
        raise Unauthenticated("That sign-in was not begun in this browser, or it took too long. Try again.")
    if not code:
        raise Unauthenticated("The sign-in was cancelled, or the provider refused it.")
    grant = {"grant_type": "authorization_code", "code": code, "redirect_uri": redirect_uri}
    grant["code_verifier"] = derived(flow, "verifier")
    id_token = provider.redeem(grant, client_id, secret.get_secret_value() if secret else None)
    claims = provider.verify(id_token, client_id)
    if not is_derived(claims.get("nonce"), flow, "nonce") or claims.get("azp", client_id) != client_id:
        raise Unauthenticated("The provider's answer is for another sign-in. Try again.")
    return _begin(deployment, admit(deployment, claims).id, None)


def resume(deployment: Deployment, secret: str) -> SignedIn | None:
    """None if the session has ended, or never was."""
    session, facts = _sessions(deployment).resume(token_hash(secret)), deployment.facts(SYSTEM)
    if session is None:
        return None
    row = facts.principals.get(session.principal)
    trusted = row.token_in_force == session.token_hash and row.issuer in (None, deployment.settings.oidc_issuer)
    if row.revoked or row.expired or not row.roles or not trusted:
        end(deployment, secret)  # or its visits would keep it live until the principal's rights came back
        return None
    return SignedIn(caller_of(facts, row), row.name)


def end(deployment: Deployment, secret: str) -> None:
    _sessions(deployment).end(token_hash(secret))


def _begin(deployment: Deployment, principal: str, token: str | None) -> str:
    secret = new_secret()
    _sessions(deployment).begin(token_hash(secret), principal, token)
    return secret


def _sessions(deployment: Deployment) -> Sessions:
    return Sessions(deployment.database, deployment.settings)


def _provider(deployment: Deployment) -> tuple[Provider, str]:
    """With the console's client id."""
    settings = deployment.settings
    if not (settings.oidc_issuer and settings.oidc_client_id):
        raise NotFound("This deployment has no single sign-on. Use a token.")
    return provider_at(settings.oidc_issuer), settings.oidc_client_id
