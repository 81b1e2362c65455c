"""What a receiver hears. Deliveries are run on demand here, and by a real worker in test_worker.py."""

import base64
import secrets

import pytest

from foreseal.service.jobs import deliveries
from foreseal.service.jobs.deliveries import deliver
from tests.operations.site import approved_report, sealed_plan
from tests.support.driver import refused
from tests.support.studies import cohort, dataset_document, firm
from tests.webhooks.receiver import DRIP

pytestmark = pytest.mark.system

LOOPBACK = {"webhook_hosts": "127.0.0.1"}


def subscribe(admin, receiver, *events):
    return admin.post("/v1/webhooks", {"url": f"{receiver.url}/{secrets.token_hex(4)}", "events": events})


def delivery(admin, webhook):
    return admin.get(f"/v1/webhooks/{webhook['id']}")["delivery"]


def changes(messages):
    found = [each["data"] for each in messages if each["type"] == "approval_changed"]
    return [(data["evaluation"], data["verdict"], data["approved"]) for data in found]


def test_a_receiver_hears_each_change_that_the_api_shows_however_late_it_listens(embedded, receiver):
    with embedded.serving(**LOOPBACK) as (deployment, admin):
        prompt, late = (subscribe(admin, receiver, "approval_changed") for _ in range(2))
        other = subscribe(admin, receiver, "report_issued")
        reviewer, custodian, model = admin.principal("reviewer"), admin.principal("admin"), admin.model()
        approved, expected = set(), []

        def step(result, changed, *, repeats=False):
            """The API's own answers, before and after, are the oracle."""
            views = admin.get("/v1/evaluations")["items"]
            news = [each for each in views if repeats or each["approved"] != (each["id"] in approved)]
            approved.clear()
            approved.update(each["id"] for each in views if each["approved"])
            deliver(deployment, prompt["id"])
            heard = changes(receiver.accepted(prompt))[len(expected) :]
            assert sorted(heard) == sorted((each["id"], each["verdict"], each["approved"]) for each in news)
            assert len(heard) == changed
            expected.extend(heard)
            return result

        first = step(approved_report(admin, model), 1)
        path = f"/v1/evaluations/{first['evaluation']}"
        step(admin.post(f"{path}/notes", {"kind": "departure", "text": "Read late"}), 0)
        step(reviewer.post(f"{path}/signoffs", {"meaning": "reject", "text": "The wrong ward"}), 1)
        step(reviewer.post(f"{path}/signoffs", {"meaning": "approve", "text": "The right ward"}), 1)
        child = step(admin.post(f"{path}/recalibration", {"name": "child", "version": "1"}), 0)
        for failing in (model, child["id"]):
            failure = step(admin.study(cohort(400), model=failing, criteria=firm(0.98)), 1)
            step(custodian.retract(failure), 1)
        step(embedded.command("log-restore"), 3, repeats=True)  # it cannot tell whether anything was lost
        assert ("met", {"restored"}) == admin.standing(first)
        step(admin.post(f"/v1/datasets/{first['plan']['dataset']}/confirmation", {"reason": "Checked"}), 1)
        step(admin.correct(first["evaluation"], outcome=dataset_document(outcome={"event": "0"})["outcome"]), 1)
        step(admin.retract(step(approved_report(admin), 1)), 1)

        for webhook in (late, other):
            deliver(deployment, webhook["id"])
        bodies = [[(each["type"], each["data"]) for each in receiver.accepted(hook)] for hook in (prompt, late)]
        assert bodies[0] == bodies[1]
        entries = [data["entry"] for _, data in bodies[0]]
        assert entries == sorted(entries) and len({each["id"] for each in receiver.accepted(late)}) == len(entries)
        # One that asked only for reports hears of a first approval in those, and of all later changes too.
        assert changes(receiver.accepted(other)) == [*expected[1:-2], expected[-1]]
        issued = receiver.accepted(other)[0]
        assert (issued["type"], issued["data"]) == (
            "report_issued",
            {
                "entry": entries[0],
                "subject": first["evaluation"],
                "evaluation": first["evaluation"],
                "plan": admin.get(path)["plan"],
                "model": model,
                "dataset": first["plan"]["dataset"],
                "verdict": "met",
                "approved": True,
            },
        )


