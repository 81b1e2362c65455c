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
    pinned = {key_id(key): key for key in public_keys}
    signatures = {signature.keyid: signature.sig for signature in envelope.signatures if signature.keyid in pinned}
    if not signatures:
        raise NotAuthentic(f"the report is signed by none of the pinned keys ({', '.join(pinned) or 'none given'})")
    for keyid, signature in signatures.items():
        raw = decode_field(signature, "the report's signature")
        if not signed_by(pinned[keyid], raw, signed_bytes(PAYLOAD_TYPE, payload)):
            raise NotAuthentic(f"the signature by {keyid} does not match the report")
    return payload


def decode_field(text: str, what: str) -> bytes:
    """The protocol has verifiers accept the URL-safe alphabet too."""
    return from_base64(text.replace("-", "+").replace("_", "/"), what)
