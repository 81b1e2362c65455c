"""foreseal-client, in the environment of its own that client/check makes."""

import csv
import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.client.studies import write_study

ENVIRONMENT = Path(os.getenv("TEST_LIGHT_CLIENT", ""))

pytestmark = pytest.mark.skipif("TEST_LIGHT_CLIENT" not in os.environ, reason="client/check runs these")


@pytest.fixture
def light(tmp_path):
    def run(*arguments, code=0, **variables):
        command = [ENVIRONMENT / "bin" / "foreseal-client", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr * bool(code)

    return run


def test_it_is_small_and_has_no_file_in_common_with_the_whole():
    size = sum(file.lstat().st_size for file in ENVIRONMENT.rglob("*"))
    print(f"{size / 1e6:.1f} MB")
    assert size < 50e6
    (record,) = ENVIRONMENT.glob("lib/*/site-packages/foreseal_client-*/RECORD")
    paths = [row[0] for row in csv.reader(record.read_text().splitlines())]
    assert paths and all("foreseal_client" in path or path.endswith("/foreseal-client") for path in paths)


def test_it_runs_a_study_and_verifies_the_report(light, server, tmp_path):
    write_study(tmp_path, "light client")
    connection = {"FORESEAL_URL": server.url, "FORESEAL_TOKEN": server.token}
    light("pin", **connection)
    assert "met" in light("run", "study.yaml", "--yes", "--out", "out", "--key", "foreseal.pem", **connection).lower()
    assert json.loads(light("verify", "out/bundle.json", "--key", "foreseal.pem", "--json"))["approved"]
    assert "<svg" in (tmp_path / "out" / "report.html").read_text()
    assert "--experiment" in light("mlflow", "gate", "--help")
    assert light("--version").startswith("foreseal ")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("serve", "pip install ."),
        ("demo", "pip install ."),
        ("pool file --key file --metric auroc", "pip install ."),
        ("mlflow digest --model m --version 1 --kind onnx --tracking-uri none", "pip install mlflow-skinny"),
    ],
)
def test_what_it_lacks_says_what_to_install(light, tmp_path, arguments, advice):
    (tmp_path / "file").touch()
    said = " ".join(light(*arguments.split(), code=1).split())
    assert advice in said and "Traceback" not in said
