"""Logs, metrics and readiness tell an operator much, and nothing about a patient."""

import json
import logging

import pytest
from prometheus_client.parser import text_string_to_metric_families

from foreseal.service.logs import JsonLines
from foreseal.service.protocol import models
from tests.operations.site import sealed_plan
from tests.support.driver import refused
from tests.support.services import eventually
from tests.support.studies import cohort


def test_a_real_servers_log_is_json_and_holds_nothing_that_a_caller_wrote(server):
    admin = server.driver()
    with refused(422, naming="SECRET"):
        admin.dataset(file=admin.upload(b"id,risk,outcome\nSECRET-1,SECRET,1\n,0.1,0\n", name="SECRET.csv"))
    for method, path in [("GET", "/v1/plans/SECRET?name=SECRET"), ("GET", "/SECRET"), ("POST", "/v1/models")]:
        admin.request(method, path, json={"SECRET": 1}, headers={"X-Request-ID": "SECRET", "User-Agent": "SECRET"})
    evaluation = admin.study(cohort(60, id=[f"SECRET-{number}" for number in range(60)]))["evaluation"]
    id = admin.send("GET", f"/v1/evaluations/{evaluation}").headers["X-Request-ID"]

    (line,) = eventually(lambda: [line for line in server.logged("request") if line["request_id"] == id])
    assert (line["route"], line["ids"], line["status"]) == ("/v1/evaluations/{id}", [evaluation], 200)
    assert line["principal"].startswith("principal_")
    text = server.output.read_text()
    assert "SECRET" not in text and server.token not in text
    assert all(json.loads(line)["time"] for line in text.splitlines())


def test_a_proxys_request_id_is_kept(admin):
    given = "7f3c1d2e-0b5a-4c6d-8e9f-a0b1c2d3e4f5"
    assert admin.request("GET", "/v1/nothing", headers={"X-Request-ID": given}).headers["X-Request-ID"] == given


class Panic(BaseException):
    pass


@pytest.mark.parametrize("kind", [ValueError, Panic])
def test_an_unforeseen_error_is_a_problem_document_and_its_message_goes_nowhere(admin, monkeypatch, caplog, kind):
    def fail(*_):
        raise kind("could not parse 'SECRET'")

    monkeypatch.setattr(models, "list_models", fail)
    caplog.handler.setFormatter(JsonLines())
    with caplog.at_level(logging.INFO, "foreseal"), refused(500, "internal_error", naming="as request"):
        admin.get("/v1/models")
    error, request = (json.loads(line) for line in caplog.text.splitlines())
    assert (error["error"], error["request_id"], request["status"]) == (kind.__name__, request["request_id"], 500)
    assert error["stack"][-1].endswith(" fail") and "SECRET" not in caplog.text


def test_metrics_need_a_token_and_count_work_but_no_verdict(admin):
    def scrape():
        families = text_string_to_metric_families(auditor.send("GET", "/metrics").text)
        return {(sample.name, *sample.labels.values()): sample.value for item in families for sample in item.samples}

    auditor = admin.principal("auditor")
    assert admin.http.get("/metrics").status_code == 401
    before, evaluation = scrape(), admin.unblind(sealed_plan(admin))
    queued = scrape()
    verdict = admin.report(evaluation)["verdict"]
    after = scrape()
    assert queued["foreseal_jobs_queued",] == before["foreseal_jobs_queued",] + 1
    assert after["foreseal_reports",] == before["foreseal_reports",] + 1
    assert after["foreseal_log_entries",] == admin.log_size()
    assert after["foreseal_requests_total", "POST", "/v1/evaluations", "202"] >= 1
    assert not any(verdict in key or evaluation in str(key) for key in after)


def test_a_server_without_its_storage_is_alive_but_not_ready(embedded):
    with embedded.serving() as (_, admin):
        assert admin.send("GET", "/readyz").text == "ok\n"
        (embedded.data_dir / "storage").rename(embedded.folder / "unmounted")
        with refused(503):
            admin.send("GET", "/readyz")
        assert admin.send("GET", "/healthz") and str(embedded.folder) not in admin.request("GET", "/readyz").text


def test_a_server_without_its_database_is_not_ready(embedded):
    with embedded.serving() as (deployment, admin):
        deployment.database.engine.dispose()
        embedded.data_dir.rename(embedded.folder / "unmounted")
        with refused(503, naming="database"):
            admin.send("GET", "/readyz")
