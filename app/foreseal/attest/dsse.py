"""DSSE envelopes (github.com/secure-systems-lab/dsse, protocol 1.0), with Ed25519.

The signature covers the payload together with its type:

    "DSSEv1" SP LEN(type) SP type SP LEN(payload) SP payload
"""

from collections.abc import Iterable

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from foreseal.attest.encoding import from_base64, to_base64
from foreseal.attest.keys import key_id, signed_by
from foreseal.schema.errors import NotAuthentic
from foreseal.schema.log import Envelope, Signature

PAYLOAD_TYPE = "application/vnd.in-toto+json"
_MOST_SIGNATURES = 100


def signed_bytes(payload_type: str, payload: bytes) -> bytes:
    """The protocol's pre-authentication encoding."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def sign_envelope(payload: bytes, private_key: Ed25519PrivateKey) -> Envelope:
    signature = to_base64(private_key.sign(signed_bytes(PAYLOAD_TYPE, payload)))
    return Envelope(
        payload=to_base64(payload),
        payloadType=PAYLOAD_TYPE,
        signatures=[Signature(keyid=key_id(private_key.public_key()), sig=signature)],
    )


def open_envelope(envelope: Envelope, public_keys: Iterable[Ed25519PublicKey]) -> bytes:
    """The payload, if one of these keys signed it."""
    if envelope.payloadType != PAYLOAD_TYPE:
        raise NotAuthentic(f"the envelope's payload type is not {PAYLOAD_TYPE}")
    payload = decode_field(envelope.payload, "the envelope's payload")
    pinned, message = {key_id(key): key for key in public_keys}, signed_bytes(PAYLOAD_TYPE, payload)
    # A key id is an optional hint, which the signature does not cover. Without one, every pinned key is tried.
    tries = [
        (keyid, signed_by(key, decode_field(signature.sig, "the signature"), message))
        for signature in envelope.signatures[:_MOST_SIGNATURES]
        for keyid, key in pinned.items()
        if signature.keyid in (keyid, "")
    ]
    if not tries:
        raise NotAuthentic(f"the envelope is signed by none of the pinned keys ({', '.join(pinned) or 'none given'})")
    if not any(holds for _, holds in tries):
        raise NotAuthentic(f"the signature by {tries[0][0]} does not match the envelope's payload")
    return payload


def decode_field(text: str, what: str) -> bytes:
    """The protocol has verifiers accept the URL-safe alphabet too."""
    return from_base64(text.replace("-", "+").replace("_", "/"), what)
