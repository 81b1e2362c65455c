"""Before unblinding, nothing that an analyst can ask depends on the outcomes."""

import base64
import json
import re

import numpy as np
import polars as pl
import pytest

from foreseal.api.app import create_app
from tests.support.driver import refused
from tests.support.inprocess import deployed, driving
from tests.support.studies import cohort, criterion, dataset_document, plan_document

NOISE = re.compile(
    r"[a-z]+_[0-9a-f]{24}|[0-9a-f]{64}|[0-9a-f]{32}|SHA256:[\w+/]+|\d{4}-\d\d-\d\dT[\d:.]+Z|[A-Za-z0-9+/]{43,}={0,2}"
    r"|\d{4}-\d\d-\d\d [\d:]+ UTC"
)
OUTCOMES = {
    "binary": {"kind": "binary", "column": "outcome", "event": "1", "date": "when"},
    "continuous": {"kind": "continuous", "column": "time", "unit": "days"},
    "time_to_event": {
        "kind": "time_to_event",
        "time": "time",
        "status": "outcome",
        "event": "1",
        "censored": "0",
        "unit": "days",
    },
}
PARTS = {
    "binary": {"design": {"exclude": ["after_outcome"]}},
    "continuous": {
        "design": {},
        "predictions": {"column": "risk", "scale": "value"},
        "decision": None,
        "criteria": [criterion("mae", at_most=3)],
    },
    "time_to_event": {"design": {"horizon": 5}},
}


def world(seed, event_rate):
    """The same patients, missing the same outcomes. All that differs is the values, their length in bytes too."""
    rng = np.random.default_rng(seed)
    table = cohort(120, seed=7, ward=["North", "South"] * 58 + ["Annex"] * 4, day=["2024-06-01"] * 120)
    known = pl.int_range(pl.len()) % 10 > 0
    outcome, time = (
        pl.Series(rng.binomial(1, event_rate, 120)),
        pl.Series(rng.exponential(10**seed, 120).round(seed) + 1),
    )
    table = table.with_columns(outcome=pl.when(known).then(outcome), time=pl.when(known).then(time))
    return table.with_columns(when=pl.when(pl.col("outcome") == 1).then(pl.lit("2024-05-01")))


def everything_an_analyst_sees(admin, table, kind):
    custodian, analyst = admin.principal("custodian"), admin.principal("analyst")
    file = custodian.upload(table)
    fields = {"columns": {"date": "day"}, "outcome": OUTCOMES[kind], "name": "Cohort", "id_namespace": "clinic"}
    dataset = custodian.post("/v1/datasets", dataset_document(["risk", "ward"], file=file, **fields))["id"]
    body = {"name": "Model", "version": "1", "predictor": {"kind": "external", "sha256": "a" * 64}}
    model = analyst.post("/v1/models", body)["id"]
    design = {"missing": "exclude", "subgroups": ["ward"], **PARTS[kind]["design"]}
    sound = plan_document(model, dataset, **{**PARTS[kind], "design": design})
    plan = analyst.post("/v1/plans", sound)["id"]
    grant = custodian.post(f"/v1/datasets/{dataset}/grants", {"principal": analyst.id, "plan_digest": "0" * 64})["id"]
    probes = [
        sound | {"title": "Another"},
        sound | {"design": sound["design"] | {"missing": "refuse"}},
        sound | {"design": sound["design"] | {"subgroups": ["outcome", "time", "when"]}},
        sound | {"predictions": {"column": "risk", "scale": "probability", "file": file}},
        sound | {"criteria": [sound["criteria"][0] | {"subgroup": {"column": "ward", "level": "Annex"}}]},
    ]
    ids = {"files": file, "datasets": dataset, "models": model, "plans": plan, "principals": custodian.id}
    bodies = {"/v1/plans": probes, "/v1/plans/preview": probes, "/v1/evaluations": [{"plan": plan}]}
    bodies["/v1/plans/{id}/amendments"] = [{"reason": "Probing", "plan": probe} for probe in probes]
    replies = []
    for template, operations in create_app().openapi()["paths"].items():
        path = template.format(id=ids.get([*template.split("/"), ""][2], "none"), grant=grant, principal=analyst.id)
        for method in operations:
            for body in bodies.get(template, [{"file": file}]) if method == "post" else [None]:
                query = {"index": 1, "size": 4, "old": 2, "new": 4}
                reply = analyst.request(method, path, json=body, params=query)
                replies.append((method, template, reply.status_code, readable(reply.text)))
    return replies


def readable(text):
    text = re.sub(r'"leaf":"([^"]+)"', lambda found: json.dumps(base64.b64decode(found[1]).decode()), text)
    return NOISE.sub("*", re.sub(r"-----BEGIN.*?END", "", text))


@pytest.mark.parametrize("kind", OUTCOMES)
def test_two_datasets_that_differ_only_in_outcomes_look_the_same(tmp_path, kind):
    seen = []
    for seed, event_rate in [(1, 0.0), (2, 0.7)]:
        with deployed(tmp_path / str(seed)) as deployment, driving(deployment) as admin:
            seen.append(everything_an_analyst_sees(admin, world(seed, event_rate), kind))
    assert {status for _, _, status, _ in seen[0]} >= {200, 201, 403, 422}
    assert [reply for reply in seen[0] if reply[1] != "/metrics"] == [
        reply for reply in seen[1] if reply[1] != "/metrics"
    ]


def test_the_report_says_who_could_have_seen_the_outcomes(admin):
    def blinding(early, uploader):
        custodian, both, table = admin.principal("custodian"), admin.principal("analyst", "custodian"), cohort()
        dataset, outcomes = (
            custodian.dataset(table.drop("outcome"), outcomes_follow=True),
            table.select("id", "outcome"),
        )
        custodian.post(f"/v1/datasets/{dataset}/grants", {"principal": both.id})
        if early:
            custodian.supply(dataset, "outcomes", outcomes.reverse())
        plan = both.plan(both.model(), dataset)
        if uploader == "author too":
            both.upload(outcomes)
        custodian.supply(dataset, "outcomes", outcomes)
        return tuple(both.evaluate(plan)["blinding"][fact] for fact in ("outcomes_after_plan", "separate_custodian"))

    assert blinding(early=False, uploader="custodian") == (True, True)
    assert blinding(early=True, uploader="custodian") == (False, True)
    assert blinding(early=False, uploader="author too") == (True, False)


@pytest.mark.parametrize("role", [{"date": "on"}, {"date": "at", "recorded_at": {"risk": "on"}}])
def test_a_sealed_date_cannot_time_the_rows_of_another_dataset(team, role):
    table = cohort().with_columns(at=pl.lit("2024-03-01"), on=pl.when(outcome=1).then(pl.lit("2024-06-01")))
    file = team.custodian.upload(table)
    team.dataset(None, file=file, columns={"date": "at"}, outcome={"date": "on"})
    with refused(422, naming="'on' is usable here"):
        team.dataset(None, file=file, columns=role)
