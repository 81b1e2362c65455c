"""Delivery by real workers, driven from the command line."""

import pytest

from tests.client.studies import pinned_client, study
from tests.support.server import ForkedServer
from tests.support.services import eventually
from tests.webhooks.receiver import DRIP, receiving

pytestmark = pytest.mark.system


def test_a_stuck_receiver_holds_up_nobody_and_catches_up_after_a_crash(site, receiver, offline, monkeypatch):
    server = ForkedServer(site.folder, FORESEAL_WEBHOOK_HOSTS="127.0.0.1", **site.environment)
    monkeypatch.setenv("FORESEAL_TOKEN", server.token)

    def command(*arguments):
        return offline("webhook", *arguments, "--url", server.url, "--json").json

    with receiving() as stuck:
        stuck.otherwise = DRIP
        with server, pinned_client(server) as client:
            slow = command("create", f"{stuck.url}/", "--event", "model_registered", "--event", "report_issued")
            quick = command("create", f"{receiver.url}/")
            verified = client.run(study("with webhooks"))
            (message,) = eventually(lambda: receiver.accepted(quick))
            assert (message["data"]["evaluation"], message["data"]["approved"]) == (verified.statement.evaluation, True)
            assert stuck.requests and command("show", slow["id"])["delivery"]["delivered_at"] is None
        stuck.statuses, stuck.otherwise = [503], 204
        with server:
            eventually(lambda: command("show", slow["id"])["delivery"]["state"] == "up_to_date")
            assert [each["type"] for each in stuck.accepted(slow)] == ["model_registered", "report_issued"]
            command("delete", slow["id"])
            assert [each["id"] for each in command("list")] == [quick["id"]]
            assert not server.logged("unforeseen") and not server.logged("heartbeat missed")
