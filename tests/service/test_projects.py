"""Projects: what stays inside one, what spans them all, and whose rights pass to whom."""

import base64
import json
import re
import secrets
from types import SimpleNamespace

import polars as pl
import pytest

from tests.api.test_access import OPERATIONS, RULES
from tests.support.driver import check, refused
from tests.support.studies import cohort, dataset_document, external, firm, plan_document

SECRET = "Kept within the project"


def new_project(admin, **fields):
    id = admin.post("/v1/projects", {"name": secrets.token_hex(6), **fields})["id"]

    def member(*roles):
        who = admin.principal(*roles)
        admin.post(f"/v1/projects/{id}/members", {"principal": who.id})
        return who

    custodian, analyst = member("custodian"), member("analyst")

    def model(predictor=None, development=None, name=None):
        body = {"name": name or secrets.token_hex(6), "version": "1", "predictor": predictor or external()}
        listed = (
            {} if development is None else {"development": {"file": analyst.upload(development), "patient_id": "id"}}
        )
        return analyst.post("/v1/models", body | listed | {"project": id})["id"]

    def dataset(table, **fields):
        made = custodian.dataset(table, project=id, **fields)
        custodian.post(f"/v1/datasets/{made}/grants", {"principal": analyst.id})
        return made

    def run(table, model_id=None, **fields):
        return analyst.evaluate(analyst.plan(model_id or model(), dataset(table, **fields), criteria=firm()))

    return SimpleNamespace(**{name: value for name, value in locals().items() if name != "admin"})


def opened(reply):
    """A reply's text, with what its envelopes and leaves hold."""
    hidden = re.findall(r'"(?:payload|leaf)":"([^"]+)"', reply.text)
    return " ".join([reply.text, *(base64.b64decode(each).decode() for each in hidden)])


@pytest.fixture(scope="module")
def two_teams(admin):
    """The outsider has every role but admin, and has validated the same model on the same patients."""
    inside, outside, table, predictor = new_project(admin), new_project(admin), cohort(400), external()
    admin.post(f"/v1/projects/{inside.id}/standard", {"standard": {"name": SECRET}})
    model = inside.model(predictor, cohort(9).select("id"), name=SECRET)
    dataset = inside.dataset(table, name=SECRET, id_namespace="both teams")
    plan = inside.analyst.plan(model, dataset, title=SECRET, criteria=firm())
    evaluation = inside.analyst.evaluate(plan)["evaluation"]
    inside.member("reviewer").post(f"/v1/evaluations/{evaluation}/signoffs", {"meaning": "reject", "text": SECRET})
    outsider = outside.member("custodian", "analyst", "reviewer", "auditor")
    own_dataset = outsider.dataset(table, id_namespace="both teams", project=outside.id)
    own_plan = outsider.plan(own_model := outside.model(predictor), own_dataset)
    common = {"table": table, "grant": inside.custodian.get(f"/v1/datasets/{dataset}/grants")["items"][0]["id"]}
    common |= {"principals": inside.analyst.id, "files": inside.custodian.upload(table), "other": own_dataset}
    theirs = SimpleNamespace(
        **common, projects=inside.id, models=model, datasets=dataset, plans=plan, evaluations=evaluation
    )
    theirs.document = plan_document(model, dataset)
    ours = SimpleNamespace(**common, projects=outside.id, models=own_model, datasets=own_dataset, plans=own_plan)
    ours.evaluations = outsider.evaluate(own_plan)["evaluation"]
    return outsider, theirs, ours


@pytest.mark.parametrize(("method", "template"), OPERATIONS)
def test_nothing_of_a_project_reaches_an_outsider(admin, two_teams, method, template):
    outsider, theirs, ours = two_teams
    body, kind = RULES.get((method, template), (None, None))[1], [*template.split("/"), ""][2]

    def ask(study):
        path = template.format(id=getattr(study, kind, None), grant=study.grant, principal=study.principals)
        return outsider.request(method, path, json=body and body(study, outsider))

    reply = ask(theirs)
    assert SECRET not in opened(reply)
    if kind in ("models", "datasets", "plans", "evaluations", "projects"):
        if "{id}" in template:
            assert reply.status_code == 404 or (kind, reply.status_code) == ("projects", 403)
        elif method == "GET":
            assert getattr(ours, kind) in reply.text and getattr(theirs, kind) not in reply.text
        elif kind in ("plans", "evaluations"):
            assert reply.status_code == 422 and "There is no" in reply.text
        if method == "GET" and "{id}" in template:
            told = opened(ask(ours))
            assert not any(each in told for each in (SECRET, theirs.models, theirs.datasets, theirs.projects))


def test_a_look_counts_everywhere_and_a_failure_or_a_list_only_in_its_project(admin):
    first, second, predictor, table = new_project(admin), new_project(admin), external(), cohort(400)
    noise = cohort(1500).with_columns(pl.col("outcome").shuffle(seed=1))
    failed = first.run(noise, first.model(predictor, table.select("id").head(30)))
    report = second.run(table, second.model(predictor, cohort(9).select("id")))
    assert second.analyst.standing(report) == ("met", set()) and check(report, "patient_overlap")["status"] == "noted"
    assert [(each["evaluation"], each["verdict"], each["finding"]) for each in report["model_history"]] == [
        (failed["evaluation"], "not_met", None)
    ]
    assert second.run(noise)["verdict"] == "not_independent"
    assert first.analyst.standing(first.run(cohort(400), first.model(predictor)))[1] == {"earlier_failure"}


def test_names_are_a_projects_own_and_its_model_is_shown_nowhere_else(admin):
    first, second = new_project(admin), new_project(admin)
    model = first.model(name="risk")
    assert second.model(name="risk") != model
    with refused(422, naming="another project"):
        first.analyst.plan(model, admin.dataset(cohort()))
    with refused(422, naming="project"):
        second.custodian.dataset(cohort(), project=first.id)


