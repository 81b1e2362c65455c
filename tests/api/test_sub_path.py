"""Behind a proxy that serves Foreseal at /tools/foreseal, and may or may not take that off each path."""

import re

import pytest

from foreseal import Client
from tests.client.studies import pinned_client, study
from tests.support.inprocess import deployed, driving
from tests.support.server import ForkedServer
from tests.support.studies import cohort

PREFIX = "/tools/foreseal"


def links(page):
    return re.findall(r"""(?:href=|src=|url: )["']([^"']+)""", page)


@pytest.mark.parametrize("kept", ["", PREFIX])
@pytest.mark.parametrize("named_by", ["setting", "header"])
def test_every_address_that_the_api_gives_is_under_the_sub_path(tmp_path, named_by, kept):
    settings = {"root_path": PREFIX} if named_by == "setting" else {}
    with deployed(tmp_path, **settings) as deployment, driving(deployment) as admin:
        plan = admin.plan(admin.model(), admin.dataset(cohort(60)))
        admin.http.headers["X-Forwarded-Prefix"] = f"{PREFIX}/" if named_by == "header" else "/ignored"

        def passed_on(method, path, **options):
            assert path.startswith(f"{PREFIX}/")
            return admin.send(method, kept + path.removeprefix(PREFIX), **options)

        found = links(passed_on("GET", f"{PREFIX}/docs").text)
        assert len(found) >= 3 and all(passed_on("GET", link).content for link in found)
        assert passed_on("GET", f"{PREFIX}/openapi.json").json()["servers"] == [{"url": PREFIX}]
        started = passed_on("POST", f"{PREFIX}/v1/evaluations", json={"plan": plan})
        assert passed_on("GET", started.headers["Location"]).json()["plan"] == plan
        assert admin.request("PUT", f"{kept}/v1/plans").headers["Allow"] == "GET, POST"


@pytest.mark.parametrize("prefix", ["//elsewhere.example", "https://elsewhere.example", "/a/../b", "/a'<b>", "a"])
def test_a_prefix_that_is_no_plain_path_is_ignored(admin, prefix):
    page = admin.send("GET", "/docs", headers={"X-Forwarded-Prefix": prefix}).text
    assert page == admin.send("GET", "/docs").text


def test_one_requests_prefix_does_not_reach_the_next(admin):
    admin.send("GET", "/openapi.json", headers={"X-Forwarded-Prefix": "/first"})
    assert "servers" not in admin.get("/openapi.json")


def test_the_client_works_under_a_sub_path(tmp_path):
    with ForkedServer(tmp_path, FORESEAL_ROOT_PATH=PREFIX) as server:
        with pinned_client(server, server.url + PREFIX) as client:
            assert client.run(study("under a sub-path")).approved
        with Client(f"{server.url}{PREFIX}/", server.token) as client:
            assert len([*client.evaluations()]) == 1
