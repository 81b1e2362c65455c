"""Published test vectors of transparency-dev/merkle, C2SP and DSSE, where a copy lies beside the checkout."""

import base64
import json
from pathlib import Path

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils

from foreseal.attest import dsse, merkle
from foreseal.attest.note import open_note
from foreseal.schema.errors import NotAuthentic
from foreseal.schema.log import Envelope

VECTORS = Path(__file__).parents[3] / "shared" / "vectors"
pytestmark = pytest.mark.skipif(not VECTORS.is_dir(), reason="the test vectors are not beside the checkout")


def load(name):
    return json.loads((VECTORS / name).read_bytes())


def misjudged(cases, check):
    def accepted(case):
        try:
            check(case)
        except (NotAuthentic, InvalidSignature):
            return False
        return True

    assert cases
    return [case["id"] for case in cases if accepted(case) != case["valid"]]


def test_merkle_roots():
    vectors, nodes = load("merkle.json"), {}

    def read(addresses):
        return [nodes[address] for address in addresses]

    for index, leaf in enumerate(vectors["leaves_hex"]):
        nodes |= merkle.nodes_to_store(index, bytes.fromhex(leaf), read)
    assert [merkle.tree_root(size, read).hex() for size in range(9)] == vectors["roots_hex"]


def test_merkle_proofs():
    vectors = load("merkle.json")
    pool = [base64.b64decode(node) for node in vectors["hashes"]]

    def inclusion(case):
        proof = [pool[at] for at in case["proof"]]
        merkle.check_inclusion(proof, case["index"], pool[case["leaf_hash"]], case["size"], pool[case["root"]])

    def consistency(case):
        proof = [pool[at] for at in case["proof"]]
        merkle.check_consistency(proof, case["size1"], pool[case["root1"]], case["size2"], pool[case["root2"]])

    assert misjudged(vectors["inclusion"], inclusion) == []
    assert misjudged(vectors["consistency"], consistency) == []


def test_signed_notes():
    vectors = load("signed_note.json")
    name, _, key = vectors["vkey"].split("+", 2)
    public = ed25519.Ed25519PublicKey.from_public_bytes(base64.b64decode(key)[1:])
    assert misjudged(vectors["cases"], lambda case: open_note(case["note"], name, [public])) == []


def test_envelope_encoding():
    """The example is signed with ECDSA, so it tries our parsing and the signed bytes, but not our keys."""
    vectors = load("dsse.json")
    public = ec.EllipticCurvePublicNumbers(int(vectors["x"]), int(vectors["y"]), ec.SECP256R1()).public_key()

    def check(case):
        envelope = Envelope.model_validate(case["envelope"])
        raw = b"".join(dsse.decode_field(signature.sig, "sig") for signature in envelope.signatures)
        message = dsse.signed_bytes(envelope.payloadType, dsse.decode_field(envelope.payload, "payload"))
        signature = utils.encode_dss_signature(int.from_bytes(raw[:32]), int.from_bytes(raw[32:]))
        public.verify(signature, message, ec.ECDSA(hashes.SHA256()))

    assert dsse.signed_bytes("http://example.com/HelloWorld", b"hello world") == vectors["pae"].encode()
    assert misjudged(vectors["cases"], check) == []
