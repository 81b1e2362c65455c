import json

import pytest

from foreseal.isolation.confinement import CrashedError, OutOfTimeError, run_confined
from foreseal.schema.errors import BadData
from foreseal.settings import GIB


@pytest.fixture
def run(tmp_path):
    def run(body, seconds=60):
        script = tmp_path / "child.py"
        script.write_text(f"import json, os, time\ndef answer(task, payload):\n    {body}")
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
