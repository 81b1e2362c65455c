"""Schemathesis finds no 5xx, and no answer that the OpenAPI document does not describe."""

import subprocess
import sys

import pytest

from tests.operations.site import sealed_plan
from tests.support.server import Server

pytestmark = pytest.mark.system

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "ignored_auth",
]
RESOURCES = ("files", "models", "datasets", "plans", "evaluations")


def configuration(admin):
    """Real ids for half of the paths' `{id}`, since a random one only ever meets 404."""
    ids = {name: admin.get(f"/v1/{name}")["items"][0]["id"] for name in RESOURCES}
    return "".join(
        f'[dictionaries.{name}]\nvalues = ["{id}"]\n\n[[operations]]\ninclude-path-regex = "^/v1/{name}/"\n'
        f'parameters = {{ "path.id" = {{ dictionary = "{name}", probability = 0.5 }} }}\n\n'
        for name, id in ids.items()
    )


def test_generated_requests(tmp_path):
    with Server(tmp_path) as server:
        admin = server.driver()
        admin.evaluate(sealed_plan(admin))
        (tmp_path / "schemathesis.toml").write_text(configuration(admin))
        fuzzer = admin.principal("analyst", "custodian", "admin")
        run = subprocess.run(
            [
                *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"),
                *("--header", f"Authorization: Bearer {fuzzer.token}", "--checks", ",".join(CHECKS)),
                *("--phases", "examples,fuzzing", "--max-examples", "8", "--seed", "1"),
                # It reuses ids from replies, and would in time revoke or replace its own token.
                *("--exclude-path-regex", "^/v1/principals/.*id"),
                *("--suppress-health-check", "all", "--request-timeout", "120", "--no-shrink"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        assert run.returncode == 0, run.stdout + run.stderr
        requests = server.logged("request")
        assert len(requests) > 400 and admin.send("GET", "/readyz")
        assert ("/v1/evaluations/{id}/bundle", 200) in {(line["route"], line["status"]) for line in requests}
