"""Ed25519 public keys: their ids and their PEM form."""

import base64
import re

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from foreseal.schema.errors import Invalid

_PEM_BLOCK = re.compile(rb"-----BEGIN [A-Z ]+-----[^-]*-----END [A-Z ]+-----")


def key_id(public: Ed25519PublicKey) -> str:
    """The OpenSSH fingerprint, which is the only key id that cosign accepts in an envelope."""
    fingerprint = serialization.ssh_key_fingerprint(public, hashes.SHA256())
    return "SHA256:" + base64.b64encode(fingerprint).decode().rstrip("=")


def public_pem(public: Ed25519PublicKey) -> str:
    return public.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


def load_public_key(pem: bytes) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(pem)
    except (ValueError, UnsupportedAlgorithm):
        raise Invalid("the key is not a PEM public key, which begins '-----BEGIN PUBLIC KEY-----'") from None
    if not isinstance(key, Ed25519PublicKey):
        raise Invalid("the key is not an Ed25519 key, so no Foreseal deployment signs with it")
    return key


def load_public_keys(pems: bytes) -> list[Ed25519PublicKey]:
    """Every key in a file. A deployment that has rotated its key has several."""
    return [load_public_key(pem) for pem in _PEM_BLOCK.findall(pems) or [pems]]


def signed_by(public: Ed25519PublicKey, signature: bytes, message: bytes) -> bool:
    try:
        public.verify(signature, message)
    except InvalidSignature:
        return False
    return True
