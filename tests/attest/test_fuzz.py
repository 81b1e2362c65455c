"""Damaged input is refused as not authentic, or reads as the original did. Nothing else may happen."""

import json
import random
from contextlib import suppress

import pytest

from foreseal.attest.bundle import verify_bundle
from foreseal.attest.checkpoint import open_checkpoint
from foreseal.attest.dsse import sign_envelope
from foreseal.attest.statement import write_statement
from foreseal.attest.verification import read_bundle
from foreseal.schema.errors import NeedsNewer, NotAuthentic
from tests.attest.evidence import KEY, KEYS, honest_bundle, make_report

BUNDLE = honest_bundle()
SCRAPS = ["", "\n", "\n\n", "\r", "\0", "— ", " ", "=", "+", '"', "\\", "{", "[", "é", "\ud800", "\u2028", "9" * 5000]
ODD_VALUES = [None, True, -1, 2**64, 10**400, 1.5, float("nan"), "", "é", "\ud800", [], [[]], {}, {"a": 1}]


def mangle(text, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(text) + 1)
        scrap = rng.choice([rng.choice(SCRAPS), chr(rng.randrange(32, 127)), text[rng.randrange(start + 1) : start]])
        text = text[:start] + scrap + text[start + rng.choice([0, 1, 1, 20]) :]
    return text


def with_odd_value(value, rng):
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    changed = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed[key] = with_odd_value(value[key], rng)
    return changed


def test_checkpoints():
    rng, original = random.Random(1), open_checkpoint(BUNDLE.checkpoint, KEYS)
    for _ in range(5000):
        with suppress(NotAuthentic):
            assert open_checkpoint(mangle(BUNDLE.checkpoint, rng), KEYS) == original


def test_bundles():
    rng, original = random.Random(2), verify_bundle(BUNDLE, KEYS).require()
    text, document = BUNDLE.model_dump_json(), BUNDLE.model_dump(mode="json")
    for _ in range(800):
        for damaged in (mangle(text, rng), json.dumps(with_odd_value(document, rng))):
            with suppress(NotAuthentic, NeedsNewer):  # the second, where the version was hit
                verified = verify_bundle(read_bundle(damaged.encode(errors="surrogatepass")), KEYS).require()
                assert (verified.report, verified.notes) == (original.report, original.notes)


def test_well_signed_nonsense():
    rng, statement = random.Random(3), json.loads(write_statement(make_report()))
    for _ in range(500):
        envelope = sign_envelope(json.dumps(with_odd_value(statement, rng)).encode(), KEY)
        assert verify_bundle(BUNDLE.model_copy(update={"envelope": envelope}), KEYS).verified is None


@pytest.mark.parametrize("text", [b"", b"null", b"\xff\xfe", b"[" * 100_000], ids=["empty", "null", "binary", "deep"])
def test_not_a_bundle(text):
    with pytest.raises(NotAuthentic, match="not a bundle"):
        read_bundle(text)
