"""Expiry and changes of roles, and the admin who must remain."""

from datetime import UTC, datetime, timedelta

import pytest

from foreseal.store import tables
from foreseal.store.log_check import log_alterations
from tests.console.visitor import Visitor
from tests.support.driver import Driver, refused
from tests.support.inprocess import deployed, driving


def in_days(days):
    return (datetime.now(UTC) + timedelta(days=days)).isoformat()


def test_a_token_and_its_sessions_end_when_it_expires_and_only_the_token_returns_when_it_is_extended(
    admin, monkeypatch
):
    made = admin.post("/v1/principals", {"name": "Locum", "roles": ["auditor"], "expires_at": in_days(1)})
    path = f"/v1/principals/{made['id']}"
    locum = Driver(admin.http, admin.post(f"{path}/token")["token"])
    assert locum.get("/v1/principals/me")["expires_at"] == made["expires_at"]
    visitor = Visitor(admin, locum)

    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=2)

    monkeypatch.setattr(tables, "datetime", Later)
    with refused(401, naming="expired"):
        locum.get("/v1/models")
    assert not visitor.is_signed_in and visitor.sign_in(locum.token).status_code == 403
    with refused(409, naming="later expiry"):
        admin.post(f"{path}/token")
    admin.post(f"{path}/expiry", {"expires_at": in_days(3)})
    assert locum.get("/v1/principals/me")["id"] == made["id"] and not visitor.is_signed_in
    assert "expires_at" not in admin.post(f"{path}/expiry", {"expires_at": None})


@pytest.mark.parametrize("time", ["2020-01-01T00:00:00Z", "2099-01-01T00:00:00", "9999-12-31T23:59:59-12:00", "soon"])
def test_an_expiry_is_a_future_time_with_a_zone(admin, time):
    with refused(422, naming="expires_at"):
        admin.post("/v1/principals", {"name": "Locum", "roles": ["auditor"], "expires_at": time})


def test_roles_change_at_once_under_the_same_token_and_are_logged(admin, deployment):
    who = admin.principal("auditor")
    path, visitor = f"/v1/principals/{who.id}", Visitor(admin, who)
    for roles, status in [(["analyst"], 201), (["custodian"], 201), (["custodian", "custodian"], 200)]:
        assert admin.send("POST", f"{path}/roles", json={"roles": roles}).status_code == status
    assert who.dataset() and visitor.get("/datasets/new").status_code == 200
    with refused(403):
        who.model()
    assert [(each["type"], each["details"]["roles"]) for each in admin.entries(subject=who.id)] == [
        ("principal_created", ["auditor"]),
        ("principal_changed", ["analyst"]),
        ("principal_changed", ["custodian"]),
    ]
    admin.post(f"{path}/token")
    with refused(401):
        who.get("/v1/models")
    admin.send("DELETE", path)
    with refused(409, naming="revoked"):
        admin.post(f"{path}/roles", {"roles": ["admin"]})
    assert list(log_alterations(deployment.database, deployment.log.origin)) == []


def test_an_admin_who_does_not_expire_always_remains(tmp_path):
    with deployed(tmp_path) as deployment, driving(deployment) as admin:
        own = f"/v1/principals/{admin.get('/v1/principals/me')['id']}"
        locum = admin.post("/v1/principals", {"name": "Locum", "roles": ["admin"], "expires_at": in_days(30)})
        ways_out = [
            ("POST", f"{own}/expiry", {"expires_at": in_days(60)}),
            ("POST", f"{own}/roles", {"roles": ["auditor"]}),
            ("DELETE", own, None),
        ]
        for method, path, body in ways_out:
            with refused(409, naming="last admin"):
                admin.send(method, path, json=body)
        admin.post(f"{own}/roles", {"roles": ["admin", "auditor"]})
        admin.post(f"/v1/principals/{locum['id']}/expiry", {"expires_at": None})
        for method, path, body in ways_out:
            Driver(admin.http, locum["token"]).send(method, path, json=body)


def test_the_commands_set_an_expiry_and_roles(foreseal):
    made = foreseal(
        "principal", "add", "Locum", "--role", "auditor", "--expires-at", "2099-01-01T01:00+01:00", "--json"
    )
    id = made.json["id"]
    changed = foreseal("principal", "roles", id, "--role", "reviewer", "--role", "analyst", "--json").json
    assert (changed["roles"], changed["expires_at"]) == (["analyst", "reviewer"], "2099-01-01T00:00:00Z")
    assert "2099-01-01" in foreseal("principal", "list").out
    assert "expires_at" not in foreseal("principal", "expiry", id, "never", "--json").json
    assert "future" in foreseal("principal", "expiry", id, "2001-01-01T00:00Z").err
