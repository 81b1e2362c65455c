"""Stages, attempts, reruns, recalibration and pooling, from the command line."""

import json
from pathlib import Path

import pytest
import yaml

from tests.client.studies import cohort, pinned_client, study, write_study

pytestmark = pytest.mark.system

HERE = Path()


def run(foreseal, *options):
    return foreseal("run", "study.yaml", "--yes", "--json", *options)


def test_a_staged_study_exits_5_until_it_is_decided(foreseal):
    write_study(HERE, "accruing", 0.8, analysis={"stages": {"patients": 5000, "looks": 3}})
    assert "time_to_event" in foreseal("plan", "preview", "study.yaml", "--censored", 0.2).err
    first = foreseal("run", "study.yaml", "--yes", "--out", "first")
    assert first.code == 5 and "Stops, met" in first.err and "withheld" in first.out, first.err
    assert foreseal("verify", "first/bundle.json").code == 3 and "goes on" in Path("first/report.html").read_text()
    again = run(foreseal).json
    dataset = foreseal("evaluation", "show", again["evaluation"], "--json").json["dataset"]
    cohort("second quarter").with_columns(patient_id="B" + cohort("b")["patient_id"]).write_csv("second.csv")
    assert foreseal("dataset", "batch", dataset, "second.csv", "--json").json["profile"]["patients"] == 800
    second = run(foreseal)
    assert (second.code, again["stage"]["patients"], second.json["stage"]["patients"]) == (5, [400], [400, 800])
    assert foreseal("run", "study.yaml", "--final", answer="n").code == 1
    assert run(foreseal, "--final").json["criteria"][0]["confidence"] == pytest.approx(0.95, abs=1e-3)
    assert foreseal("audit").code == 0


@pytest.mark.parametrize("attempts", [None, 3])
def test_a_rerun_finds_its_first_report(foreseal, server, monkeypatch, attempts):
    name, admin = f"rerun {attempts}", server.driver()
    project = admin.post("/v1/projects", {"name": name})["id"]
    pipelines = [admin.principal("custodian", "analyst") for _ in range(2)]
    document = study(name, 0.99 if attempts else 0.6, file="cohort.csv")
    document["dataset"] |= {"project": project, "attempts": attempts}
    document["model"]["development"] = {"file": "development.csv", "patient_id": "patient_id"}
    Path("development.csv").write_text("patient_id\nD1\nD2\n")

    def rerun(who, table, **model):
        admin.post(f"/v1/projects/{project}/members", {"principal": who.id})
        monkeypatch.setenv("FORESEAL_TOKEN", who.token)
        table.write_csv("cohort.csv")
        Path("study.yaml").write_text(yaml.safe_dump(document | {"model": document["model"] | model}))
        return run(foreseal).json

    table = cohort(name)
    first = rerun(pipelines[0], table)["evaluation"]
    assert rerun(pipelines[0], table.reverse())["evaluation"] == first
    assert rerun(pipelines[1], table)["evaluation"] == first
    assert rerun(pipelines[1], table, name="A copy")["evaluation"] == first
    with pinned_client(server, token=pipelines[1].token) as client:
        assert client.run(document | {"model": document["model"] | {"name": "Another"}}).statement.evaluation == first
    assert len(admin.get("/v1/evaluations", project=project)["items"]) == 1
    assert not admin.get("/v1/models", name=document["model"]["name"], project="default")["items"]
    changed = table.with_columns(outcome=table["outcome"].scatter(0, 1 - table["outcome"][0]))
    assert rerun(pipelines[0], changed)["error"]["code"] == "not_independent"


def test_a_recalibrated_model_is_named_by_its_id(foreseal):
    write_study(HERE, "to recalibrate")
    evaluation = run(foreseal).json["evaluation"]
    child = foreseal("evaluation", "recalibrate", evaluation, "--name", "child", "--version", 1, "--json").json
    write_study(HERE, "after recalibration", model=child["id"])
    assert run(foreseal).code == foreseal("approved", "--model-sha256", child["identity"]).code == 0


def test_reports_pool_and_what_was_left_out_is_named(foreseal, server):
    model, evaluations = study("pooled")["model"], []
    with pinned_client(server) as client:
        for number in range(5):
            verified = client.run(study(f"hospital <{number}>") | {"model": model})
            evaluations.append(verified.report.evaluation)
            Path(f"{number}.json").write_text(verified.bundle.model_dump_json())
        Path("other.json").write_text(client.run(study("another model")).bundle.model_dump_json())

    def pool(*names):
        return foreseal("pool", *(f"{name}.json" for name in names), "--metric", "auroc", "--json").json

    found = pool(1, 2, 3, 4)
    estimates = [each["estimate"] for each in found["studies"]]
    assert found["prediction"]["lower"] < found["pooled"]["lower"] < found["pooled"]["estimate"] < max(estimates)
    assert found["left_out"] == evaluations[:1] and "Prediction interval" in Path("pooled.html").read_text()
    for names, cause in [((1, 2, 3), "needs 4"), ((1, 2, 3, 3), "twice"), ((1, 2, 3, "other"), "same model")]:
        assert cause in pool(*names)["error"]["detail"]
    forged = json.loads(Path("4.json").read_text()) | {"envelope": json.loads(Path("0.json").read_text())["envelope"]}
    Path("forged.json").write_text(json.dumps(forged))
    assert pool(1, 2, 3, "forged")["error"]["code"] == "not_authentic"
