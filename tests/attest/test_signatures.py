import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from foreseal.attest.checkpoint import Checkpoint, open_checkpoint, sign_checkpoint
from foreseal.attest.keys import load_public_keys, public_pem
from foreseal.attest.note import sign_note
from foreseal.schema.errors import Invalid, NotAuthentic
from tests.attest.evidence import KEY, KEYS, OTHER_KEY

HEAD = Checkpoint("log", 7, bytes(32))
ROOT = "A" * 43 + "="


def test_key_file_may_hold_several_keys():
    keys = [OTHER_KEY.public_key(), *KEYS]
    assert load_public_keys("".join(map(public_pem, keys)).replace("\n", "\r\n").encode()) == keys


@pytest.mark.parametrize(
    "pem",
    [
        b"",
        b"\xff not a key",
        KEY.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        public_pem(ec.derive_private_key(1, ec.SECP256R1()).public_key()).encode(),
    ],
    ids=["empty", "junk", "private", "ecdsa"],
)
def test_only_ed25519_public_keys_are_pinned(pem):
    with pytest.raises(Invalid):
        load_public_keys(pem)


def test_witness_cosignature_and_extension_lines_are_passed_over():
    text = f"log\n7\n{ROOT}\nextension\n"
    witness = sign_note(text, "witness", OTHER_KEY).rpartition("\n\n")[2]
    assert open_checkpoint(sign_note(text, "log", KEY) + witness, KEYS) == HEAD


@pytest.mark.parametrize("text", ["log\n7\n", f"log\n07\n{ROOT}\n", f"log\n-7\n{ROOT}\n", "log\n7\nAAAA\n"])
def test_signed_note_that_is_no_checkpoint(text):
    with pytest.raises(NotAuthentic, match="not a checkpoint"):
        open_checkpoint(sign_note(text, "log", KEY), KEYS)


@pytest.mark.parametrize("origin", ["", "two words", "a+b", "a\n9"])
def test_origin_must_be_a_key_name(origin):
    with pytest.raises(Invalid):
        sign_checkpoint(Checkpoint(origin, 1, bytes(32)), KEY)
