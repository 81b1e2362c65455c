from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from foreseal.schema.access import OPERATOR
from foreseal.service.operations.startup import open_deployment
from foreseal.store.log_check import log_alterations
from foreseal.store.tables import Erasure


def append(deployment, subject):
    with deployment.log.writing(OPERATOR) as writing:
        writing.record(row := Erasure(subject=subject, reason="Test"), "erased", subject)
    return row.entry


def test_writers_that_share_only_the_database_make_one_gapless_log(deployment):
    start = deployment.log.size()
    with closing(open_deployment(deployment.settings)) as other, ThreadPoolExecutor(8) as pool:
        places = list(pool.map(append, [deployment, other] * 20, map(str, range(40))))
    assert sorted(places) == list(range(start, start + 40))
    assert list(log_alterations(deployment.database, deployment.log.origin)) == []


def test_a_write_that_is_rolled_back_leaves_no_checkpoint(deployment):
    before = deployment.log.head().checkpoint
    with pytest.raises(LookupError), deployment.log.writing(OPERATOR) as writing:
        writing.record(Erasure(subject="undone", reason="Test"), "erased", "undone")
        raise LookupError
    assert deployment.log.head().checkpoint == before
    assert append(deployment, "next") == int(before.split("\n")[1])
