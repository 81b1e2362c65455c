import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from foreseal.isolation import memory
from foreseal.isolation.pool import Pool
from foreseal.isolation.runner import Budget, CrashedError, OutOfMemoryError, OutOfTimeError
from foreseal.schema.errors import BadData, Misconfigured, Unavailable
from foreseal.settings import GIB, MIB
from tests.support.services import eventually

FUNCTIONS = "tests.isolation.functions"
BUDGET = Budget(seconds=60, memory=400 * MIB)


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setenv("FORESEAL_DATABASE_URL", "postgresql://me:hunter2@127.0.0.1/db")
    with closing(Pool([FUNCTIONS])) as started:
        yield started


def call(pool, name, *parts, **budget):
    return pool.call(f"{FUNCTIONS}:{name}", list(parts), replace(BUDGET, **budget))


def pid(pool, *parts):
    return int(call(pool, "pid", *parts)[0])


def surroundings(pool, **budget):
    return json.loads(call(pool, "surroundings", **budget)[0])


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "state=", "-p", str(pid)], capture_output=True, text=True, check=False).stdout
    return state.strip() in ("", "Z")


@pytest.mark.parametrize("parts", [[], [b""], [b"a", b"", b"\n\0" * MIB]], ids=["none", "empty", "several"])
def test_parts_pass_both_ways_unchanged(pool, parts):
    assert call(pool, "echo", *parts) == parts


def test_a_child_is_kept_after_a_small_call_and_replaced_after_a_large_one(pool, monkeypatch):
    monkeypatch.setattr("foreseal.isolation.pool.memory_limit", lambda: 2 * GIB)
    first = pid(pool)
    assert pid(pool, bytes(220 * MIB)) == first
    assert pid(pool) != first and has_ended(first)


def test_a_refusal_keeps_its_kind_and_message_and_costs_no_child(pool):
    first = pid(pool)
    with pytest.raises(BadData, match="row 3 has no id"):
        call(pool, "refuse")
    assert pid(pool) == first


def test_a_child_has_no_secret_and_can_write_no_file_or_core_dump(pool):
    found = surroundings(pool)
    assert not [name for name in found["variables"] if name.startswith(("FORESEAL", "AWS"))]
    assert found["CORE"] == found["FSIZE"] == [0, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="macOS refuses the limit")
def test_allocations_are_refused_only_in_the_call_that_asks_for_it(pool):
    usual = surroundings(pool)["DATA"]
    assert surroundings(pool, refuse_allocations=True)["DATA"][0] == BUDGET.memory
    assert surroundings(pool)["DATA"] == usual


@pytest.mark.parametrize(
    ("function", "budget", "error"),
    [("hoard", {}, OutOfMemoryError), ("hang", {"seconds": 0.2}, OutOfTimeError), ("abort", {}, CrashedError)],
)
def test_a_call_that_brings_down_its_child_fails_alone(pool, function, budget, error):
    with pytest.raises(error):
        call(pool, function, **budget)
    assert call(pool, "echo", b"well") == [b"well"]


def test_memory_is_limited_on_a_system_without_proc(pool, monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "_PROC", tmp_path)
    assert call(pool, "echo", b"well") == [b"well"]
    with pytest.raises(OutOfMemoryError):
        call(pool, "hoard")


def test_nothing_that_a_child_prints_or_raises_gets_out(pool, capfd, caplog):
    with pytest.raises(CrashedError, match="ValueError") as failure:
        call(pool, "leak", b"patient-4711")
    (record,) = caplog.records
    assert "functions.py" in record.stack[-1]
    assert "patient-4711" not in f"{failure.value} {capfd.readouterr()} {vars(record).values()}"


def test_children_that_cannot_load_their_libraries_are_the_operators_to_mend():
    with closing(Pool(["a_missing_library"])) as pool:
        for _ in range(2):
            with pytest.raises(Misconfigured, match="ModuleNotFoundError"):
                call(pool, "echo")


def test_an_idle_child_that_was_killed_costs_no_call(pool):
    os.kill(first := pid(pool), signal.SIGKILL)
    os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
    assert pid(pool) != first


def test_a_signal_to_stop_is_left_to_the_parent(pool):
    os.kill(first := pid(pool), signal.SIGTERM)
    assert pid(pool) == first


def test_a_busy_child_holds_up_no_other_call_and_is_not_blamed_for_a_shutdown(pool):
    with ThreadPoolExecutor(1) as threads:
        hanging = threads.submit(pool.call, f"{FUNCTIONS}:hang", parts := [b"sent"], BUDGET)
        eventually(lambda: not parts)
        assert call(pool, "echo", b"well") == [b"well"]
        pool.close()
        assert isinstance(hanging.exception(), Unavailable)


def test_a_busy_child_ends_with_its_parent():
    script = f"""
import os, threading
from foreseal.isolation.pool import Pool
from foreseal.isolation.runner import Budget
pool, budget = Pool([]), Budget(600, 1 << 30)
print(pool.call("{FUNCTIONS}:pid", [], budget)[0].decode(), flush=True)
threading.Timer(0.5, os.kill, (os.getpid(), 9)).start()
pool.call("{FUNCTIONS}:hang", [], budget)"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    parent = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=False)
    assert parent.returncode == -signal.SIGKILL
    eventually(lambda: has_ended(int(parent.stdout)), seconds=30)
