import copy
import json

import pytest

from foreseal.attest.bundle import verify_bundle
from foreseal.attest.checkpoint import Checkpoint, sign_checkpoint
from foreseal.attest.dsse import sign_envelope
from foreseal.attest.statement import read_statement, write_statement
from foreseal.attest.verification import read_bundle
from foreseal.schema.base import canonical, digest
from foreseal.schema.errors import NeedsNewer, NotAuthentic
from tests.attest.evidence import (
    ARTIFACT,
    JUDGED,
    KEY,
    KEYS,
    NOTES,
    OTHER_KEY,
    Log,
    honest_bundle,
    honest_entries,
    make_report,
)

REPORT = make_report()
BUNDLE = honest_bundle()
DOCUMENT = BUNDLE.model_dump(mode="json")


def failures(bundle, keys=KEYS, **expected):
    verification = verify_bundle(bundle, keys, **expected)
    failed = [step.name for step in verification.steps if step.status == "failed"]
    assert (verification.verified is None) == bool(failed)
    return failed


def paths(value, path=()):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield (*path, key)
        if isinstance(inner, dict | list):
            yield from paths(inner, (*path, key))


def parent_of(document, path):
    for key in path[:-1]:
        document = document[key]
    return document


def altered(value):
    if isinstance(value, int):
        return value + 1
    if isinstance(value, str):
        return "retraction" if value == "departure" else value[:3] + ("2" if value[3] != "2" else "3") + value[4:]
    return value[::-1] if isinstance(value, list) and len(value) > 1 else type(value)()


def test_honest_bundle_passes_every_step():
    receipt = Log(honest_entries(REPORT)).receipt(2)
    verification = verify_bundle(BUNDLE, KEYS, model_sha256=ARTIFACT.upper(), receipt=receipt)
    assert [step.name for step in verification.steps if step.status != "passed"] == ["record"]
    assert verification.require().report == REPORT and verification.require().met


@pytest.mark.parametrize("path", list(paths(DOCUMENT)), ids=lambda path: ".".join(map(str, path)))
def test_no_field_can_be_changed_or_removed(path):
    changed, removed = copy.deepcopy(DOCUMENT), copy.deepcopy(DOCUMENT)
    parent_of(changed, path)[path[-1]] = altered(parent_of(DOCUMENT, path)[path[-1]])
    del parent_of(removed, path)[path[-1]]
    for document in [changed] if path[-1] in ("version", "keyid") else [changed, removed]:  # those two are optional
        with pytest.raises(NeedsNewer if path == ("version",) else NotAuthentic):
            verify_bundle(read_bundle(json.dumps(document).encode()), KEYS).require()


@pytest.mark.parametrize("kept", [[0], [1], []])
def test_a_note_cannot_be_stripped_with_its_entry(kept):
    entries = BUNDLE.entries[:4] + [BUNDLE.entries[4 + number] for number in kept]
    stripped = BUNDLE.model_copy(update={"entries": entries, "notes": [BUNDLE.notes[number] for number in kept]})
    assert failures(stripped) == ["notes"]


def test_retraction_is_authentic_but_not_met():
    verified = verify_bundle(honest_bundle(notes=[("retraction", "Wrong file"), *NOTES]), KEYS).require()
    assert (verified.report.verdict, verified.verdict, verified.met) == ("met", "retracted", False)


def test_verified_report_cannot_be_mistaken_for_a_pass():
    with pytest.raises(TypeError, match="approved"):
        bool(verify_bundle(BUNDLE, KEYS).require())


@pytest.mark.parametrize("keys", [[], [OTHER_KEY.public_key()]])
def test_each_fault_is_named_once(keys):
    assert failures(BUNDLE, keys) == ["signature", "checkpoint"]


def test_report_outlives_a_key_rotation():
    rotated = BUNDLE.model_copy(update={"checkpoint": sign_checkpoint(Log(honest_entries(REPORT)).head(), OTHER_KEY)})
    assert failures(rotated, [OTHER_KEY.public_key(), *KEYS]) == []


BOUND = [
    (position, field)
    for position, entry in enumerate(honest_entries(REPORT))
    for field in ["subject", "digest", *entry.details]
    if field != "kind"
]


@pytest.mark.parametrize(("position", "field"), BOUND)
def test_signed_log_that_binds_something_else(position, field):
    entries = honest_entries(REPORT)
    details = entries[position].details
    change = {"details": details | {field: "other"}} if field in details else {field: "other"}
    entries[position] = entries[position].model_copy(update=change)
    assert failures(Log(entries).bundle(REPORT)) == ["binding" if position < 4 else "notes"]


def test_plan_amended_after_the_unblinding():
    first, amended, unblinded, *rest = honest_entries(REPORT)
    bundle = Log([first, unblinded, amended, *rest]).bundle(REPORT)
    assert failures(bundle) == ["order"]
    listed_in_order = [bundle.entries[position] for position in (0, 2, 1, 3, 4, 5)]
    assert failures(bundle.model_copy(update={"entries": listed_in_order})) == ["order"]


@pytest.mark.parametrize(
    "changes",
    [
        {"criteria": [JUDGED | {"imprecise": False, "status": "inconclusive"}]},
        {"criteria": []},
        {"integrity": [{"check": "patient_overlap", "status": "failed", "detail": ""}]},
    ],
)
def test_signed_met_that_its_own_report_contradicts(changes):
    assert failures(honest_bundle(make_report(**changes))) == ["verdict"]


@pytest.mark.parametrize("sha256", ["ef" * 32, "not hex"])
def test_data_file_other_than_the_one_uploaded(sha256):
    data = REPORT.data.model_dump()
    data["files"][0]["sha256"] = sha256
    assert failures(honest_bundle(make_report(data=data))) == ["files"]


def test_checkpoint_of_another_log():
    head = Log(honest_entries(REPORT)).head()
    foreign = sign_checkpoint(Checkpoint("foreseal/other", head.size, head.root), KEY)
    assert failures(BUNDLE.model_copy(update={"checkpoint": foreign})) == ["checkpoint"]


def test_receipt_exposes_a_rewritten_log():
    held = Log(honest_entries(REPORT), filler="file_since_removed").receipt(2)
    assert failures(BUNDLE, receipt=held) == ["receipt"]


def test_other_model_file():
    assert failures(BUNDLE, model_sha256="0" * 64) == ["model"]
    assert failures(BUNDLE, model_sha256="") == ["model"]


def test_subjects_must_be_the_reports_own():
    statement = json.loads(write_statement(REPORT))
    statement["subject"][3]["digest"]["sha256"] = "0" * 64
    assert failures(BUNDLE.model_copy(update={"envelope": sign_envelope(canonical(statement), KEY)})) == ["subjects"]


def test_digests_cover_fields_that_this_version_does_not_know():
    statement = json.loads(write_statement(REPORT))
    model = statement["predicate"]["model"] | {"added_later": True}
    statement["predicate"]["model"], statement["subject"][0]["digest"]["sha256"] = model, digest(model)
    assert read_statement(canonical(statement)).digests["model"] == digest(model) != digest(REPORT.model)


@pytest.mark.parametrize("number", [1e17, 2.0**53, 1e21, 1e-7, 3.0, -0.0, 0.1 + 0.2])
def test_digests_survive_any_float(number):
    predictor = {"kind": "regression", "link": "logit", "intercept": number}
    report = make_report(model={"name": "m", "version": "1", "predictor": predictor})
    assert read_statement(write_statement(report)).digests["model"] == digest(report.model)
