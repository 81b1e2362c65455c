import json
import os
import sys

import pytest

from foreseal.isolation.confinement import CrashedError, OutOfTimeError, run_confined
from foreseal.schema.errors import BadData, Misconfigured, Unavailable
from foreseal.settings import GIB


@pytest.fixture
def run(tmp_path):
    def run(body, seconds=60, on_loading=""):
        script = tmp_path / "child.py"
        script.write_text(f"import json, os, resource, time\n{on_loading}\ndef answer(task, payload):\n    {body}")
        return run_confined(script, {"word": "task"}, b"\n\0payload", seconds=seconds, memory=GIB)

    return run


def test_the_reply_holds_only_the_answer(run):
    assert run("print('noise'); return task['word'].encode() + payload") == b"task\n\0payload"


def test_the_child_has_no_secrets_and_an_empty_folder(run, monkeypatch):
    monkeypatch.setenv("FORESEAL_ADMIN_TOKEN", "secret")
    names, files = json.loads(run("return json.dumps([list(os.environ), os.listdir()]).encode()"))
    assert "FORESEAL_ADMIN_TOKEN" not in names
    assert files == []


def test_a_refusal_keeps_its_kind_and_message(run):
    with pytest.raises(BadData, match="row 3"):
        run("from foreseal.schema.errors import BadData; raise BadData('row 3')")


@pytest.mark.parametrize(
    "body", ["bytearray(2 << 30); return b''", "os.write(os.open('f', os.O_CREAT | os.O_WRONLY), b'x'); return b''"]
)
def test_memory_and_disk_are_limited(run, body):
    with pytest.raises(CrashedError):
        run(body)


def test_time_is_limited(run):
    with pytest.raises(OutOfTimeError):
        run("time.sleep(60)", seconds=0.5)


def test_memory_is_still_limited_where_the_system_refuses_the_limit(run):
    like_macos = "def refuse(*_): raise ValueError('current limit exceeds maximum limit')\nresource.setrlimit = refuse"
    assert run("return b'read'", on_loading=like_macos) == b"read"
    with pytest.raises(CrashedError, match="bytes of memory"):
        run("hoard = [b'x' * (1 << 20) for _ in range(1200)]; time.sleep(600)", on_loading=like_macos)


@pytest.mark.parametrize(
    ("on_loading", "error"),
    [
        ("import a_missing_library", Misconfigured),
        ("os._exit(127)", Misconfigured),
        ("os.kill(os.getpid(), 9)", Unavailable),
    ],
)
def test_a_child_that_does_not_start_is_not_blamed_on_the_file(run, on_loading, error):
    with pytest.raises(error, match="did not start"):
        run("return b''", on_loading=on_loading)


def test_a_python_that_cannot_be_run_is_not_blamed_on_the_file(run, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone"))
    with pytest.raises(Unavailable, match="could not be started"):
        run("return b''")


def test_a_python_that_needs_its_library_path_starts(run, monkeypatch, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\n[ -n "$LD_LIBRARY_PATH" ] || exit 127\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setenv("LD_LIBRARY_PATH", os.environ.get("LD_LIBRARY_PATH") or str(tmp_path))
    assert run("return b'read'") == b"read"
