"""What S3 can answer that the test cluster's storage never does."""

import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from foreseal.schema.errors import Misconfigured, Unavailable
from foreseal.settings import Settings
from foreseal.store.objects import Objects
from tests.support.services import program


@pytest.fixture
def bucket(monkeypatch):
    """Opens storage that holds nothing, and that answers each PUT with the next of the given statuses."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"):
        monkeypatch.setenv(name, "test")
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    monkeypatch.setenv("SSL_CERT_FILE", ssl.get_default_verify_paths().cafile or "")  # so that it is put back

    @contextmanager
    def answering(statuses, tls=None):
        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                self.rfile.read(int(self.headers.get("Content-Length", 0)))
                self.send_response_only(statuses.pop(0) if self.command == "PUT" else 404)
                self.send_header("ETag", '"1"')
                self.end_headers()

            do_GET = do_PUT = answer  # noqa: N815

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            monkeypatch.setenv("AWS_ENDPOINT_URL", f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}")
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield lambda: Objects(Settings(storage_url="s3://bucket"))
            finally:
                server.shutdown()

    return answering


def test_a_conflict_that_stored_nothing_is_tried_again(bucket):
    with bucket(statuses := [409, 409, 200]) as objects:
        assert objects().create("name", b"content") and not statuses


def test_conflicts_without_end_are_an_outage(bucket):
    with bucket([409] * 50) as objects, pytest.raises(Unavailable):
        objects().create("name", b"content")


def test_storage_that_takes_no_writes_is_noticed(bucket):
    with bucket([403]) as objects, pytest.raises(Unavailable):
        objects().require_writable()


def test_a_profile_is_not_passed_over_in_silence(bucket, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "research")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with bucket([]) as objects, pytest.raises(Misconfigured, match="reads no profiles"):
        objects()


@pytest.mark.skipif(not program("openssl"), reason="needs openssl to make a certificate")
def test_a_private_authority_is_trusted_once_it_is_named(bucket, monkeypatch, tmp_path):
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test -keyout key -out cert"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    subprocess.run([program("openssl"), *request.split(), *extensions.split()], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with bucket([200], tls) as objects:
        with pytest.raises(Unavailable):
            objects().create("name", b"content")
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "cert"))
        assert objects().create("name", b"content")
