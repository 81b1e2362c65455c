import json
import re
from pathlib import Path

from foreseal.api import examples
from foreseal.api.openapi import document

STORY = [
    "/v1/principals",
    "/v1/principals/{id}/roles",
    "/v1/principals/{id}/expiry",
    "/v1/files",
    "/v1/datasets",
    "/v1/datasets/{id}/cohort",
    "/v1/datasets/{id}/outcomes",
    "/v1/datasets/{id}/grants",
    "/v1/models",
    "/v1/plans/preview",
    "/v1/plans",
    "/v1/plans/{id}/amendments",
    "/v1/plans/{id}/withdrawal",
    "/v1/plans",
    "/v1/evaluations",
    "/v1/evaluations/{id}/signoffs",
    "/v1/evaluations/{id}/recalibration",
    "/v1/evaluations/{id}/notes",
    "/v1/evaluations/{id}/corrections",
    "/v1/datasets/{id}/confirmation",
    "/v1/datasets/{id}/declarations",
    "/v1/projects",
    "/v1/projects/{id}/standard",
    "/v1/projects/{id}/members",
    "/v1/webhooks",
    "/v1/planning/sample-size",
    "/v1/planning/sample-size/continuous",
    "/v1/datasets/{id}/erasure",
    "/v1/files/{id}/erasure",
]


def test_the_published_document_is_current():
    published = Path(__file__).parents[2] / "openapi" / "openapi.json"
    assert published.read_text(encoding="utf-8") == document(), "run `make openapi`"


def test_every_request_has_an_example_that_works(admin):
    paths = json.loads(document())["paths"]
    bodies = {
        path: item["post"]["requestBody"]["content"]
        for path, item in paths.items()
        if "requestBody" in item.get("post", {})
    }
    ids = {"models": admin.model(development=examples.TABLE.replace("P", "D").encode(), patient_id="patient_id")}
    spare = ["/v1/models/{id}/withdrawal", "/v1/models/{id}/erasure"]
    sender = {"/v1/evaluations/{id}/signoffs": admin.principal("reviewer")}
    for template in [*spare, *STORY]:
        content, resource = bodies[template], template.split("/")[2]
        text = (
            content["application/octet-stream"]["example"]
            if template == "/v1/files"
            else json.dumps(next(iter(content["application/json"]["examples"].values()))["value"])
        )
        if "declarations" in template:
            text = text.replace(examples.DATASET, admin.dataset())
        for kind, id in ids.items():
            text = text.replace(f"{kind.removesuffix('s')}_{'0' * 24}", id)
        reply = sender.get(template, admin).send("POST", template.format(id=ids.get(resource)), content=text).json()
        if template == f"/v1/{resource}":
            ids[resource] = reply["id"]
        if template.endswith(("evaluations", "corrections")):
            admin.report(reply["id"])
    assert set(bodies) == {*spare, *STORY, "/v1/datasets/{id}/batches"}  # its example is that of any other file


def test_the_document_holds_nothing_that_generators_stumble_on():
    """openapi-python-client drops two schemas of one title, and a body of a type that it does not know."""
    whole = json.loads(document())
    titles = [schema.get("title", name) for name, schema in whole["components"]["schemas"].items()]
    assert len(set(titles)) == len(titles)
    for operation in (operation for item in whole["paths"].values() for operation in item.values()):
        taken = operation.get("requestBody", {}).get("content", {})
        assert set(taken) <= {"application/json", "application/octet-stream"}, operation["operationId"]
        for given in (reply["content"] for reply in operation["responses"].values() if "content" in reply):
            assert any(re.search("^text/|json$|octet-stream$", kind) for kind in given), operation["operationId"]
