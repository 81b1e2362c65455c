"""The client behind a relay, on loopback, that loses or swaps the real server's replies."""

import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from foreseal import Client
from foreseal.schema.errors import ForesealError, Invalid, NotAuthentic, Unavailable
from tests.client.studies import pinned_client, study


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen[self.path, body] += 1
        reply = self.server.upstream.request(self.command, self.path, headers=dict(self.headers), content=body)
        reply = self.server.meddle(self.path, self.server.seen[self.path, body], reply)
        if reply is not None:
            self.send_response(reply.status_code)
            self.send_header("Content-Length", str(len(reply.content)))
            self.end_headers()
            self.wfile.write(reply.content)

    do_GET = do_POST = relay  # noqa: N815

    def log_message(self, *_):
        """Keeps the tests' output quiet."""


@pytest.fixture
def relay(server, monkeypatch):
    monkeypatch.setattr("foreseal.client.transport._PAUSES", (0.001,))
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as running:
        running.seen, running.upstream = Counter(), httpx.Client(base_url=server.url, trust_env=False, timeout=60)
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        with running.upstream, pinned_client(server, f"http://127.0.0.1:{running.server_port}") as running.client:
            yield running
        running.shutdown()


def test_every_reply_lost_twice_changes_nothing(relay, client, name):
    relay.meddle = lambda _, attempt, reply: {1: None, 2: httpx.Response(503)}.get(attempt, reply)
    before = client.audit().head.size
    assert relay.client.run(study(name)).met
    written = ["file", "model", "dataset", "cohort", "plan", "unblinding", "report"]
    assert client.audit().head.size == before + len(written)


def test_lost_reply_does_not_make_a_second_principal(relay, client, name):
    relay.meddle = lambda *_: None
    with pytest.raises(Unavailable):
        relay.client.add_principal(name, ["auditor"])
    assert [principal.name for principal in client.principals()].count(name) == 1


def test_retries_end(relay):
    relay.meddle = lambda *_: httpx.Response(502, text="<html>Bad gateway</html>")
    for attempts in (4, 4 + 7):
        with pytest.raises(Unavailable, match="502"):
            relay.client.me()
        assert relay.seen.total() == attempts


@pytest.mark.parametrize("answer", [httpx.Response(200, text="<html>Sign in</html>"), httpx.Response(302)])
def test_something_else_at_that_address(relay, answer):
    relay.meddle = lambda *_: answer
    with pytest.raises(ForesealError, match="/v1/principals/me"):
        relay.client.me()
    assert relay.seen.total() == 1


def test_authentic_report_of_another_plan_is_refused(relay, client, name):
    met = httpx.Response(200, text=client.run(study(name + "other")).bundle.model_dump_json())
    relay.meddle = lambda path, _, reply: met if path.endswith("/bundle") else reply
    with pytest.raises(NotAuthentic, match="not this report's plan"):
        relay.client.run(study(name, at_least=0.99))


def test_bundle_from_before_a_retraction_is_refused(relay, client, name):
    verified = client.run(study(name))
    client.add_note(verified.report.evaluation, "retraction", "Wrong extract")
    stale = httpx.Response(200, text=verified.bundle.model_dump_json())
    relay.meddle = lambda path, _, reply: stale if path.endswith("/bundle") else reply
    with pytest.raises(NotAuthentic, match="current"):
        relay.client.report(verified.report.evaluation)


@pytest.mark.parametrize(
    "url", ["http://foreseal.invalid", "foreseal.invalid:8000", "https://me:secret@foreseal.invalid"]
)
def test_unsafe_address_is_refused_before_any_request(url, monkeypatch):
    monkeypatch.delenv("FORESEAL_ALLOW_HTTP", raising=False)
    with pytest.raises(Invalid) as caught:
        Client(url, "token", keys=[])
    assert "secret" not in str(caught.value)


def test_id_cannot_lead_to_another_route(relay):
    with pytest.raises(Invalid, match="not an id"):
        relay.client.revoke_grant("..", "x")
    assert not relay.seen


def test_any_httpx_auth_signs_in_and_may_send_an_upload_twice(server, name, monkeypatch):
    class Refreshing(httpx.Auth):
        def auth_flow(self, request):
            assert "Authorization" not in request.headers
            for token in ("expired", server.token):
                request.headers["Authorization"] = f"Bearer {token}"
                if (yield request).status_code != 401:
                    return

    monkeypatch.setenv("FORESEAL_TOKEN", "not-the-one-to-use")
    with pinned_client(server, token=None, auth=Refreshing()) as client:
        assert client.run(study(name)).approved


def test_a_token_file_is_followed_when_it_is_replaced(client, server, tmp_path, monkeypatch):
    issued = client.add_principal("workload", ["auditor"])
    (file := tmp_path / "token").write_text(issued.token + "\n")
    monkeypatch.delenv("FORESEAL_TOKEN", raising=False)
    monkeypatch.setenv("FORESEAL_TOKEN_FILE", str(file))
    with Client(server.url) as workload:
        assert workload.me().id == issued.id
        file.write_text(client.replace_token(issued.id).token)
        assert workload.me().id == issued.id
