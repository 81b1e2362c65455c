"""The deployment's two keys: one signs reports and checkpoints, one wraps the key of every blob."""

import hmac
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.keywrap import aes_key_unwrap, aes_key_wrap

from foreseal.attest.keys import key_id
from foreseal.schema.errors import Misconfigured
from foreseal.store.durable import create_secret

SIGNING_FILE = "signing.pem"
WRAPPING_FILE = "wrapping.key"


@dataclass(frozen=True)
class Keys:
    signing: Ed25519PrivateKey
    wrapping: bytes = field(repr=False)

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            signing = serialization.load_pem_private_key((folder / SIGNING_FILE).read_bytes(), password=None)
            wrapping = bytes.fromhex((folder / WRAPPING_FILE).read_text())
        except (OSError, ValueError, TypeError) as error:
            raise Misconfigured(f"Cannot read the keys in {folder}: {error}") from error
        if not isinstance(signing, Ed25519PrivateKey) or len(wrapping) != 32:
            raise Misconfigured(f"{folder} must hold an Ed25519 {SIGNING_FILE} and 64 hex digits in {WRAPPING_FILE}.")
        return cls(signing, wrapping)

    @property
    def signing_id(self) -> str:
        return key_id(self.signing.public_key())

    @property
    def wrapping_id(self) -> str:
        return hmac.digest(self.wrapping, b"foreseal wrapping key id", "sha256")[:16].hex()

    def wrap(self, key: bytes) -> bytes:
        return aes_key_wrap(self.wrapping, key)

    def unwrap(self, wrapped: bytes) -> bytes:
        return aes_key_unwrap(self.wrapping, wrapped)


def create_missing_keys(folder: Path) -> None:
    if not (folder / SIGNING_FILE).exists():
        pem = Ed25519PrivateKey.generate().private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        create_secret(folder / SIGNING_FILE, pem)
    if not (folder / WRAPPING_FILE).exists():
        create_secret(folder / WRAPPING_FILE, secrets.token_hex(32).encode() + b"\n")
