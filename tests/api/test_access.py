"""Every route, tried by every kind of principal."""

import re
import secrets
from functools import cached_property

import pytest

from foreseal.api.app import create_app
from foreseal.api.examples import EXAMPLES
from tests.support.driver import Driver, refused
from tests.support.inprocess import deployed, driving
from tests.support.studies import cohort, dataset_document, external, plan_document

OPERATIONS = [(method.upper(), path) for path, item in create_app().openapi()["paths"].items() for method in item]
PUBLIC = {"/healthz", "/readyz", "/v1/keys", "/v1/log/checkpoint"}
EVERYONE = {"admin", "auditor", "reviewer", "custodian", "other custodian", "analyst", "other analyst"}
CUSTODIANS, ANALYSTS = {"admin", "custodian", "other custodian"}, {"admin", "analyst", "other analyst"}
CUSTODIAN, ANALYST = {"admin", "custodian"}, {"admin", "analyst"}
REASON = {"reason": "A reason"}
SWAPPED = dataset_document(outcome={"event": "0"})["outcome"]

# Who may, and the body that they send. Every other route is a read, which anyone may make.
RULES = {
    ("GET", "/v1/files/{id}"): ({"custodian"}, None),
    ("POST", "/v1/files"): (CUSTODIANS | ANALYSTS, lambda s, who: "any bytes"),
    ("POST", "/v1/datasets"): (CUSTODIANS, lambda s, who: dataset_document()),
    ("POST", "/v1/datasets/{id}/cohort"): (CUSTODIAN, lambda s, who: own_file(s, who)),
    ("POST", "/v1/datasets/{id}/outcomes"): (CUSTODIAN, lambda s, who: own_file(s, who)),
    ("POST", "/v1/datasets/{id}/grants"): (CUSTODIAN, lambda s, who: {"principal": who.id}),
    ("DELETE", "/v1/datasets/{id}/grants/{grant}"): (CUSTODIAN, None),
    ("POST", "/v1/datasets/{id}/erasure"): (CUSTODIAN, lambda s, who: REASON),
    ("POST", "/v1/models"): (ANALYSTS, lambda s, who: {"name": who.id, "version": "1", "predictor": external()}),
    ("POST", "/v1/models/{id}/erasure"): (ANALYST, lambda s, who: REASON),
    ("POST", "/v1/plans"): (ANALYSTS, lambda s, who: s.document),
    ("POST", "/v1/plans/preview"): (ANALYSTS, lambda s, who: s.document),
    ("POST", "/v1/plans/{id}/amendments"): (ANALYST, lambda s, who: {**REASON, "plan": s.document | {"title": who.id}}),
    ("POST", "/v1/plans/{id}/withdrawal"): (ANALYST | CUSTODIAN, lambda s, who: REASON),
    ("POST", "/v1/evaluations"): (ANALYST, lambda s, who: {"plan": s.plans}),
    ("POST", "/v1/evaluations/{id}/notes"): (ANALYST | CUSTODIAN, lambda s, who: EXAMPLES["note"]),
    ("POST", "/v1/evaluations/{id}/corrections"): (CUSTODIAN, lambda s, who: {**REASON, "outcome": SWAPPED}),
    ("POST", "/v1/evaluations/{id}/signoffs"): ({"admin", "reviewer"}, lambda s, who: EXAMPLES["signoff"]),
    ("POST", "/v1/evaluations/{id}/recalibration"): (ANALYST, lambda s, who: EXAMPLES["recalibration"]),
    ("POST", "/v1/datasets/{id}/batches"): (CUSTODIAN, lambda s, who: own_file(s, who, cohort(5))),
    ("POST", "/v1/projects"): ({"admin"}, lambda s, who: EXAMPLES["project"]),
    ("POST", "/v1/projects/{id}/standard"): ({"admin"}, lambda s, who: EXAMPLES["project_standard"]),
    ("POST", "/v1/projects/{id}/members"): ({"admin"}, lambda s, who: {"principal": who.id or s.principals}),
    ("DELETE", "/v1/projects/{id}/members/{principal}"): ({"admin"}, None),
    ("POST", "/v1/files/{id}/erasure"): (CUSTODIAN, lambda s, who: REASON),
    ("POST", "/v1/datasets/{id}/declarations"): (CUSTODIAN, lambda s, who: {**REASON, "other_patients_than": s.other}),
    ("POST", "/v1/datasets/{id}/confirmation"): (CUSTODIAN, lambda s, who: REASON),
    ("POST", "/v1/models/{id}/withdrawal"): (ANALYST, lambda s, who: REASON),
    ("POST", "/v1/planning/sample-size"): (EVERYONE, lambda s, who: EXAMPLES["sample_size"]),
    ("POST", "/v1/planning/sample-size/continuous"): (EVERYONE, lambda s, who: EXAMPLES["value_sample_size"]),
    ("POST", "/v1/webhooks"): ({"admin"}, lambda s, who: EXAMPLES["webhook"]),
    ("GET", "/v1/webhooks"): ({"admin"}, None),
    ("GET", "/v1/webhooks/{id}"): ({"admin"}, None),
    ("DELETE", "/v1/webhooks/{id}"): ({"admin"}, None),
    ("POST", "/v1/principals"): ({"admin"}, lambda s, who: EXAMPLES["principal"]),
    ("POST", "/v1/principals/{id}/token"): ({"admin"}, None),
    ("POST", "/v1/principals/{id}/roles"): ({"admin"}, lambda s, who: EXAMPLES["roles"]),
    ("POST", "/v1/principals/{id}/expiry"): ({"admin"}, lambda s, who: EXAMPLES["expiry"]),
    ("DELETE", "/v1/principals/{id}"): ({"admin"}, None),
}


