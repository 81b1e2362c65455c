"""npm's oidc-provider, on loopback. The tests hold its key too, to sign what it never would."""

import json
import shutil
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.support.services import Service

AUDIENCE, CLIENT = "foreseal-api", "foreseal-console"
CLIENT_SECRET = "a secret: with + and %"
ACCOUNTS = {
    "pipeline": {"roles": ["foreseal:analyst", "foreseal:project:Cardiology", "admin"]},
    "ward-reviewer": {"name": "Ward reviewer", "roles": ["foreseal:reviewer"]},
    "shared-desk": {"name": "Shared desk", "roles": ["foreseal:auditor"]},
    "visitor": {"name": "Visitor", "roles": ["admin"]},
}


def npm_file(path):
    """Skips the test unless that file of an npm package is installed."""
    found = Path(__file__).parents[2] / ".tools" / "node_modules" / path
    if not found.exists():
        pytest.skip("run .ci/install for the npm packages")
    return found


class Provider(Service):
    def __init__(self):
        self.package = npm_file("oidc-provider/lib/index.js")
        if not shutil.which("node"):
            pytest.skip("needs node")
        super().__init__()
        self.issuer, self.key = f"http://127.0.0.1:{self.port}", RSAKey.generate_key(2048, auto_kid=True)
        self.callbacks = ["http://testserver/console/sign-in/callback"]
        self.settings = {
            "oidc_issuer": self.issuer,
            "oidc_audience": AUDIENCE,
            "oidc_client_id": CLIENT,
            "oidc_client_secret": CLIENT_SECRET,
        }

    def prepare(self):
        workload = {"grant_types": ["client_credentials"], "response_types": [], "redirect_uris": []}
        clients = [
            {"client_id": CLIENT, "client_secret": CLIENT_SECRET, "redirect_uris": self.callbacks},
            {"client_id": "pipeline", "client_secret": self.secret, **workload},
        ]
        settings = {"port": self.port, "clients": clients, "accounts": ACCOUNTS, "audience": AUDIENCE}
        (self.folder / "settings.json").write_text(json.dumps(settings | {"keys": [self.key.as_dict(private=True)]}))

    def command(self):
        return [shutil.which("node"), Path(__file__).with_suffix(".mjs"), self.package, "settings.json"]

    def answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.issuer}/jwks", trust_env=False).is_success
        return False

    def workload_token(self, resource="urn:foreseal"):
        asked = {"grant_type": "client_credentials", "resource": resource}
        reply = httpx.post(f"{self.issuer}/token", data=asked, auth=("pipeline", self.secret), trust_env=False)
        return reply.raise_for_status().json()["access_token"]

    def signed(self, key=None, header=None, **claims):
        """A token that is good but for what is given. A claim given as None is left out."""
        now, header = int(time.time()), {"alg": "RS256", "kid": self.key.kid, **(header or {})}
        good = {"iss": self.issuer, "aud": AUDIENCE, "sub": "someone", "iat": now, "exp": now + 300}
        claims = {
            name: value
            for name, value in (good | {"roles": ["foreseal:auditor"]} | claims).items()
            if value is not None
        }
        return jwt.encode(header, claims, key or self.key, algorithms=[header["alg"]])

    def sign_in(self, address, account):
        """Does a browser's part at the provider, and returns where it is sent back to."""
        with httpx.Client(trust_env=False) as http:
            reply = http.get(address, follow_redirects=True)
            reply = http.get(reply.url, params={"account": account})
            while str(reply.next_request.url).startswith(self.issuer):
                reply = http.send(reply.next_request)
        return reply.next_request.url
