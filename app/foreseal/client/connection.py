"""What all the client's calls share: the server, the caller's token, and the keys that the caller trusts."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from foreseal.attest.checkpoint import open_checkpoint
from foreseal.attest.keys import load_public_key
from foreseal.client.pinning import Key, load_keys
from foreseal.client.study import Fields, parse
from foreseal.client.transport import Auth, TokenFile, Transport
from foreseal.client.uploads import Progress
from foreseal.schema.errors import Invalid
from foreseal.schema.log import PublicKeys
from foreseal.schema.standards import Standard

DEFAULT_URL = "http://127.0.0.1:8000"


class Connection:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        auth: Auth | None = None,
        keys: Key | Iterable[Key] | None = None,
        standard: Standard | Fields | None = None,
        timeout: float = 900,
        retries: int = 6,
        progress: Progress = lambda _what, _done, _total: None,
    ) -> None:
        self._keys = load_keys(filter(None, os.getenv("FORESEAL_KEY", "").split(os.pathsep)) if keys is None else keys)
        self.standard = None if standard is None else parse(Standard, standard)
        if not token and auth is None:
            token, file = os.getenv("FORESEAL_TOKEN"), os.getenv("FORESEAL_TOKEN_FILE")
            auth = TokenFile(Path(file)) if file and not token else None
        self._progress = progress
        self._transport = Transport(
            url or os.getenv("FORESEAL_URL") or DEFAULT_URL,
            token,
            auth,
            timeout=timeout,
            retries=retries,
            allow_http=os.getenv("FORESEAL_ALLOW_HTTP") == "1",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    @property
    def pinned_keys(self) -> list[Ed25519PublicKey]:
        if not self._keys:
            raise Invalid(
                "no public key is pinned, so nothing can be verified. Save the deployment's with `foreseal pin FILE`, "
                "then name that file in FORESEAL_KEY, --key or Client(keys=...)"
            )
        return list(self._keys)

    def offered_keys(self) -> list[Ed25519PublicKey]:
        """The keys that the server says are its own, newest first. Confirm their ids with its operator."""
        return [load_public_key(key.pem.encode()) for key in self._transport.get(PublicKeys, "/v1/keys").keys]

    def checkpoint(self) -> str:
        """The log's signed head, verified."""
        keys = self.pinned_keys
        note = self._transport.send("GET", "/v1/log/checkpoint").text
        open_checkpoint(note, keys)
        return note
