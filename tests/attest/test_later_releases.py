"""What a later release signs is neither a forgery nor approved. What an earlier one accepted still opens."""

import hashlib
import json

import pytest

from foreseal.attest.audit import replay_log
from foreseal.attest.bundle import verify_bundle
from foreseal.attest.dsse import sign_envelope
from foreseal.attest.statement import subject_digests, write_statement
from foreseal.schema.base import canonical
from foreseal.schema.errors import NeedsNewer
from tests.attest.evidence import KEY, KEYS, OTHER_KEY, Log, honest_entries, make_report

REPORT = make_report()


def reissued(change, key=KEY):
    """A bundle whose statement was changed before it was signed and logged."""
    statement = json.loads(write_statement(REPORT))
    change(statement["predicate"])
    digests = subject_digests(statement["predicate"])
    statement["subject"] = [{"name": name, "digest": {"sha256": sha256}} for name, sha256 in digests.items()]
    payload, (first, amended, unblinded, issued, *notes) = canonical(statement), honest_entries(REPORT)
    entries = [
        first,
        amended.model_copy(update={"digest": digests["plan"]}),
        unblinded.model_copy(update={"details": unblinded.details | {"plan_digest": digests["plan"]}}),
        issued.model_copy(update={"digest": hashlib.sha256(payload).hexdigest()}),
        *notes,
    ]
    return Log(entries).bundle(REPORT).model_copy(update={"envelope": sign_envelope(payload, key)})


@pytest.mark.parametrize(
    "change",
    [
        lambda report: report.update(added_later=1),
        lambda report: report["plan"]["design"].update(added_later=1),
        lambda report: report["criteria"][0].update(added_later=1),
        lambda report: report.update(verdict="a_later_verdict"),
    ],
)
def test_a_later_field_or_choice(change):
    assert verify_bundle(reissued(change), KEYS).needs_newer
    assert not verify_bundle(reissued(change, OTHER_KEY), KEYS).needs_newer


@pytest.mark.parametrize("change", [{"type": "added_later"}, {"version": 2}])
@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_a_later_entry(change):
    *entries, note = honest_entries(REPORT)
    log = Log([*entries, note.model_copy(update=change)])
    assert verify_bundle(log.bundle(REPORT), KEYS).needs_newer
    with pytest.raises(NeedsNewer):
        replay_log(log.leaves, log.head())


def test_a_plan_that_todays_rules_would_refuse_still_opens():
    def loosen(report):
        report["plan"]["title"] = "x" * 500
        report["plan"]["design"]["separation"] = []

    assert len(verify_bundle(reissued(loosen), KEYS).require().report.plan.title) == 500
