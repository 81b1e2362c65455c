import json
import subprocess
import sys
from pathlib import Path

import pytest

from foreseal.attest.keys import public_pem
from tests.attest.evidence import ARTIFACT, JUDGED, KEYS, OTHER_KEY, Log, honest_bundle, honest_entries, make_report

VERIFY = ["verify", "bundle.json", "--key", "key.pem"]
HEAVY = {"numpy", "polars", "scipy", "fastapi", "uvicorn", "sqlalchemy", "dbos", "vl_convert", "mlflow", "onnx"}


@pytest.fixture(autouse=True)
def files(offline):
    Path("key.pem").write_text(public_pem(KEYS[0]))
    Path("other.pem").write_text(public_pem(OTHER_KEY.public_key()))
    save(honest_bundle())


def save(bundle):
    Path("bundle.json").write_text(bundle.model_dump_json(), encoding="utf-8")


@pytest.mark.parametrize(
    ("bundle", "code", "verdict"),
    [
        (honest_bundle(), 0, "met"),
        (honest_bundle(make_report(verdict="inconclusive")), 3, "inconclusive"),
        (honest_bundle(make_report(verdict="not_independent")), 3, "not_independent"),
        (honest_bundle(notes=[("retraction", "Wrong file")]), 3, "retracted"),
        (honest_bundle().model_copy(update={"notes": []}), 1, None),
    ],
    ids=["met", "inconclusive", "not_independent", "retracted", "stripped"],
)
def test_exit_code(offline, bundle, code, verdict):
    save(bundle)
    as_json, as_text = offline(*VERIFY, "--json"), offline(*VERIFY)
    assert (as_json.code, as_json.json["verdict"], as_json.json["authentic"]) == (code, verdict, code != 1)
    assert (as_text.code, "Verdict" in as_text.out) == (code, code != 1)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ([*VERIFY, "--key", "other.pem", "--model-sha256", ARTIFACT], 0),
        ([*VERIFY, "--model-sha256", ""], 1),
        (["verify", "bundle.json", "--key", "other.pem"], 1),
        (["verify", "bundle.json", "--key", "bundle.json"], 1),
        (["verify", "key.pem", "--key", "key.pem"], 1),
        ([*VERIFY, "--receipt", "key.pem"], 1),
        (["render", "bundle.json", "--key", "other.pem"], 1),
        ([*VERIFY, "--receipt", ""], 2),
        (["verify", "absent.json", "--key", "key.pem"], 2),
        (["verify", "bundle.json"], 2),
        (["plan"], 2),
        ([], 2),
    ],
    ids=str,
)
def test_arguments(offline, arguments, code):
    assert offline(*arguments).code == code
    assert not Path("bundle.html").exists()


@pytest.mark.parametrize("wrap", [lambda receipt: receipt, lambda receipt: {"id": "plan_1", "receipt": receipt}])
@pytest.mark.parametrize(("filler", "version", "code"), [("file_1", 2, 0), ("file_1", 1, 3), ("since_rewritten", 2, 1)])
def test_receipt_alone_or_in_its_reply(offline, wrap, filler, version, code):
    receipt = Log(honest_entries(make_report()), filler).receipt(version).model_dump()
    Path("receipt.json").write_text(json.dumps(wrap(receipt)))
    assert offline(*VERIFY, "--receipt", "receipt.json").code == code


@pytest.mark.parametrize(
    ("standard", "code"),
    [("criteria: [{metric: auroc, at_least: 0.7}]", 0), ("least_events: 50", 3), ("accept: [verdict]", 1)],
)
def test_own_standard(offline, standard, code):
    Path("ours.yaml").write_text(f"name: Ours\n{standard}\n")
    assert offline(*VERIFY, "--standard", "ours.yaml").code == code


def test_signed_text_stays_text(offline):
    save(honest_bundle(notes=[("departure", "[/bold] :smile: \x1b[2J \x9b2J \u202e")]))
    assert "[/bold] :smile: \ufffd[2J \ufffd2J \ufffd" in offline(*VERIFY).out


def test_rounding_does_not_hide_why_a_criterion_failed(offline):
    judged = JUDGED | {"imprecise": False, "status": "not_met", "estimate": 0.69996, "lower": 0.61234}
    save(honest_bundle(make_report(verdict="not_met", criteria=[judged])))
    assert {"0.69996", "(0.61234", "0.90000)"} <= set(offline(*VERIFY).out.split())


@pytest.mark.parametrize("arguments", [["--help"], VERIFY])
def test_loads_neither_the_server_nor_the_numeric_stack(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "foreseal", *arguments]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert "foreseal.attest.bundle" in loaded
    assert not loaded & {*HEAVY, "foreseal.api", "foreseal.service", "foreseal.store", "foreseal.engine"}


def test_a_second_standard_does_not_replace_the_first(offline):
    Path("ours.yaml").write_text("name: Ours")
    assert offline(*VERIFY, "--standard", "ours.yaml", "--standard=ours.yaml").code == 2
