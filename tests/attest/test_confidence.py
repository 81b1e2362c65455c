"""A server that signs soundly, but gives a look more of the error rate than its place allows."""

import pytest

from foreseal.attest.audit import replay_log
from foreseal.attest.bundle import verify_bundle
from foreseal.schema.errors import NotAuthentic
from tests.attest.evidence import JUDGED, KEYS, Log, entry, honest_entries, make_report

PLAIN = make_report().model_dump()
STAGED = {"plan": PLAIN["plan"] | {"analysis": {"stages": {"patients": 400, "looks": 3}}}}
HOLDOUT = {"data": PLAIN["data"] | {"attempts": 5}}
ATTEMPT = {"attempt": {"number": 2, "of": 5, "last": False}}


def stage(*patients, last=False, planned=400):
    return {"stage": {"patients": list(patients), "planned": planned, "last": last}}


@pytest.mark.parametrize(
    ("parts", "share", "logged", "confidence", "fault"),
    [
        (STAGED, stage(100, 200), None, 0.99696, None),
        (HOLDOUT, ATTEMPT, None, 0.99, None),
        ({}, {"rivals": 2}, None, 0.975, None),
        ({}, {"rivals": 2}, None, 0.95, "the looks imply 0.975"),
        (STAGED, stage(100, 200), None, 0.95, "the looks imply"),
        (STAGED, stage(200, last=True), stage(100, 200), 0.95, "has stage"),
        (STAGED, {}, None, 0.95, "not one of the plan's"),
        (STAGED, stage(200, last=True, planned=200), None, 0.95, "not one of the plan's"),
        (STAGED, stage(100, 200, 300), None, 0.98168, "past the 3 looks"),
        (HOLDOUT, {}, None, 0.95, "attempts that the dataset has"),
    ],
)
def test_verify_works_the_confidence_out_again(parts, share, logged, confidence, fault):
    criteria = [JUDGED | {"imprecise": False, "confidence": confidence}]
    report = make_report(**parts, look=PLAIN["look"] | share, criteria=criteria)
    entries = honest_entries(report, notes=[])
    entries[2].details.update(logged or share, confidence=0.95)
    steps = verify_bundle(Log(entries).bundle(report, notes=[]), KEYS).steps
    failed = {step.name: step.detail for step in steps if step.status == "failed"}
    assert list(failed) == (["confidence"] if fault else []) and (fault or "") in failed.get("confidence", "")


def registered(plan):
    return entry("plan_registered", plan, plan_version=1)


def looked(id, share, used, plan="plan_1"):
    details = {"plan": plan, "plan_version": 1, "plan_digest": "0" * 64, "dataset": "dataset_1"}
    return entry("unblinded", id, **details, **share, confidence=0.95, confidence_used=used)


def attempt(number, of=5):
    return {"attempt": {"number": number, "of": of, "last": False}}


FIRST_STAGE = [registered("plan_1"), looked("first", stage(100), 0.99998526)]
WITHHELD, TOLD = entry("report_issued", "first", withheld=True), entry("report_issued", "first")
FIRST_ATTEMPT = [registered("plan_1"), looked("first", attempt(1), 0.99), WITHHELD, registered("plan_2")]


@pytest.mark.parametrize(
    ("entries", "fault"),
    [
        ([*FIRST_STAGE, WITHHELD, looked("second", stage(100, 200), 0.99696)], None),
        ([*FIRST_STAGE, WITHHELD, looked("second", stage(100, 200), 0.95)], "the looks imply"),
        ([*FIRST_STAGE, WITHHELD, looked("second", stage(200, last=True), 0.95)], "earlier looks"),
        ([*FIRST_STAGE, TOLD, looked("second", stage(100, 200), 0.99696)], "order"),
        ([*FIRST_STAGE, looked("second", stage(100, 200), 0.99696)], "order"),
        ([*FIRST_STAGE, WITHHELD, entry("plan_amended", "plan_1", plan_version=2)], "order"),
        ([*FIRST_STAGE, WITHHELD, entry("unblinded", "second", corrects="first")], "order"),
        ([*FIRST_ATTEMPT, looked("second", attempt(2), 0.99, "plan_2")], None),
        ([*FIRST_ATTEMPT, looked("second", attempt(1), 0.99, "plan_2")], "earlier attempts"),
        ([*FIRST_ATTEMPT, looked("second", attempt(2, of=2), 0.975, "plan_2")], "earlier attempts"),
        ([*FIRST_ATTEMPT, looked("second", {}, 0.95, "plan_2")], "earlier attempts"),
    ],
)
def test_an_audit_follows_each_series_of_looks(entries, fault):
    log = Log(entries)
    if fault is None:
        assert replay_log(log.leaves, log.head()).unreported == ["second"]
    else:
        with pytest.raises(NotAuthentic, match=fault):
            replay_log(log.leaves, log.head())
