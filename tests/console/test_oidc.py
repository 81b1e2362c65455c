"""Bearer tokens and the console's sign-in, against a real provider."""

import base64
import json
import secrets
import time
from contextlib import contextmanager

import httpx
import pytest
from joserfc.jwk import OctKey, RSAKey
from pydantic import ValidationError

from foreseal.service.protocol import oidc
from foreseal.settings import Settings
from tests.console.provider import CLIENT, Provider
from tests.console.visitor import Visitor, alert, parsed
from tests.support.driver import Driver, refused
from tests.support.inprocess import deployed, driving
from tests.support.studies import cohort


@pytest.fixture(scope="module")
def provider():
    with Provider() as running:
        yield running


@contextmanager
def trusting(provider, folder, **settings):
    with deployed(folder, **provider.settings | settings) as deployment, driving(deployment) as admin:
        yield admin


@pytest.fixture(scope="module")
def admin(provider, tmp_path_factory):
    with trusting(provider, tmp_path_factory.mktemp("data")) as driver:
        yield driver


def me(admin, token):
    return Driver(admin.http, token).get("/v1/principals/me")


def test_a_workload_becomes_one_logged_principal_with_the_roles_and_projects_of_its_claim(admin, provider):
    theirs, other = (admin.post("/v1/projects", {"name": name})["id"] for name in ("cardiology", "Oncology"))
    pipeline = Driver(admin.http, provider.workload_token())
    seen = pipeline.get("/v1/principals/me")
    assert (seen["name"], seen["roles"], seen["issuer"]) == ("pipeline", ["analyst"], provider.issuer)
    assert me(admin, provider.workload_token()) == seen and pipeline.model()
    assert [each["id"] for each in pipeline.get("/v1/projects")["items"]] == [theirs]
    (entry,) = admin.entries(subject=seen["id"])
    assert (entry["type"], entry["details"]["projects"]) == ("principal_created", [theirs])
    admin.post(f"/v1/projects/{other}/members", {"principal": seen["id"]})
    assert len(pipeline.get("/v1/projects")["items"]) == 2

    for path, body in [("token", None), ("roles", {"roles": ["admin"]}), ("expiry", {"expires_at": None})]:
        with refused(409, naming="only be revoked"):
            admin.post(f"/v1/principals/{seen['id']}/{path}", body)
    admin.send("DELETE", f"/v1/principals/{seen['id']}")
    with refused(401, naming="revoked"):
        me(admin, provider.workload_token())


def with_header(token, **header):
    return f"{base64.urlsafe_b64encode(json.dumps(header).encode()).rstrip(b'=').decode()}.{token.partition('.')[2]}"


def by_a_stranger(provider):
    key = RSAKey.generate_key(2048)
    return provider.signed(key, {"jwk": key.as_dict()})


BAD_TOKENS = {
    "for another service": (lambda p: p.workload_token("urn:payroll"), "'aud'"),
    "an ID token of the console": (lambda p: p.signed(aud=CLIENT), "'aud'"),
    "no audience": (lambda p: p.signed(aud=None), "'aud'"),
    "another issuer": (lambda p: p.signed(iss=f"{p.issuer}/other"), "'iss'"),
    "no issuer": (lambda p: p.signed(iss=None), "'iss'"),
    "expired": (lambda p: p.signed(exp=int(time.time()) - 60), "expired"),
    "no expiry": (lambda p: p.signed(exp=None), "'exp'"),
    "an expiry in words": (lambda p: p.signed(exp="never"), "'exp'"),
    "not yet valid": (lambda p: p.signed(nbf=int(time.time()) + 600), "'nbf'"),
    "issued in the future": (lambda p: p.signed(iat=int(time.time()) + 600), "'iat'"),
    "no subject": (lambda p: p.signed(sub=""), "'sub'"),
    "a notice of a sign-out": (lambda p: p.signed(header={"typ": "logout+jwt"}), "neither"),
    "no signature": (lambda p: with_header(p.signed(), alg="none").rpartition(".")[0] + ".", "signature"),
    "a shared secret": (lambda p: p.signed(OctKey.import_key(p.key.as_dict()["n"]), {"alg": "HS256"}), "signature"),
    "a key of its own": (by_a_stranger, "signature"),
    "an unknown key": (lambda p: p.signed(header={"kid": "other"}), "signature"),
    "other claims": (lambda p: ".".join([*p.signed(sub="x").split(".")[:2], p.signed().split(".")[2]]), "signature"),
    "the wrong kind of key": (lambda p: with_header(p.signed(), alg="ES256", kid=p.key.kid), "signature"),
    "no algorithm": (lambda p: with_header(p.signed(), kid=p.key.kid), "signature"),
    "a header of other types": (lambda p: with_header(p.signed(), alg=["RS256"], kid={}, crit=1), "signature"),
    "no JWT": (lambda p: "ey.a.b", "signature"),
}


@pytest.mark.parametrize("fault", BAD_TOKENS)
def test_a_bad_token_is_refused_and_logs_nothing(admin, provider, fault):
    (make, naming), _ = BAD_TOKENS[fault], me(admin, provider.signed())
    size = admin.log_size()
    with refused(401, naming=naming):
        me(admin, make(provider))
    assert admin.log_size() == size


def test_someone_without_a_role_is_not_logged(admin, provider):
    size = admin.log_size()
    for roles in (["admin"], "admin foreseal:admin", {"foreseal:admin": True}, None):
        with refused(403, naming="no role"):
            me(admin, provider.signed(sub="stranger", roles=roles))
    assert admin.log_size() == size


