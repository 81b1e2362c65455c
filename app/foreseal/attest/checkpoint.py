"""Checkpoints (c2sp.org/tlog-checkpoint): the signed head of the log.

The note's text is three lines: the log's origin, its size in decimal, and its root in base64. The origin is also
the name of the signing key.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from foreseal.attest.encoding import from_base64, to_base64
from foreseal.attest.note import open_note, sign_note
from foreseal.schema.errors import NotAuthentic

_TEXT = re.compile(r"(?P<origin>.+)\n(?P<size>0|[1-9][0-9]{0,18})\n(?P<root>.{43}=)\n(.+\n)*")


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes


def sign_checkpoint(checkpoint: Checkpoint, private_key: Ed25519PrivateKey) -> str:
    text = f"{checkpoint.origin}\n{checkpoint.size}\n{to_base64(checkpoint.root)}\n"
    return sign_note(text, checkpoint.origin, private_key)


def open_checkpoint(note: str, public_keys: Iterable[Ed25519PublicKey]) -> Checkpoint:
    fields = _TEXT.fullmatch(open_note(note, note.partition("\n")[0], public_keys))
    if fields is None:
        raise NotAuthentic("the signed note is not a checkpoint: an origin, a size and a root, each on its own line")
    return Checkpoint(fields["origin"], int(fields["size"]), from_base64(fields["root"], "the checkpoint's root"))