def own_file(study, who, table=None):
    reply = who.request("POST", "/v1/files", content=(study.table.reverse() if table is None else table).write_csv())
    return {"file": reply.json().get("id") or study.files}


@pytest.fixture(scope="module")
def people(admin):
    return {name: admin.principal(name.split()[-1]) for name in sorted(EVERYONE)}


class Study:
    """The id of one thing of each kind, under the name of its routes. Each is registered when it is first asked for."""

    def __init__(self, admin, people, project):
        self.admin, self.people, self.projects, self.table = admin, people, project, cohort(60)
        self.custodian, self.analyst = people["custodian"], people["analyst"]

    @cached_property
    def files(self):
        return self.custodian.upload(secrets.token_bytes(9))

    @cached_property
    def datasets(self):
        dataset = self.custodian.dataset(self.table)
        for who in self.people.values():
            self.custodian.post(f"/v1/datasets/{dataset}/grants", {"principal": who.id})
        return dataset

    @cached_property
    def grants(self):
        return self.custodian.get(f"/v1/datasets/{self.datasets}/grants")["items"][0]["id"]

    @cached_property
    def other(self):
        return self.custodian.dataset()

    @cached_property
    def models(self):
        return self.analyst.model(development=cohort(5).select("id"))

    @cached_property
    def document(self):
        return plan_document(self.models, self.datasets)

    @cached_property
    def plans(self):
        return self.analyst.plan(self.models, self.datasets)

    @cached_property
    def evaluations(self):
        return self.analyst.evaluate(self.plans)["evaluation"]

    @cached_property
    def principals(self):
        return self.admin.principal("auditor").id

    @property
    def members(self):
        return self.principals

    @cached_property
    def webhooks(self):
        return self.admin.post("/v1/webhooks", EXAMPLES["webhook"])["id"]


@pytest.fixture(scope="module")
def project(admin, people):
    id = admin.post("/v1/projects", {"name": "Everyone's"})["id"]
    for who in people.values():
        admin.post(f"/v1/projects/{id}/members", {"principal": who.id})
    return id