@pytest.mark.parametrize(
    ("status", "error"), [(500, "answered 500"), (307, "Redirects are not followed"), (DRIP, "did not answer within")]
)
def test_a_refused_message_comes_again_before_any_later_one(embedded, receiver, monkeypatch, status, error):
    with embedded.serving(**LOOPBACK) as (deployment, admin):
        webhook = subscribe(admin, receiver, "model_registered")
        models = [admin.model() for _ in range(3)]
        monkeypatch.setattr(deliveries, "_ANSWER_SECONDS", 2)
        receiver.statuses = [204, status]
        deliver(deployment, webhook["id"])
        failing = delivery(admin, webhook)
        assert (failing["state"], failing["failures"]) == ("failing", 1) and error in failing["error"]
        deliver(deployment, webhook["id"])
        assert [each["data"]["subject"] for each in receiver.accepted(webhook)] == models
        ids = [headers["webhook-id"] for _, headers, *_ in receiver.requests]
        assert len(ids) == 4 and ids[1] == ids[2]
        assert delivery(admin, webhook).items() >= {"state": "up_to_date", "failures": 0, "error": None}.items()


def test_the_secret_outlives_a_rotation_and_a_restore_and_is_stored_nowhere_in_the_clear(site, receiver):
    with site.serving(**LOOPBACK) as (_, admin):
        older, deleted = (subscribe(admin, receiver, "plan_registered") for _ in range(2))
    put_back = site.copy_database()
    with site.serving(**LOOPBACK) as (deployment, admin):
        newer = subscribe(admin, receiver, "plan_registered")
        admin.send("DELETE", f"/v1/webhooks/{deleted['id']}")
        site.command("rotate-keys")
        plan = sealed_plan(admin)
        deliver(deployment, older["id"])
        assert older["secret"] not in admin.send("GET", "/v1/webhooks").text
    put_back()
    site.command("log-restore")
    with site.serving(**LOOPBACK) as (deployment, admin):
        for webhook in (older, newer, deleted):
            deliver(deployment, webhook["id"])
        assert [each["id"] for each in admin.get("/v1/webhooks")["items"]] == [older["id"], newer["id"]]
    first, again, restored = receiver.accepted(older)
    assert first == again and (first["data"]["subject"], restored["type"]) == (plan, "database_restored")
    assert len(receiver.accepted(newer)) == 2 and not receiver.accepted(deleted)
    assert site.command("check").exit_code == 0
    spelt = older["secret"].removeprefix("whsec_").encode()
    for content in (file.read_bytes() for file in site.folder.rglob("*") if file.is_file()):
        assert spelt not in content and base64.b64decode(spelt) not in content


def test_a_backup_holds_the_secret_and_a_new_disk_repeats_how_every_report_stands(embedded, receiver, tmp_path):
    with embedded.serving(**LOOPBACK) as (deployment, admin):
        failed = admin.study(cohort(), criteria=firm(0.99))["evaluation"]
        webhook = subscribe(admin, receiver, "erased")
    embedded.command("backup", tmp_path / "backup.tar")
    embedded.data_dir = tmp_path / "new disk"
    embedded.command("restore", tmp_path / "backup.tar")
    with embedded.open(**LOOPBACK) as deployment:
        deliver(deployment, webhook["id"])
    assert changes(receiver.accepted(webhook)) == [(failed, "not_met", False)]


def test_only_allowed_hosts_can_be_named_or_reached(embedded, receiver):
    port = receiver.server_port
    with embedded.serving() as (_, admin), refused(422, naming="FORESEAL_WEBHOOK_HOSTS"):
        subscribe(admin, receiver, "erased")
    with embedded.serving(webhook_hosts=f"Hooks.Example, 127.0.0.1:{port},[::1]") as (_, admin):
        for url in ("https://hooks.example:8443/a?b", "http://HOOKS.example", "http://[::1]:9/"):  # never delivered
            admin.post("/v1/webhooks", {"url": url, "events": ["erased"]})
        hosts = ("a.hooks.example", "hooks.example.org", "hooks.example@b.example", "a:b@hooks.example", "127.0.0.1")
        for url in ("ftp://hooks.example", *(f"http://{host}/" for host in (*hosts, "hooks.example:0", "[", "xn--"))):
            with refused(422, naming="url"):
                admin.post("/v1/webhooks", {"url": url, "events": ["erased"]})
        webhook = subscribe(admin, receiver, "model_registered")
    with embedded.serving(webhook_hosts="hooks.example") as (deployment, admin):
        admin.model()
        deliver(deployment, webhook["id"])
        assert (delivery(admin, webhook)["state"], receiver.requests) == ("host_not_allowed", [])
