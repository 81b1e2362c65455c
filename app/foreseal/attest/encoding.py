"""Base64, the text form of every hash, leaf and signature."""

import base64

from foreseal.schema.errors import NotAuthentic


def to_base64(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


def from_base64(text: str, what: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise NotAuthentic(f"{what} is not base64") from None
