import pytest

from foreseal.attest.audit import replay_log
from foreseal.attest.checkpoint import Checkpoint
from foreseal.schema.errors import NotAuthentic
from tests.attest.evidence import Log, entry, honest_entries, make_report

ENTRIES = honest_entries(make_report())
REGISTERED, AMENDED, UNBLINDED, ISSUED, NOTE, SECOND_NOTE = ENTRIES
WITHDRAWN = entry("plan_withdrawn", "plan_1")
LOG = Log(ENTRIES)


@pytest.mark.parametrize("size", range(len(LOG.leaves) + 1))
def test_log_extends_each_earlier_head(size):
    replay = replay_log(LOG.leaves, LOG.head(), LOG.head(size))
    assert (sum(replay.entries.values()), replay.entries["note_added"], replay.unreported) == (18, 2, [])


def test_unblinding_without_a_report_is_named():
    assert replay_log(LOG.leaves[:9], LOG.head(9)).unreported == ["evaluation_1"]


@pytest.mark.parametrize(
    ("leaves", "head", "earlier", "fault"),
    [
        (LOG.leaves, LOG.head(), Log(ENTRIES, filler="other").head(4), "not those of the saved"),
        (LOG.leaves[:9], LOG.head(9), LOG.head(), "rolled back"),
        (LOG.leaves, LOG.head(), Checkpoint("other", 3, LOG.head(3).root), "of the log other"),
        (LOG.leaves[:-1], LOG.head(), None, "do not make"),
        (Log(ENTRIES, filler="other").leaves, LOG.head(), None, "do not make"),
        ([b"{}"], LOG.head(1), None, "do not make"),
    ],
)
def test_altered_log(leaves, head, earlier, fault):
    with pytest.raises(NotAuthentic, match=fault):
        replay_log(leaves, head, earlier)


@pytest.mark.parametrize(
    "entries",
    [
        [REGISTERED, REGISTERED],
        [AMENDED],
        [REGISTERED, AMENDED, AMENDED],
        [REGISTERED, UNBLINDED],
        [REGISTERED, AMENDED, WITHDRAWN, UNBLINDED],
        [REGISTERED, AMENDED, UNBLINDED, UNBLINDED],
        [REGISTERED, AMENDED, UNBLINDED, WITHDRAWN],
        [REGISTERED, AMENDED, UNBLINDED, entry("plan_amended", "plan_1", plan_version=3)],
        [REGISTERED, AMENDED, ISSUED],
        [REGISTERED, AMENDED, UNBLINDED, ISSUED, ISSUED],
        [REGISTERED, AMENDED, UNBLINDED, ISSUED, SECOND_NOTE],
        [NOTE],
    ],
    ids=lambda entries: ",".join(item.type for item in entries),
)
def test_well_signed_log_that_breaks_the_protocol(entries):
    log = Log(entries)
    with pytest.raises(NotAuthentic, match=f"entry {len(log.leaves) - 1} "):
        replay_log(log.leaves, log.head())
