"""What holds for every page and form: sign-in, the token in forms, projects' walls, and users' text as text."""

import re
from types import SimpleNamespace

import pytest

from foreseal.console.app import ROUTES
from tests.console.visitor import Visitor, parsed
from tests.support.inprocess import deployed, driving
from tests.support.studies import cohort, external, firm, plan_document

SECRET = "Kept within the project"
TEXT = f"{SECRET} \"'></textarea></title><script>alert(1)</script>"
ROOT = "/tools/foreseal"
ALL = [(min(route.methods), route.path.removeprefix("/console")) for route in ROUTES]
PUBLIC = {"/style.css", "/sign-in", "/sign-in/provider", "/sign-in/callback"}
PAGES = [path for method, path in ALL if method == "GET" and path not in PUBLIC]
FORMS = [path for method, path in ALL if method == "POST"]
FOR_ADMINS = re.compile("/people|/webhooks|/projects.*(members|removal|standard)")


@pytest.fixture(scope="module")
def admin(tmp_path_factory):
    with deployed(tmp_path_factory.mktemp("data"), webhook_hosts="127.0.0.1") as opened, driving(opened) as driver:
        yield driver


@pytest.fixture(scope="module")
def ids(admin):
    """A project in which every text is markup, and an outsider who has validated its model on its patients."""
    project = admin.post("/v1/projects", {"name": TEXT, "standard": {"name": TEXT}})["id"]
    member, outsider = (admin.principal("custodian", "analyst", "reviewer", "auditor") for _ in range(2))
    admin.post(f"/v1/projects/{project}/members", {"principal": member.id})
    table, predictor = cohort(400, **{TEXT: 1}), external()
    model = member.post("/v1/models", {"name": TEXT, "version": TEXT, "predictor": predictor, "project": project})["id"]
    named = {"name": TEXT, "usable": ["risk", TEXT], "outcome": {"name": "relapse"}, "id_namespace": "both"}
    dataset = member.dataset(table, project=project, **named)
    context = plan_document(model, dataset)["context"] | {"target": TEXT}
    plan = member.plan(model, dataset, title=f"{TEXT}!", criteria=firm(id=TEXT, rationale=TEXT))
    member.amend(plan, title=TEXT, context=context)
    waiting = member.plan(model, dataset, title=TEXT, criteria=firm(0.61, id=TEXT))
    evaluation = member.evaluate(plan)["evaluation"]
    member.post(f"/v1/evaluations/{evaluation}/notes", {"kind": "departure", "text": TEXT})
    admin.post(f"/v1/evaluations/{evaluation}/signoffs", {"meaning": "reject", "text": TEXT})
    grant = member.post(f"/v1/datasets/{dataset}/grants", {"principal": member.id})["id"]
    theirs = SimpleNamespace(projects=project, models=model, datasets=dataset, plans=waiting, evaluations=evaluation)
    theirs.people = admin.post("/v1/principals", {"name": TEXT.replace(SECRET, "Anyone"), "roles": ["analyst"]})["id"]
    Visitor(admin, admin).post("/webhooks", url='http://127.0.0.1:9/"><script>', events="erased")
    theirs.webhooks = next(entry["subject"] for entry in admin.entries() if entry["type"] == "webhook_created")
    ours = SimpleNamespace(models=outsider.model(predictor), datasets=outsider.dataset(table, id_namespace="both"))
    ours.evaluations = outsider.evaluate(outsider.plan(ours.models, ours.datasets))["evaluation"]
    ours.plans = outsider.plan(ours.models, ours.datasets, criteria=firm())
    file = member.upload(table.reverse(), TEXT)
    return SimpleNamespace(**locals())


def at(template, things):
    return template.format(id=getattr(things, [*template.split("/"), ""][1], "none"))


def filled(ids, template):
    """Fields that would do for any form, so that only who sends it can be the reason for a refusal."""
    fields = dict.fromkeys(["name", "version", "reason", "text", "understood", "column"], "Any")
    fields |= {"principal": ids.outsider.id, "grant": ids.grant, "other_patients_than": ids.ours.datasets, "event": "0"}
    fields |= {"plan_digest": "0" * 64, "meaning": "approve", "part": "cohort", "roles": "admin"}
    fields |= {"url": "http://127.0.0.1:9/", "events": "erased"}
    return fields | ({"file": b"id,outcome\n1,1\n"} if template.endswith(("/file", "/files")) else {})


@pytest.fixture(scope="module")
def insider(admin):
    return Visitor(admin, admin, ROOT)


@pytest.fixture(scope="module")
def outsider(admin, ids):
    visitor = Visitor(admin, ids.outsider)
    visitor.post("/datasets/new/file", **filled(ids, "/file"))  # their own file is no news afterwards
    return visitor


@pytest.mark.parametrize(("method", "template"), [each for each in ALL if each[1] not in PUBLIC])
def test_it_needs_a_session(admin, ids, method, template):
    reply = admin.http.request(method, f"/console{at(template, ids.theirs)}", follow_redirects=False)
    assert reply.status_code == 303 and reply.headers["location"].startswith("/console/sign-in")