def test_a_right_that_the_provider_takes_away_is_gone_from_older_tokens_too(admin, provider):
    sub, now = secrets.token_hex(4), int(time.time())
    old = Driver(admin.http, provider.signed(sub=sub, iat=now - 9, roles=["foreseal:custodian", "foreseal:auditor"]))
    assert old.dataset()
    id = me(admin, provider.signed(sub=sub, iat=now - 5, name="Named at last"))["id"]
    with refused(403):
        old.dataset()
    assert me(admin, provider.signed(sub=sub, name="Someone else"))["name"] == "Named at last"
    assert [each["details"]["roles"] for each in admin.entries(subject=id)] == [["auditor", "custodian"], ["auditor"]]


def test_a_signoff_says_how_its_reviewer_signed_in(admin, provider):
    path, body = (
        f"/v1/evaluations/{admin.study(cohort())['evaluation']}/signoffs",
        {"meaning": "approve", "text": "Yes"},
    )
    reviewer = Driver(admin.http, provider.signed(sub="board", roles="foreseal:reviewer"))
    assert [who.post(path, body)["signed_in_by"] for who in (reviewer, admin.principal("reviewer"))] == [
        "oidc",
        "token",
    ]


def test_groups_and_subjects_can_be_mapped(provider, tmp_path):
    mapping = {"oidc_groups": '{"Data office": ["custodian"]}', "oidc_subjects": {"job:nightly": ["analyst"]}}
    with trusting(provider, tmp_path, oidc_claim="realm.groups", **mapping) as admin:
        groups = {"groups": ["Data office", "foreseal:admin", "job:nightly"]}
        assert me(admin, provider.signed(realm=groups))["roles"] == ["custodian"]
        assert me(admin, provider.signed(sub="job:nightly"))["roles"] == ["analyst"]


def test_new_keys_are_taken_up_and_an_outage_is_ridden_out(tmp_path, monkeypatch):
    monkeypatch.setattr(oidc, "_PAUSE_SECONDS", 0)
    with Provider() as provider, trusting(provider, tmp_path) as admin:
        old = provider.signed()
        id = me(admin, old)["id"]
        provider.crash()
        provider.key = RSAKey.generate_key(2048, auto_kid=True)
        with refused(401):
            me(admin, provider.signed())
        assert me(admin, old)["id"] == id
        with monkeypatch.context() as later, refused(503):
            later.setattr(oidc, "_STALE_SECONDS", 0)
            me(admin, old)
        assert admin.get("/v1/principals/me")["roles"] == ["admin"]
        provider.prepare()
        provider.start()
        assert me(admin, provider.signed())["id"] == id
        with refused(401):
            me(admin, old)


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"oidc_issuer": "https://sign-in.invalid"}, "oidc_audience"),
        ({"oidc_issuer": "http://sign-in.invalid", "oidc_audience": "a"}, "oidc_issuer"),
        ({"oidc_client_id": "console"}, "oidc_client_id"),
        ({"oidc_issuer": "https://sign-in.invalid", "oidc_audience": "a", "oidc_groups": "{"}, "oidc_groups"),
        (
            {"oidc_issuer": "https://sign-in.invalid", "oidc_audience": "a", "oidc_groups": {"g": ["boss"]}},
            "oidc_groups",
        ),
    ],
)
def test_unsafe_or_useless_settings_are_refused(settings, field):
    with pytest.raises(ValidationError) as caught:
        Settings(**settings)
    assert [fault["loc"][0] for fault in caught.value.errors()] == [field]


def to_provider(visitor, **fields):
    return httpx.URL(parsed(visitor.post("/sign-in/provider", **fields)).select_one("main a")["href"])


def come_back(visitor, address):
    return visitor.http.get(address, follow_redirects=False)


def test_the_code_flow_begins_a_session_once(admin, provider):
    visitor = Visitor(admin)
    address = to_provider(visitor, next="/log?subject=x")
    assert address.params["code_challenge_method"] == "S256"
    back = provider.sign_in(address, "ward-reviewer")
    assert come_back(visitor, back).headers["location"] == "/console/log?subject=x"
    assert all(each in visitor.get("").text for each in ("Ward reviewer", "signed in as reviewer"))
    assert come_back(visitor, back).status_code == 403
    with refused(403):
        me(admin, provider.signed(sub="ward-reviewer", roles=[]))
    assert not visitor.is_signed_in


@pytest.mark.parametrize(
    ("account", "changed", "said"),
    [
        ("ward-reviewer", {"state": "0" * 64}, "not begun in this browser"),
        ("ward-reviewer", {"nonce": "0" * 64}, "another sign-in"),
        ("ward-reviewer", {"code_challenge": "A" * 43}, "did not confirm"),
        ("nobody", {}, "cancelled"),
        ("visitor", {}, "no role"),
    ],
)
def test_a_code_flow_that_is_not_this_browsers_own_begins_none(admin, provider, account, changed, said):
    visitor = Visitor(admin)
    back = provider.sign_in(to_provider(visitor).copy_merge_params(changed), account)
    assert said in alert(come_back(visitor, back)) and not visitor.is_signed_in


def test_after_a_sign_out_the_provider_is_told_to_ask_who_is_there(admin, provider):
    visitor = Visitor(admin)
    for prompt in (None, "login"):
        address = to_provider(visitor)
        assert address.params.get("prompt") == prompt
        come_back(visitor, provider.sign_in(address, "shared-desk"))
        visitor.read_form_token("/projects")
        visitor.post("/sign-out")
        visitor.read_form_token("/sign-in")
