"""The deployment's keys: one signs reports and checkpoints, one wraps the key of every blob.

Their folder may hold any number of each kind, and the log says which two are in force. So a rotation only adds a
file and commits one transaction: no crash can leave the files and the database at odds.
"""

import hmac
import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import sqlalchemy as sa
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.keywrap import aes_key_unwrap, aes_key_wrap

from foreseal.attest.keys import key_id
from foreseal.schema.errors import Misconfigured
from foreseal.settings import Settings
from foreseal.store.database import Database
from foreseal.store.durable import create_secret
from foreseal.store.tables import KeyEpoch

Key = TypeVar("Key")

KEYS_FOLDER = "keys"
EPOCH = sa.select(KeyEpoch.signing_key, KeyEpoch.wrapping_key).order_by(KeyEpoch.entry.desc()).limit(1)


@dataclass(frozen=True)
class Kind(Generic[Key]):
    name: str
    suffix: str
    form: str
    generate: Callable[[], bytes]
    parse: Callable[[bytes], Key]
    identify: Callable[[Key], str]

    def create(self, folder: Path) -> Path:
        path = folder / f"{self.name}-{secrets.token_hex(4)}{self.suffix}"
        create_secret(path, self.generate())
        return path

    def load(self, folder: Path) -> dict[str, tuple[Path, Key]]:
        """Every key of this kind in the folder, by its id."""
        keys = {path: self._read(path) for path in sorted(folder.glob(f"{self.name}*{self.suffix}"))}
        return {self.identify(key): (path, key) for path, key in keys.items()}

    def _read(self, path: Path) -> Key:
        try:
            return self.parse(path.read_bytes())
        except OSError as error:
            raise Misconfigured(f"Cannot read {path}: {error.strerror}.") from None
        except (ValueError, TypeError, UnsupportedAlgorithm):
            raise Misconfigured(f"{path} must hold {self.form}.") from None


def _generate_signing() -> bytes:
    return Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _parse_signing(pem: bytes) -> Ed25519PrivateKey:
    key = serialization.load_pem_private_key(pem, password=None)
    if not isinstance(key, Ed25519PrivateKey):
        raise ValueError("not Ed25519")
    return key


def _parse_wrapping(digits: bytes) -> bytes:
    key = bytes.fromhex(digits.decode())
    if len(key) != 32:
        raise ValueError("not 256 bits")
    return key


SIGNING = Kind(
    name="signing",
    suffix=".pem",
    form="an Ed25519 private key as PEM, with no passphrase",
    generate=_generate_signing,
    parse=_parse_signing,
    identify=lambda key: key_id(key.public_key()),
)
WRAPPING = Kind(
    name="wrapping",
    suffix=".key",
    form="64 hexadecimal digits",
    generate=lambda: secrets.token_hex(32).encode() + b"\n",
    parse=_parse_wrapping,
    identify=lambda key: hmac.digest(key, b"foreseal wrapping key id", "sha256")[:16].hex(),
)


@dataclass(frozen=True)
class Keys:
    signing: Ed25519PrivateKey
    wrapping: bytes = field(repr=False)

    def wrap(self, key: bytes) -> bytes:
        return aes_key_wrap(self.wrapping, key)

    def unwrap(self, wrapped: bytes) -> bytes:
        return aes_key_unwrap(self.wrapping, wrapped)


class Keyring:
    """Follows the log, so a running process takes up new keys as soon as they are in force."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self.folder = settings.keys_dir or settings.data_dir / KEYS_FOLDER
        self._mounted = settings.keys_dir is not None
        self._database = database
        self._loaded: dict[tuple[str, str], Keys] = {}

    def current(self) -> Keys:
        return self.named(*self._database.rows(EPOCH)[0])

    def named(self, signing_id: str, wrapping_id: str) -> Keys:
        keys = self._loaded.get((signing_id, wrapping_id))
        if keys is None:
            keys = Keys(self._find(SIGNING, signing_id), self._find(WRAPPING, wrapping_id))
            self._loaded = {(signing_id, wrapping_id): keys}
        return keys

    def unused(self, kind: Kind[Key], used: Collection[str]) -> Key:
        """The one key that has never been in force. It is created here, unless the operator mounts the keys."""
        found = [item for id, item in kind.load(self.folder).items() if id not in used]
        if not found and not self._mounted:
            kind.create(self.folder)
            return self.unused(kind, used)
        if not found:
            raise Misconfigured(f"{self.folder} has no unused {kind.name} key. Add one with 'foreseal create-keys'.")
        if len(found) > 1:
            names = ", ".join(path.name for path, _ in found)
            raise Misconfigured(f"{self.folder} has several unused {kind.name} keys: {names}. Leave only one.")
        return found[0][1]

    def _find(self, kind: Kind[Key], id: str) -> Key:
        keys = kind.load(self.folder)
        if id not in keys:
            raise Misconfigured(
                f"{self.folder} lacks the {kind.name} key that this deployment's log puts in force ({id}). "
                "The keys there are another deployment's, or were rotated out."
            )
        return keys[id][1]
