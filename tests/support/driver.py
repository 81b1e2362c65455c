"""Takes studies through the HTTP API, without the project's client, so that each can be wrong on its own."""

import base64
import json
import secrets
from contextlib import contextmanager

import polars as pl
import pytest

from tests.support.studies import dataset_document, external, plan_document


class Refused(Exception):
    def __init__(self, response):
        super().__init__(
            f"{response.request.method} {response.request.url.path}: {response.status_code} {response.text}"
        )
        self.response = response
        self.status = response.status_code


@contextmanager
def refused(status, code=None, naming=""):
    with pytest.raises(Refused) as caught:
        yield
    response = caught.value.response
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json"), (
        response.text
    )
    assert code in (None, response.json()["code"]) and naming in response.json()["detail"], response.text


def check(holder, name):
    """One integrity check of a report, a plan or a preview."""
    return next(item for item in holder["integrity"] if item["check"] == name)


class Driver:
    """`run_job` stands in for the worker, where the service runs inside the test's own process."""

    def __init__(self, http, token, id=None, run_job=None):
        self.http, self.token, self.id, self.run_job = http, token, id, run_job

    def request(self, method, path, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        return self.http.request(method, path, headers=headers, **options)

    def send(self, method, path, **options):
        response = self.request(method, path, **options)
        if not response.is_success:
            raise Refused(response)
        return response

    def get(self, path, **query):
        return self.send("GET", path, params=query).json()

    def post(self, path, body=None):
        return self.send("POST", path, json=body).json()

    def principal(self, *roles):
        made = self.post("/v1/principals", {"name": "-".join(roles), "roles": roles})
        return Driver(self.http, made["token"], made["id"], self.run_job)

    def upload(self, table, name="table.csv"):
        content = table.write_csv().encode() if isinstance(table, pl.DataFrame) else table
        return self.send("POST", "/v1/files", params={"name": name}, content=content).json()["id"]

    def model(self, predictor=None, development=None, **columns):
        body = {"name": secrets.token_hex(6), "version": "1", "predictor": predictor or external()}
        if development is not None:
            body["development"] = {"file": self.upload(development), "patient_id": "id", **columns}
        return self.post("/v1/models", body)["id"]

    def dataset(self, table=None, **fields):
        if table is not None:
            fields["file"] = self.upload(table)
        return self.post("/v1/datasets", dataset_document(**fields))["id"]

    def supply(self, dataset, part, table):
        return self.post(f"/v1/datasets/{dataset}/{part}", {"file": self.upload(table)})

    def plan(self, model, dataset, **parts):
        return self.post("/v1/plans", plan_document(model, dataset, **parts))["id"]

    def preview(self, model, dataset, **parts):
        return self.post("/v1/plans/preview", plan_document(model, dataset, **parts))

    def amend(self, plan, **parts):
        document = self.get(f"/v1/plans/{plan}")["plan"] | parts
        return self.post(f"/v1/plans/{plan}/amendments", {"reason": "Asked for by the board", "plan": document})

    def withdraw(self, plan):
        return self.post(f"/v1/plans/{plan}/withdrawal", {"reason": "Not needed"})

    def erase(self, dataset):
        return self.post(f"/v1/datasets/{dataset}/erasure", {"reason": "Retention period over"})

    def unblind(self, plan, **fields):
        return self.post("/v1/evaluations", {"plan": plan, **fields})["id"]

    def report(self, evaluation):
        if self.run_job:
            self.run_job(evaluation)
        path = f"/v1/evaluations/{evaluation}"
        while (view := self.send("GET", path, headers={"Prefer": "wait=30"}).json())["state"] != "done":
            assert view["state"] != "failed", view
        return json.loads(base64.b64decode(self.get(f"{path}/report")["payload"]))["predicate"]

    def evaluate(self, plan):
        """The report, whether or not the checks pass."""
        return self.report(self.unblind(plan, accept_not_independent=True))

    def study(self, table, dataset=None, model=None, **parts):
        return self.evaluate(self.plan(model or self.model(), self.dataset(table, **(dataset or {})), **parts))

    def correct(self, evaluation, table=None, **fields):
        """The report of the correction."""
        body = {"reason": "The extract was wrong", **fields} | ({} if table is None else {"file": self.upload(table)})
        return self.report(self.post(f"/v1/evaluations/{evaluation}/corrections", body)["id"])

    def declare(self, dataset, other):
        body = {"other_patients_than": other, "reason": "Each extract is numbered from 1"}
        return self.post(f"/v1/datasets/{dataset}/declarations", body)

    def retract(self, report):
        return self.post(f"/v1/evaluations/{report['evaluation']}/notes", {"kind": "retraction", "text": "Wrong data"})

    def standing(self, report):
        """The verdict and the codes of the shortfalls, as they stand now."""
        view = self.get(f"/v1/evaluations/{report['evaluation']}")
        assert view["approved"] == (not view["shortfalls"])
        return view["verdict"], {shortfall["code"] for shortfall in view["shortfalls"]}

    def entries(self, **query):
        found, start = [], 0
        while start is not None:
            page = self.get("/v1/log/entries", start=start, **query)
            found += [json.loads(base64.b64decode(item["leaf"])) for item in page["items"]]
            start = page["next"]
        return found

    def log_size(self):
        return int(self.send("GET", "/v1/log/checkpoint").text.split("\n")[1])