@pytest.mark.parametrize("template", FORMS)
def test_a_form_needs_its_own_sessions_token_and_this_site(admin, ids, insider, outsider, template):
    path, fields, size = at(template, ids.theirs), filled(ids, template) | {"token": admin.token}, admin.log_size()
    for fault in (
        {"form_token": ""},
        {"form_token": outsider.form_token},
        {"headers": {"Origin": "https://elsewhere.invalid"}},
        {"headers": {"Origin": "null"}},
        {"headers": {"Sec-Fetch-Site": "same-site"}},
    ):
        reply = insider.post(path, **fields | fault)
        assert reply.status_code == 403 and "nothing was done" in reply.text and "set-cookie" not in reply.headers
    assert admin.log_size() == size and insider.is_signed_in


@pytest.mark.parametrize("template", PAGES)
def test_no_page_shows_an_outsider_anything_of_a_project(ids, outsider, template):
    theirs, hidden = outsider.get(at(template, ids.theirs)), [SECRET]
    if FOR_ADMINS.match(template):
        assert theirs.status_code in (403, 404)
    else:
        assert theirs.status_code == (404 if "{id}" in template else 200)
    if "{id}" not in template and template != "/log":  # the log's ids are everyone's
        hidden += [ids.project, ids.model, ids.dataset, ids.plan]
    assert not [each for each in hidden if each in theirs.text]
    if "{id}" in template and hasattr(ids.ours, template.split("/")[1]) and not template.endswith(".pdf"):
        own = outsider.get(at(template, ids.ours))
        assert own.status_code == 200
        assert not [each for each in (SECRET, ids.project, ids.model, ids.dataset) if each in own.text]


def test_no_search_or_address_shows_an_outsider_anything_of_a_project(ids, insider, outsider):
    searches = [{"text": "kept"}, {"text": ids.plan}, {"project": ids.project}, {"model": ids.model}]
    for query in [*searches, {"dataset": ids.dataset}]:
        assert SECRET in insider.get("/studies", **query).text
        assert "No study matches" in outsider.get("/studies", **query).text
    for subject in (ids.project, ids.model, ids.dataset, ids.plan, ids.evaluation):
        assert SECRET in insider.get("/log", subject=subject).text
        assert SECRET not in outsider.get("/log", subject=subject).text
    for path in ("/datasets", "/models"):
        assert SECRET in insider.get(path, text="WITHIN kep").text
        assert "No name has those words" in outsider.get(path, text="WITHIN kep").text
    for visitor, evaluation in ((outsider, ids.ours.evaluations), (insider, ids.evaluation)):  # not even an admin
        for path in ("/datasets/new", f"/evaluations/{evaluation}/correction"):
            reply = visitor.get(path, file=ids.file, column="outcome", kind="binary")
            assert reply.status_code == 403 and SECRET not in reply.text


@pytest.mark.parametrize(
    "template", [each for each in FORMS if each not in {*PUBLIC, "/sign-out", "/datasets/new/file"}]
)
def test_no_form_lets_an_outsider_into_a_project(admin, ids, outsider, template):
    fields = filled(ids, template)
    if template == "/datasets/new":
        template += f"?file={ids.outsider.upload(cohort(5))}&column=outcome&kind=binary"
        fields |= {"project": ids.project, "patient_id": "id", "id_namespace": "a", "outcome_name": "b"}
    size = admin.log_size()
    reply = outsider.post(at(template, ids.theirs), **fields)
    expected = (
        [422]
        if "?" in template
        else [403, 404]
        if template.startswith(("/people", "/webhooks", "/projects"))
        else [404]
    )
    assert reply.status_code in expected and SECRET not in reply.text and admin.log_size() == size
    assert "?" not in template or "There is no project" in reply.text


def require_inert(reply):
    page = parsed(reply)
    assert not page.select("script, [src], [style]") and "<script" not in reply.text
    assert not [name for tag in page.find_all() for name in tag.attrs if name.startswith("on")]
    for address in (tag.get("href") or tag["action"] for tag in page.select("[href], [action]")):
        assert address.startswith((f"{ROOT}/console", "#", "data:"))
    assert "unsafe" not in reply.headers["content-security-policy"] and reply.headers["cache-control"] == "no-store"
    return page


@pytest.mark.parametrize("template", [each for each in PAGES if "." not in each])
def test_users_text_stays_text_and_links_stay_under_the_sub_path(ids, insider, template):
    reply = insider.get(at(template, ids.theirs))
    page = require_inert(reply)
    assert reply.status_code == 200 and ("<script>" in page.text or template == "/datasets/new")


def test_text_in_an_address_a_file_or_a_refused_form_stays_text(admin, ids, insider):
    assert require_inert(insider.get(f"/plans/{ids.plan}")).select_one("ins").text == TEXT
    assert require_inert(insider.get("/studies", text=TEXT, done=TEXT)).select_one("[name=text]")["value"] == TEXT
    page = require_inert(insider.post(f"/evaluations/{ids.evaluation}/retraction", text=TEXT))
    assert page.select_one("details[open] textarea").text == TEXT
    page = require_inert(
        Visitor(admin, ids.member, ROOT).get("/datasets/new", file=ids.file, column="outcome", kind="binary")
    )
    assert TEXT in [box["value"] for box in page.select("[name=usable]")]
    for path, status in [("/plans/<script>", 404), ("/plans/%00", 404), ("/nothing", 404), ("/log?start=x", 422)]:
        assert insider.get(path).status_code == status and require_inert(insider.get(path))


@pytest.mark.parametrize("template", FORMS)
def test_the_address_of_a_refused_form_leads_to_a_page(ids, insider, template):
    reply = insider.get(at(template, ids.theirs))
    assert (reply if reply.is_success else insider.follow(reply)).is_success
