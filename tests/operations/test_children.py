import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from foreseal.schema.errors import Unavailable
from foreseal.service.jobs.children import ChildFailed, Children
from foreseal.settings import MIB, Limits
from tests.support.services import eventually

JOBS = "tests.operations.jobs:answer"


@pytest.fixture
def children(monkeypatch):
    monkeypatch.setenv("FORESEAL_DATABASE_URL", "postgresql://me:hunter2@127.0.0.1/db")
    with closing(Children(Limits(evaluation_bytes=400 * MIB), JOBS)) as started:
        yield started


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "state=", "-p", str(pid)], capture_output=True, text=True, check=False).stdout
    return state.strip() in ("", "Z")


def test_a_child_is_kept_after_a_small_job_and_replaced_after_a_large_one(children):
    first = children.run([b"pid"])
    assert children.run([b"echo", b"a", b"", b"b" * MIB]) == b"a" + b"b" * MIB
    assert children.run([b"pid", bytes(100 * MIB)]) == first
    assert children.run([b"pid"]) != first and has_ended(int(first))


def test_a_child_inherits_no_secret(children):
    assert b"FORESEAL" not in (names := children.run([b"environment"])) and b"AWS" not in names


@pytest.mark.parametrize(("job", "cause"), [(b"hoard", "EVALUATION_BYTES"), (b"abort", "ended with status -6")])
def test_a_job_that_brings_down_its_child_fails_alone(children, job, cause):
    with pytest.raises(ChildFailed, match=cause):
        children.run([job])
    assert children.run([b"echo", b"well"]) == b"well"


def test_a_job_is_stopped_at_its_time_limit():
    with (
        closing(Children(Limits(evaluation_seconds=0.2), JOBS)) as children,
        pytest.raises(ChildFailed, match=r"SECONDS, which is 0\.2"),
    ):
        children.run([b"hang"])


def test_nothing_that_a_child_prints_or_raises_gets_out(children, capfd, caplog):
    with pytest.raises(ChildFailed, match="ValueError") as failure:
        children.run([b"blab", b"patient-4711"])
    (record,) = caplog.records
    assert "jobs.py" in record.stack[-1]
    assert "4711" not in f"{failure.value} {capfd.readouterr()} {vars(record).values()}"


def test_an_idle_child_that_was_killed_costs_no_job(children):
    pid = int(children.run([b"pid"]))
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert int(children.run([b"pid"])) != pid


def test_a_job_cut_off_by_shutdown_has_not_failed(children):
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(children.run, parts := [b"hang"])
        eventually(lambda: not parts)
        children.close()
        assert isinstance(job.exception(), Unavailable)


def test_a_busy_child_ends_with_its_parent():
    script = f"""
import os, threading, time
from foreseal.service.jobs.children import Children
from foreseal.settings import Limits
children = Children(Limits(), {JOBS!r})
print(children.run([b"pid"]).decode(), flush=True)
threading.Timer(0.5, os.kill, (os.getpid(), 9)).start()
children.run([b"hang"])"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    parent = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=False)
    assert parent.returncode == -signal.SIGKILL
    eventually(lambda: has_ended(int(parent.stdout)), seconds=30)
