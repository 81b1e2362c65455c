"""Running `foreseal` as a user would, but in this process."""

import io
import json
import sys
from dataclasses import dataclass

import pytest

from foreseal.cli import main


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def offline(monkeypatch, capsys, tmp_path):
    def call(*arguments, answer=""):
        monkeypatch.setattr(sys, "argv", ["foreseal", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
        with pytest.raises(SystemExit) as exited:
            main()
        return Done(exited.value.code, *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    for variable in ("URL", "TOKEN", "TOKEN_FILE", "KEY"):
        monkeypatch.delenv(f"FORESEAL_{variable}", raising=False)
    return call


@pytest.fixture
def foreseal(offline, server, monkeypatch, tmp_path):
    monkeypatch.setenv("FORESEAL_URL", server.url)
    monkeypatch.setenv("FORESEAL_TOKEN", server.token)
    assert offline("pin").code == 0
    monkeypatch.setenv("FORESEAL_KEY", str(tmp_path / "foreseal.pem"))
    return offline
