"""A bundle's record of its model cannot be stripped, swapped, or passed off as fresh."""

from datetime import UTC, datetime, timedelta

import pytest

from foreseal.attest.bundle import verify_bundle
from foreseal.attest.dsse import sign_envelope
from foreseal.attest.statement import write_record
from foreseal.schema.model_records import ModelRecord
from tests.attest.evidence import ARTIFACT, KEY, KEYS, NOW, ORIGIN, OTHER_KEY, honest_bundle, make_report

OWN = {"evaluation": "evaluation_1", "verdict": "met", "plan": "plan_1", "model": "model_1", "dataset": "dataset_1"}
OWN |= {"unblinded_at": NOW, "finding": "met", "set_aside": False, "follows": []}
FAILURE = OWN | {"evaluation": "evaluation_2", "plan": "plan_2", "verdict": "not_met", "finding": "failed"}
BUNDLE = honest_bundle(make_report(model_history=[]))


def with_record(key=KEY, hours_old=0, **changes):
    issued = datetime.now(UTC) - timedelta(hours=hours_old)
    fields = {"origin": ORIGIN, "identity": ARTIFACT, "issued_at": issued, "log_size": 99, "evaluations": [OWN]}
    return BUNDLE.model_copy(update={"record": sign_envelope(write_record(ModelRecord(**fields | changes)), key)})


@pytest.mark.parametrize(
    "bundle",
    [
        BUNDLE,
        BUNDLE.model_copy(update={"record": BUNDLE.envelope}),
        with_record(OTHER_KEY),
        with_record(identity="0" * 64),
        with_record(origin="foreseal/other"),
        with_record(evaluations=[]),
        with_record(evaluations=[OWN | {"verdict": None}]),
        with_record(hours_old=25),
    ],
)
def test_a_record_that_does_not_vouch_for_this_report_now(bundle):
    steps = verify_bundle(bundle, KEYS, max_age=timedelta(days=1)).steps
    assert [step.name for step in steps if step.status == "failed"] == ["record"]


@pytest.mark.parametrize(
    ("evaluations", "codes"),
    [
        ([OWN], []),
        ([OWN, FAILURE], ["earlier_failure"]),
        ([OWN | {"verdict": "retracted"}], ["verdict"]),
        ([OWN | {"restored": True}], ["restored"]),
    ],
)
def test_the_record_says_how_the_report_stands(evaluations, codes):
    verified = verify_bundle(
        with_record(hours_old=23, evaluations=evaluations), KEYS, max_age=timedelta(days=1)
    ).require()
    assert [shortfall.code for shortfall in verified.shortfalls] == codes


def test_a_bundle_from_before_records_verifies_but_has_no_age():
    assert verify_bundle(honest_bundle(), KEYS).require().approved
    assert verify_bundle(honest_bundle(), KEYS, max_age=timedelta(days=9999)).verified is None
