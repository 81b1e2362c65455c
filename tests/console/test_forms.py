"""Uploads, and the forms whose details the browser tests do not reach."""

import io
import itertools
import secrets
from datetime import date

import httpx
import polars as pl
import pytest

from foreseal.service.jobs.reporting import run_evaluation
from foreseal.service.operations.recovery import recover
from foreseal.service.protocol import file_columns
from foreseal.settings import MIB, Limits
from tests.console.visitor import Visitor, alert, parsed
from tests.support.inprocess import deployed, driving
from tests.support.studies import cohort, firm

PATIENTS = {"name": "Cohort", "id_namespace": "ward", "patient_id": "id", "outcome_name": "relapse"}


@pytest.fixture(scope="module")
def visitor(admin):
    return Visitor(admin, admin)


def uploaded(visitor, content):
    return httpx.URL(visitor.post("/datasets/new/file", file=content).headers["location"]).params["file"]


def registered(admin, visitor, table, query, **fields):
    reply = visitor.post(f"/datasets/new?file={uploaded(visitor, table.write_csv())}&{query}", **PATIENTS, **fields)
    return admin.get(f"/v1/datasets/{visitor.follow(reply).url.path.rpartition('/')[2]}")


def test_a_file_is_stored_as_sent_within_the_apis_limit_and_never_in_part(tmp_path):
    with deployed(tmp_path, limits=Limits(file_bytes=2 * MIB)) as deployment, driving(deployment) as admin:
        visitor, content = Visitor(admin, admin), b"a,b\r\n--\r\n" * (MIB // 5)
        assert uploaded(visitor, content) == admin.upload(content)
        size = admin.log_size()
        for extra in (1, MIB):
            reply = visitor.post("/datasets/new/file", file=b"x" * (2 * MIB + extra))
            assert reply.status_code == 413 and "limit" in alert(reply)
        form = httpx.Request("POST", "/", data={"form_token": visitor.form_token}, files={"file": ("a", b"x" * 999)})
        kind = {"Content-Type": form.headers["content-type"]}
        for body, headers in [(form.read()[:-500], kind), (form.read()[:150], kind), (form.read(), {}), (b"", kind)]:
            assert visitor.http.post("/console/datasets/new/file", content=body, headers=headers).status_code in (
                403,
                422,
            )
        assert visitor.post("/datasets/new/file", file=b"x", padding="x" * 100_000).status_code == 413
        assert visitor.post("/projects", name="x" * 2 * MIB).status_code == 413
        assert Visitor(admin, admin.principal("auditor")).post("/datasets/new/file", file=b"x").status_code == 403
        assert admin.log_size() == size + 1


def test_a_workbooks_columns_and_only_the_outcomes_levels_are_offered(visitor):
    workbook = io.BytesIO()
    pl.DataFrame(
        {"id": ["P1", "P2", "P3"], "ward": "East", "blank": None, "on": date(2025, 1, 1), "died": ["yes", "no", "NA"]}
    ).write_excel(workbook)
    file = uploaded(visitor, workbook.getvalue())
    reply = visitor.get("/datasets/new", file=file, column="died", kind="binary")
    offered = [box["value"] for box in parsed(reply).select("[name=event], [name=usable]")]
    assert offered == ["no", "yes", "id", "ward", "blank", "on"]
    assert "East" not in reply.text and "P1" not in reply.text
    assert "no sheet" in alert(visitor.get("/datasets/new", file=file, sheet="Other"))
    assert "header" in alert(visitor.get("/datasets/new", file=uploaded(visitor, b"id,died\n")))


def test_each_kind_of_outcome_can_be_declared(admin, visitor):
    table = cohort(30, days=range(1, 31), status=["a", "b", "c"] * 10)
    fields = {"column": "status", "event": "a", "censored": "b", "competing": "c", "time": "days", "unit": "days"}
    timed = registered(admin, visitor, table, "column=status&kind=time_to_event", **fields, attempts="3")
    assert (timed["outcome"]["competing"], timed["attempts"], timed["state"]) == (["c"], 3, "sealed")
    measured = registered(
        admin, visitor, table, "column=days&kind=continuous", column="days", unit="mg", missing="1, 2"
    )
    assert measured["profile"]["missing_outcomes"] == 2
    for kind in ("time_to_event", "continuous"):
        assert visitor.get(
            "/datasets/new", file=uploaded(visitor, table.write_csv()), column="status", kind=kind
        ).is_success

    arms = {"arm_column": "status", "usable": "status", "model_arm": "a", "comparator_arm": "b", "better": "lower"}
    arms["model_sha256"] = "a" * 64
    trial = registered(
        admin, visitor, table.head(20), "column=outcome&kind=binary", column="outcome", event="1", **arms
    )
    assert trial["columns"]["trial"]["column"] == "status"

    later = registered(admin, visitor, table.drop("outcome"), "kind=binary", column="outcome", event="1")
    assert later["state"] == "awaiting_outcomes" and "Supply the outcomes" in visitor.get("").text
    path = f"/datasets/{later['id']}"
    assert "no column 'outcome'" in alert(visitor.post(f"{path}/files", part="outcomes", file=b"id,other\n1,1\n"))
    visitor.follow(visitor.post(f"{path}/files", part="outcomes", file=table.write_csv()))
    assert admin.get(f"/v1{path}")["state"] == "sealed"


def test_a_grant_and_an_unblinding_are_for_the_version_that_was_read(admin, visitor):
    analyst = admin.principal("analyst")
    plan = analyst.plan(analyst.model(), admin.dataset(cohort()))
    path, theirs = f"/plans/{plan}", Visitor(admin, analyst)
    read = parsed(visitor.get(path)).select_one("[name=plan_digest]")["value"]
    amended = analyst.amend(plan, title="Changed meanwhile")["digest"]
    assert "amended since" in visitor.follow(visitor.post(f"{path}/grant", principal=analyst.id, plan_digest=read)).text
    assert "needs a grant" in alert(theirs.post(f"{path}/unblinding", plan_digest=amended, understood="on"))
    visitor.post(f"{path}/grant", principal=analyst.id, plan_digest=amended)
    assert "at version 2" in alert(theirs.post(f"{path}/unblinding", plan_digest=read, understood="on"))
    assert "Tick the box" in alert(theirs.post(f"{path}/unblinding", plan_digest=amended))
    assert analyst.get(f"/v1{path}")["state"] == "registered"


def test_progress_is_followed_and_a_failed_job_is_run_again(admin, deployment, visitor):
    evaluation = admin.unblind(admin.plan(admin.model(), admin.dataset(cohort())))
    path = f"/evaluations/{evaluation}"
    assert "refresh" in visitor.get(path).headers and "refresh" not in visitor.get(path, still=1).headers
    run_evaluation(deployment, evaluation, 1, compute=lambda *_: 1 / 0)
    assert "Run again" in visitor.get("").text and "Run it again" in visitor.get(path).text
    assert "Waiting for a worker" in visitor.follow(visitor.post(f"{path}/retry")).text
    admin.run_job(evaluation)
    assert visitor.get(f"{path}/bundle.json").json()["envelope"] == admin.get(f"/v1{path}/report")
    assert visitor.get(f"{path}/results.csv").text == admin.send("GET", f"/v1{path}/results.csv").text


def test_a_corrected_file_replaces_one_report_and_puts_its_rival_in_the_inbox(admin, visitor):
    table = cohort()
    dataset = admin.dataset(table)
    first, rival = (admin.evaluate(plan)["evaluation"] for plan in [admin.plan(admin.model(), dataset) for _ in "ab"])
    mended = table.select(
        "id", died=pl.when(pl.int_range(pl.len()) < 3).then(1 - pl.col("outcome")).otherwise("outcome")
    )
    page = visitor.follow(visitor.post(f"/evaluations/{first}/correction/file", file=mended.write_csv()))
    path = parsed(page).select("main form")[-1]["action"].removeprefix("/console")
    reply = visitor.post(path, column="died", event="1", reason="Three were miscoded", understood="on")
    assert admin.report(reply.headers["location"].rpartition("/")[2])["correction"]["outcomes_changed"] == 3
    waiting = [link["href"] for link in parsed(visitor.get("")).select("[aria-label^=Correct]")]
    assert waiting == [f"/console/evaluations/{rival}/correction"]


def test_saving_a_standard_as_it_is_shown_changes_nothing(admin, visitor):
    standard = {"name": "Board", "signoffs": 2, "scored_by_service": True, "settings": {"fold": 3.0}}
    standard |= {
        "criteria": [{"metric": "auroc", "at_least": 0.0}, {"metric": "ici", "at_most": 1.5, "threshold": 0.1}]
    }
    standard |= {"checks": ["site_overlap"], "accept": ["evaluation_1", "restored"]}
    path = f"/projects/{admin.post('/v1/projects', {'name': 'Round trip', 'standard': standard})['id']}"
    form, fields = parsed(visitor.get(f"{path}/standard")).select_one("main form"), {}
    for field in form.select("select, input:not([type=checkbox]), input[checked]"):
        chosen = (field.select_one("[selected]") or field.option) if field.name == "select" else field
        fields.setdefault(field["name"], []).append(chosen["value"])
    assert "fold 3" in visitor.follow(visitor.post(f"{path}/standard", **fields)).text
    assert admin.get(f"/v1{path}")["standard"] == standard
    assert "valid integer" in alert(visitor.post(f"{path}/standard", **fields | {"signoffs": "two"}))
    visitor.post(f"{path}/standard/removal")
    assert "standard" not in admin.get(f"/v1{path}")


def test_a_custodians_rarer_acts(tmp_path):
    with deployed(tmp_path) as deployment, driving(deployment) as admin:
        visitor, dataset, other = Visitor(admin, admin), admin.dataset(cohort()), admin.dataset()
        assert "No study yet" in visitor.get("/studies").text and "No host is allowed" in visitor.get("/webhooks").text
        plan, path, why = admin.plan(admin.model(), dataset), f"/datasets/{dataset}", {"reason": "Checked"}
        recover(deployment, losses_unknown=True)
        assert "Confirm its history" in visitor.get(path).text
        visitor.post(f"{path}/grants", principal=admin.principal("analyst").id)
        visitor.post(f"{path}/revocation", grant=parsed(visitor.get(path)).select_one("[name=grant]")["value"])
        visitor.post(f"{path}/confirmation", **why)
        visitor.post(f"{path}/declarations", other_patients_than=other, **why)
        assert "Tick the box" in alert(visitor.post(f"{path}/erasure", **why))
        visitor.post(f"{path}/erasure", understood="on", **why)
        assert "Data erased" in visitor.get(f"/plans/{plan}").text
        assert "The reason given: Checked" in visitor.follow(visitor.post(f"/plans/{plan}/withdrawal", **why)).text
        done = [entry["type"] for entry in admin.entries(subject=dataset)[2:]]
        assert done == ["grant_given", "grant_revoked", "dataset_confirmed", "patients_declared", "erased"]


def test_a_search_is_paged_without_gaps(admin, visitor):
    model, dataset = admin.model(), admin.dataset()
    for number in range(28):
        admin.plan(model, dataset, title=f"{'Paged' if number != 9 else 'Other'} {number}")
    first = parsed(visitor.get("/studies", text="PAGED", standing="awaiting_data"))
    second = parsed(visitor.http.get(first.select_one("[rel=next]")["href"]))
    titles = [link.text for page in (first, second) for link in page.select(".rows a")]
    assert titles == [f"Paged {number}" for number in reversed(range(28)) if number != 9]


def test_a_refusal_names_fields_as_the_form_does(admin, visitor):
    file = uploaded(visitor, b"id,died\n1,yes\n2,no\n3,format.sheet\n4,no\n")
    path, fields = f"/datasets/new?file={file}&column=died&kind=binary", PATIENTS | {"column": "died"}
    assert alert(visitor.post(path, **fields)) == "“Value that means the event”: it is required."
    said = alert(visitor.post(path, **fields, event="yes"))
    assert "'format.sheet' is neither" in said and said.endswith("in “Marks for a missing value”.")
    path = f"/projects/{admin.post('/v1/projects', {'name': 'Refusals'})['id']}/standard"
    assert alert(visitor.post(path, name="Board", metric="auroc", at_least="x")).startswith("Criterion 1, at least: ")
    assert "No entry is about that id" in visitor.get("/log", subject="two words").text


def test_an_event_that_has_yet_to_occur_can_be_typed(visitor):
    file = uploaded(visitor, b"id,died\n1,no\n2,no\n")
    page = parsed(visitor.get("/datasets/new", file=file, column="died", kind="binary"))
    assert page.select_one("[name=event]")["type"] == "text"


def in_projects(admin, count, *people):
    projects = [admin.post("/v1/projects", {"name": secrets.token_hex(4)})["id"] for _ in range(count)]
    for project, person in itertools.product(projects, people):
        admin.post(f"/v1/projects/{project}/members", {"principal": person.id})
    return projects


def test_a_dataset_is_open_to_everyone_only_by_choice(admin):
    custodian = admin.principal("custodian")
    in_projects(admin, 2, custodian)
    theirs, table = Visitor(admin, custodian), cohort(20)
    page = parsed(theirs.get("/datasets/new", file=uploaded(theirs, table.write_csv()), column=" ", kind="binary"))
    assert page.select("[name=project][required]") and not page.select("[name=project] [selected]")
    assert "Its outcomes come later" in page.text
    fields = {"column": "outcome", "event": "1", "project": page.select("[name=project] option")[-1]["value"]}
    assert "project" not in registered(admin, theirs, table, "column=outcome&kind=binary", **fields)


def test_a_plan_whose_owner_has_left_is_granted_to_another_analyst_of_its_project(admin):
    custodian, owner, heir, outsider = map(admin.principal, ("custodian", "analyst", "analyst", "analyst"))
    (project,) = in_projects(admin, 1, custodian, owner, heir)
    dataset = custodian.dataset(cohort(), project=project)
    path, theirs = f"/plans/{owner.plan(owner.model(), dataset, title='Left behind')}", Visitor(admin, custodian)
    admin.send("DELETE", f"/v1/principals/{owner.id}")
    page = parsed(theirs.get(path))
    assert [each["value"] for each in page.select("#grant option")] == ["", heir.id]
    theirs.post(f"{path}/grant", principal=heir.id, plan_digest=page.select_one("[name=plan_digest]")["value"])
    assert "Unblind: Left behind" in Visitor(admin, heir).get("").text and "grant: Left" not in theirs.get("").text
    page = theirs.get(f"/datasets/{dataset}")
    assert "For version 1 of Left behind" in parsed(page).text and outsider.id not in page.text


def test_a_staged_study_goes_on_after_a_retraction_but_not_after_an_erasure(admin, visitor):
    dataset = admin.dataset(cohort(40))
    plan = admin.plan(admin.model(), dataset, criteria=firm(), analysis={"stages": {"patients": 2000, "looks": 3}})
    look = admin.evaluate(plan)
    admin.retract(look)
    assert "End the study now" in visitor.get(f"/plans/{plan}/unblinding").text
    dataset = admin.dataset(cohort(40))
    plan = admin.plan(admin.model(), dataset, criteria=firm(), analysis={"stages": {"patients": 2000, "looks": 3}})
    admin.evaluate(plan)
    admin.erase(dataset)
    page = visitor.get(f"/plans/{plan}").text
    assert "Data erased" in page and "/unblinding" not in page


def test_a_file_is_read_once_for_all_the_steps_and_not_shown_once_it_is_erased(admin, visitor, monkeypatch):
    file = uploaded(visitor, b"id,died\n1,Yes\n2,no\n3,yes \n")
    assert visitor.get("/datasets/new", file=file).is_success
    monkeypatch.delattr(file_columns, "read_in_child")
    page = parsed(visitor.get("/datasets/new", file=file, column="died", kind="binary"))
    assert [box["value"] for box in page.select("[name=event]")] == ["Yes", "no"]
    admin.post(f"/v1/files/{file}/erasure", {"reason": "The wrong extract"})
    assert "was erased" in visitor.get("/datasets/new", file=file, column="died", kind="binary").text