def test_rights_pass_to_members_with_the_same_role_and_end_with_membership(admin):
    project = new_project(admin)
    dataset = project.dataset(table := cohort(400), name="Shared", id_namespace="shared")
    plan = project.analyst.plan(project.model(), dataset, criteria=firm(0.98))
    analyst, custodian = project.member("analyst"), project.member("custodian")
    assert custodian.dataset(table, name="Shared", id_namespace="shared", project=project.id) == dataset
    with refused(403, naming="grant"):
        analyst.unblind(plan)
    custodian.post(f"/v1/datasets/{dataset}/grants", {"principal": analyst.id})
    failed = analyst.evaluate(plan)
    passed = project.run(cohort(400), failed["plan"]["model"])
    both = project.member("analyst", "custodian")
    both.evaluate(both.plan(failed["plan"]["model"], project.dataset(cohort(400)), criteria=firm()))
    for interested in (project.member("analyst"), both):
        interested.retract(failed)
    assert analyst.standing(passed)[1] == {"earlier_failure"}
    custodian.retract(failed)
    assert analyst.standing(passed)[1] == set()
    admin.send("DELETE", f"/v1/projects/{project.id}/members/{project.analyst.id}")
    with refused(404):
        project.analyst.get(f"/v1/plans/{plan}")


def test_an_erasure_does_not_reach_into_another_project(admin):
    first, second, table = new_project(admin), new_project(admin), cohort()
    admin.post(f"/v1/projects/{second.id}/members", {"principal": first.custodian.id})
    datasets = [first.custodian.dataset(table, project=each.id) for each in (first, second)]
    with refused(409, naming="Another project"):
        first.member("custodian").erase(datasets[0])


def test_a_projects_standard_binds_its_plans_and_no_dataset_waives_it(admin):
    project = new_project(admin, standard={"name": "Board", "criteria": [{"metric": "auroc", "at_least": 0.6}]})
    with refused(422, "unsound_plan", naming="Board"):
        project.analyst.plan(project.model(), project.dataset(cohort()), criteria=firm(0.55))
    copy = cohort(400).with_columns(risk=0.1 + pl.col("outcome") * 0.8)
    report = project.run(copy, standard={"name": "Ours", "accept": ["implausible"]})
    assert (report["project_standard"]["name"], project.analyst.standing(report)[1]) == ("Board", {"implausible"})


def sign(who, report, meaning):
    return who.post(f"/v1/evaluations/{report['evaluation']}/signoffs", {"meaning": meaning, "text": "Read in full"})


def test_signoffs_count_each_reviewer_once_and_never_an_author(admin):
    project = new_project(admin, standard={"name": "Board", "signoffs": 2})
    first, second, author = (project.member(*roles) for roles in (["reviewer"], ["reviewer"], ["reviewer", "analyst"]))
    dataset = project.dataset(cohort(400))
    plan = author.plan(project.model(), dataset, criteria=firm())
    report = project.analyst.evaluate(plan)
    with refused(403, naming="author"):
        sign(author, report, "approve")
    standings = []
    for who, meaning in [(first, "approve"), (first, "approve"), (second, "reject"), (second, "approve")]:
        assert sign(who, report, meaning)["signed_in_by"] == "token"
        standings.append(admin.standing(report)[1])
    assert standings == [{"standard"}, {"standard"}, {"standard", "rejected"}, set()]
    assert "2 reviewers approved it" in admin.send("GET", f"/v1/evaluations/{report['evaluation']}/report.html").text


def test_a_rejection_outlives_a_correction_and_covers_a_copy_of_the_plan(admin):
    project, table = new_project(admin), cohort(400)
    reviewer, model, dataset = project.member("reviewer"), project.model(), project.dataset(table)
    plans = [project.analyst.plan(model, dataset, title=title, criteria=firm()) for title in "AB"]
    first, copy = map(project.analyst.evaluate, plans)
    sign(reviewer, copy, "approve")
    sign(reviewer, first, "reject")
    assert admin.standing(copy) == ("met", {"rejected"})
    corrected = project.custodian.correct(first["evaluation"], table.reverse())
    assert admin.standing(corrected) == ("met", {"rejected"})
    sign(reviewer, corrected, "approve")
    assert admin.standing(corrected) == ("met", set())


def test_lists_filter_page_and_turn_round(admin):
    project = new_project(admin)
    model, noise = project.model(predictor := external()), cohort(900).with_columns(pl.col("outcome").shuffle(seed=1))
    ids = [project.run(table, model)["evaluation"] for table in (cohort(400), noise, cohort(400))]

    def listed(kind, **query):
        found, start = [], {}
        while True:
            page = admin.get(f"/v1/{kind}", **{"project": project.id, "limit": 1} | query | start)
            found += [each["id"] for each in page["items"]]
            if page["next"] is None:
                return found
            start = {"start": page["next"]}

    assert listed("evaluations") == listed("evaluations", sha256=predictor["sha256"], state="done") == ids
    assert listed("evaluations", verdict="met", order="newest") == [ids[2], ids[0]]
    assert listed("evaluations", approved=True) == listed("evaluations", owner=project.custodian.id) == []
    assert len(listed("plans", state="evaluated", owner=project.analyst.id, model=model)) == 3
    assert (len(listed("datasets", state="unblinded")), listed("models")) == (3, [model])
    assert model not in json.dumps(admin.get("/v1/models", project="default", limit=1000))
    for kind in ("evaluations", "files", "log/entries"):
        with refused(422, naming="verdit"):
            admin.get(f"/v1/{kind}", verdit="met")
    assert admin.post("/v1/datasets", dataset_document()).get("project") is None
