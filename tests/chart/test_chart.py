"""The Helm chart, as Helm and Kubernetes' own schemas see it, and as Foreseal reads the settings that it gives."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from foreseal.cli import app
from foreseal.cli.operator.configuration import read_settings

CHART = Path(__file__).parents[2] / "docker" / "chart"
LEAST = {"image": "registry.example.org/foreseal:1", "storageUrl": "s3://bucket/prefix"}
MOST = LEAST | {
    "rootPath": "/tools/foreseal",
    "webhookHosts": ["a.example", "b.example:8443"],
    "env": {"AWS_REGION": "eu-west-2", "FORESEAL_MAX_ROWS": "30000000"},
    "ingress": {"enabled": True, "host": "ml.example.org", "className": "nginx", "tlsSecret": "tls"},
    "imagePullSecrets": [{"name": "registry"}],
    "tolerations": [{"key": "clinical", "operator": "Exists"}],
    "extraVolumes": [{"name": "authority", "configMap": {"name": "authority"}}],
    "extraVolumeMounts": [{"name": "authority", "mountPath": "/authority"}],
}

pytestmark = pytest.mark.skipif(not shutil.which("helm"), reason="needs helm")


def helm(*arguments, values):
    command = ["helm", *arguments, CHART, "--values", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, check=False)


def rendered(values):
    done = helm("template", "trial", values=values)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("values", [LEAST, MOST])
def test_helm_finds_no_fault(values):
    done = helm("lint", "--strict", values=values)
    assert done.returncode == 0, done.stdout


@pytest.mark.skipif(not shutil.which("kubernetes-validate"), reason="needs kubernetes-validate")
def test_every_manifest_fits_the_schemas_of_kubernetes(tmp_path):
    (manifests := tmp_path / "all.yaml").write_text(rendered(LEAST) + rendered(MOST))
    done = subprocess.run(["kubernetes-validate", "--strict", manifests], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout.count("passed for resource")) == (0, 11), done.stdout + done.stderr


@pytest.mark.parametrize("values", [{}, LEAST | {"rootPath": "foreseal/"}, LEAST | {"webhooksHosts": []}])
def test_missing_or_misspelt_values_are_refused(values):
    assert "schema" in helm("template", values=values).stderr


def test_foreseal_understands_what_each_pod_is_given(monkeypatch):
    pods = [
        each["spec"]["template"]["spec"]
        for each in yaml.safe_load_all(rendered(MOST))
        if "template" in each.get("spec", {})
    ]
    containers = {pod["containers"][0]["name"]: pod["containers"][0] for pod in pods}
    for name, *options in (each["args"] for each in containers.values()):
        get_command(app).commands[name].make_context(name, options)
    assert [name for name, each in containers.items() if "foreseal-owner" in json.dumps(each)] == ["migrate"]
    assert containers["api"]["env"] == containers["worker"]["env"]
    monkeypatch.setattr(os, "environ", {each["name"]: each["value"] for each in containers["api"]["env"]})
    settings = read_settings(None)
    assert (settings.root_path, settings.webhook_hosts) == ("/tools/foreseal", "a.example,b.example:8443")
    assert (settings.keys_dir, settings.limits.rows) == (Path("/keys"), 30_000_000)