@pytest.fixture(scope="module")
def read_only(admin, people, project):
    return Study(admin, people, project)


@pytest.mark.parametrize(("method", "template"), OPERATIONS)
def test_who_may(deployment, admin, people, read_only, project, method, template):
    allowed, body = RULES.get((method, template), (EVERYONE, None))
    assert method == "GET" or (method, template) in RULES, "a new write needs its rule here"
    study = read_only if method == "GET" else Study(admin, people, project)
    path = re.sub(r"(\w+)/{\w+}", lambda found: f"{found[1]}/{getattr(study, found[1])}", template)

    def status(who, content=None):
        sizes = {"index": 0, "size": 1, "old": 1, "new": 2} if "proof" in path else None
        return who.request(method, path, json=content, params=sizes).status_code

    content = body and body(study, people["admin"])
    for stranger in (Driver(admin.http, secrets.token_hex(32)), Driver(admin.http, "")):
        assert status(stranger, content) == (200 if path in PUBLIC else 401)
    # No back end changes a rule. A cluster runs each route's queries, which differ only between admins and others.
    names = EVERYONE if deployment.database.file else {"admin", max(allowed)}
    for name in sorted(names, key=lambda name: (name in allowed, name)):
        content = body and body(study, people[name])
        if name in allowed:
            assert status(people[name], content) < 300, name
        else:
            size = admin.log_size()
            assert (status(people[name], content), admin.log_size()) == (403, size), name


def test_a_grant_for_one_version_does_not_cover_the_next(admin, people):
    custodian, analyst = people["custodian"], people["analyst"]
    dataset = custodian.dataset(cohort())
    plan, grants = analyst.plan(analyst.model(), dataset), f"/v1/datasets/{dataset}/grants"
    custodian.post(grants, {"principal": analyst.id, "plan_digest": analyst.get(f"/v1/plans/{plan}")["digest"]})
    amended = analyst.amend(plan, title="Changed after the grant")
    with refused(403, naming=amended["digest"]):
        analyst.unblind(plan)
    grant = custodian.post(grants, {"principal": analyst.id})["id"]
    custodian.send("DELETE", f"{grants}/{grant}")
    with refused(403):
        analyst.unblind(plan)
    custodian.post(grants, {"principal": analyst.id, "plan_digest": amended["digest"]})
    assert analyst.evaluate(plan)["verdict"] == "met"


def test_not_even_an_admin_may_name_anothers_file(admin, people):
    file = people["custodian"].upload(cohort())
    development = {"file": file, "patient_id": "id"}
    for path, body in [
        ("/v1/datasets", dataset_document(file=file)),
        (f"/v1/datasets/{admin.dataset()}/cohort", {"file": file}),
        ("/v1/models", {"name": "m", "version": "1", "predictor": external(), "development": development}),
        ("/v1/models", {"name": "m", "version": "1", "predictor": {"kind": "onnx", "file": file, "inputs": ["a"]}}),
    ]:
        with refused(403):
            admin.post(path, body)
    assert file not in [item["id"] for item in admin.get("/v1/files", limit=1000)["items"]]


def test_a_replaced_token_stops_at_once(admin):
    old = admin.principal("auditor")
    new = Driver(admin.http, admin.post(f"/v1/principals/{old.id}/token")["token"])
    with refused(401):
        old.get("/v1/models")
    assert new.get("/v1/principals/me")["id"] == old.id
    admin.send("DELETE", f"/v1/principals/{old.id}")
    with refused(401):
        new.get("/v1/models")
    with refused(409, naming="revoked"):
        admin.post(f"/v1/principals/{old.id}/token")


def test_the_last_admin_cannot_be_revoked(tmp_path):
    with deployed(tmp_path) as deployment, driving(deployment) as admin, refused(409, naming="last admin"):
        admin.send("DELETE", f"/v1/principals/{admin.get('/v1/principals/me')['id']}")
