import hmac

import polars as pl
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given
from hypothesis import strategies as st

from foreseal.integrity.linkage import pseudonyms as module
from foreseal.integrity.linkage.pseudonyms import pseudonyms

SECRET = bytes(range(32))


def hashed(*ids, namespace="North", secret=SECRET):
    return pseudonyms(pl.Series(ids, dtype=pl.String), namespace, secret).tolist()


def cbc_mac(text):
    """The definition, one id at a time, with the library's own CBC mode."""
    message = len(text.encode()).to_bytes(4, "little") + text.encode()
    message += bytes(-len(message) % 16)
    encryptor = Cipher(algorithms.AES(hmac.digest(SECRET, b"north", "sha256")), modes.CBC(bytes(16))).encryptor()
    return int.from_bytes(encryptor.update(message)[-16:-8], "little")


@given(st.lists(st.text("abcxyz123-é漢", max_size=70), max_size=30))
def test_every_id_gets_its_cbc_mac(ids):
    assert hashed(*ids) == [cbc_mac(text) for text in ids]


def test_batches_do_not_show(monkeypatch):
    ids = [f"p{'x' * (number % 40)}{number}" for number in range(50)]
    monkeypatch.setattr(module, "BATCH", 7)
    assert hashed(*ids) == [cbc_mac(text) for text in ids]


def test_what_a_spreadsheet_does_to_an_id_is_undone():
    assert len(set(hashed("7", "007", " 7 ", "7.0", "007.0"))) == 1
    assert hashed("AB1") == hashed("ab1")
    assert len(set(hashed("7", "70", "7.5", "a07", "a7"))) == 5


def test_namespaces_and_deployments_do_not_share_hashes():
    assert hashed("7", namespace="NORTH") == hashed("7")
    assert hashed("7", namespace="South") != hashed("7") != hashed("7", secret=bytes(32))
