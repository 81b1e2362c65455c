"""Signing in with a token, how sessions end, and where the cookie goes."""

import pytest
import sqlalchemy as sa

from foreseal.store.mutable_tables import SessionRow
from tests.console.visitor import Visitor, alert, parsed
from tests.support.inprocess import deployed, driving


def test_a_wrong_token_is_refused_and_not_shown(admin):
    reply = Visitor(admin).sign_in("not-the-token")
    assert reply.status_code == 403 and "unknown" in alert(reply) and "not-the-token" not in reply.text


@pytest.mark.parametrize("way", ["sign out", "new token", "revoked", "idle", "old"])
def test_a_session_ends_even_for_a_copy_of_its_cookie(admin, deployment, way):
    who, copy = admin.principal("auditor"), Visitor(admin)
    visitor = Visitor(admin, who)
    copy.http.cookies = visitor.http.cookies

    def age(column, seconds):
        with deployment.database.session() as session:
            session.execute(sa.update(SessionRow).filter_by(principal=who.id).values({column: column - seconds}))

    for _ in range(2):  # each visit begins the idle time anew
        age(SessionRow.seen, 3000)
        assert copy.is_signed_in
    {
        "sign out": lambda: visitor.post("/sign-out"),
        "new token": lambda: admin.post(f"/v1/principals/{who.id}/token"),
        "revoked": lambda: admin.send("DELETE", f"/v1/principals/{who.id}"),
        "idle": lambda: age(SessionRow.seen, 3600),
        "old": lambda: age(SessionRow.begun, 8 * 3600),
    }[way]()
    page = copy.follow(copy.get("/log", subject="x"))
    assert "has ended" in page.text and parsed(page).select_one("[name=next]")["value"] == "/log?subject=x"


def test_a_session_holds_in_another_process_of_the_deployment(tmp_path):
    with deployed(tmp_path) as one, deployed(tmp_path) as other, driving(one) as here, driving(other) as there:
        first, second = Visitor(here, here), Visitor(there)
        second.http.cookies, second.form_token = first.http.cookies, first.form_token
        assert second.post("/projects", name="Made elsewhere").status_code == 303
        second.post("/sign-out")
        assert not first.is_signed_in


def test_the_cookie_is_no_key_to_the_api_and_a_token_none_to_the_console(admin, deployment):
    secret = Visitor(admin, admin).http.cookies["foreseal_session"]
    for headers in ({"Cookie": f"foreseal_session={secret}"}, {"Authorization": f"Bearer {secret}"}):
        assert admin.http.get("/v1/models", headers=headers).status_code == 401
    assert admin.request("GET", "/console/projects", follow_redirects=False).status_code == 303
    assert secret not in deployment.database.all(sa.select(SessionRow.secret_hash))


@pytest.mark.parametrize(("origin", "secure"), [("https://testserver", True), ("http://testserver", False)])
def test_the_cookie_is_for_the_console_alone_under_its_sub_path(admin, origin, secure):
    reply = Visitor(admin, root_path="/tools/foreseal").post("/sign-in", {"Origin": origin}, token=admin.token)
    attributes = set(reply.headers["set-cookie"].split("; ")[1:])
    assert attributes == {"HttpOnly", "Path=/tools/foreseal/console", "SameSite=lax", *(["Secure"] * secure)}


@pytest.mark.parametrize("next", ["//elsewhere.invalid", "https://elsewhere.invalid", "/../v1", "/\\a", "@a", "/a\nb"])
def test_signing_in_leads_nowhere_but_into_the_console(admin, next):
    assert Visitor(admin).sign_in(admin.token, next=next).headers["location"] == "/console"


def test_only_a_browser_is_sent_from_the_root(admin):
    assert admin.http.get("/", headers={"Accept": "text/html"}).url.path == "/console/sign-in"
    assert admin.http.get("/").status_code == 404


@pytest.mark.parametrize(
    ("address", "page"),
    [
        ("/evaluations/evaluation_1/report.html", "/evaluations/evaluation_1"),
        ("/evaluations/evaluation_1/report.pdf", "/evaluations/evaluation_1/report.pdf"),
        ("/plans/plan_1/plan.html", "/plans/plan_1"),
        ("/models/model_1", "/models/model_1"),
    ],
)
def test_a_link_to_the_api_takes_a_browser_to_the_same_thing_in_the_console(admin, address, page):
    browser = {"Accept": "text/html"}
    reply = admin.http.get(f"/v1{address}", headers=browser | {"X-Forwarded-Prefix": "/a"}, follow_redirects=False)
    assert reply.headers["location"] == f"/a/console{page}"
    assert admin.http.get(f"/v1{address}").status_code == 401
    assert admin.request("GET", f"/v1{address}", browser, follow_redirects=False).status_code == 404
