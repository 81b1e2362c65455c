"""Signed notes (c2sp.org/signed-note), with Ed25519.

    text, ending in a newline
    an empty line
    "— " key name " " base64(key hint || signature of the text), a line for each signature

The key hint is the first four bytes of SHA-256(key name || 0x0A || 0x01 || public key).
"""

import hashlib
import re
from collections.abc import Iterable

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from foreseal.attest.encoding import from_base64, to_base64
from foreseal.attest.keys import signed_by
from foreseal.schema.errors import Invalid, NotAuthentic

_KEY_NAME = r"[^\s+]+"
_SIGNATURE_LINE = re.compile(rf"— ({_KEY_NAME}) (\S+)")
_NOT_TEXT = re.compile(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]")
_MAX_SIGNATURES = 100


def sign_note(text: str, key_name: str, private_key: Ed25519PrivateKey) -> str:
    if not re.fullmatch(_KEY_NAME, key_name):
        raise Invalid(f"a note's key name holds no space and no plus sign, unlike {key_name!r}")
    if not text.endswith("\n") or _NOT_TEXT.search(text):
        raise Invalid("a note's text ends in a newline and holds no other control character")
    signature = _key_hint(key_name, private_key.public_key()) + private_key.sign(text.encode())
    return f"{text}\n— {key_name} {to_base64(signature)}\n"


def open_note(note: str, key_name: str, public_keys: Iterable[Ed25519PublicKey]) -> str:
    """The text, if one of these keys signed it under this name. Signatures by other keys are ignored."""
    text, signatures = _split(note)
    known = {(key_name, _key_hint(key_name, key)): key for key in public_keys}
    outcomes = [
        signed_by(known[name, signature[:4]], signature[4:], text.encode())
        for name, signature in signatures
        if (name, signature[:4]) in known
    ]
    if not outcomes:
        raise NotAuthentic("the checkpoint is signed by none of the pinned keys")
    if not all(outcomes):
        raise NotAuthentic("the checkpoint's signature does not match its text")
    return text


def _split(note: str) -> tuple[str, list[tuple[str, bytes]]]:
    text, separator, block = note.rpartition("\n\n")
    if not separator or not block.endswith("\n") or _NOT_TEXT.search(note):
        raise NotAuthentic(
            "the checkpoint is not a signed note: text, an empty line and signatures, with Unix line ends"
        )
    lines = block[:-1].split("\n")
    matches = [match for line in lines[:_MAX_SIGNATURES] if (match := _SIGNATURE_LINE.fullmatch(line))]
    if len(matches) < len(lines):
        raise NotAuthentic(f"the checkpoint has a malformed signature line, or more than {_MAX_SIGNATURES}")
    return text + "\n", [(match[1], from_base64(match[2], "the checkpoint's signature")) for match in matches]


def _key_hint(key_name: str, public: Ed25519PublicKey) -> bytes:
    return hashlib.sha256(key_name.encode() + b"\n\x01" + public.public_bytes_raw()).digest()[:4]
