"""What can be checked of docker/ without a Docker engine."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.main import get_command

from foreseal.cli import app
from foreseal.cli.operator.configuration import read_settings
from tests.support.services import program

pytestmark = pytest.mark.skipif(not program("docker-compose"), reason="source .ci/services for docker-compose")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parents[2] / "docker", tmp_path / "docker", ignore=lambda *_: [".env"])


def config(folder):
    command = [program("docker-compose"), "--profile", "*", "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env={"PATH": os.defpath}, capture_output=True, text=True, check=False)


def test_there_is_no_default_password(folder):
    assert "run docker/create-secrets" in config(folder).stderr
    subprocess.run([folder / "create-secrets"], check=True)
    secrets = (folder / ".env").read_text()
    assert subprocess.run([folder / "create-secrets"], capture_output=True, check=False).returncode
    assert (folder / ".env").read_text() == secrets and (folder / ".env").stat().st_mode & 0o077 == 0
    for line in secrets.splitlines():
        (folder / ".env").write_text(secrets.replace(line, ""))
        assert config(folder).returncode


def test_every_container_gets_a_command_and_settings_that_foreseal_accepts(folder, monkeypatch):
    subprocess.run([folder / "create-secrets"], check=True)
    services = json.loads(config(folder).stdout)["services"]
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", [])] == ["127.0.0.1"]
    for service in (service for service in services.values() if "build" in service):
        name, *arguments = service["command"]
        get_command(app).commands[name].make_context(name, arguments)
        with monkeypatch.context() as patch:
            for variable, value in service.get("environment", {}).items():
                patch.setenv(variable, value)
            assert (read_settings(folder).database_url is None) == (name == "create-keys")
