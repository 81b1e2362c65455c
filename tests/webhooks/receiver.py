"""A receiver of webhooks on loopback. It checks each signature by the specification, without the sender's library."""

import base64
import hmac
import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DRIP = "drip"
"""In place of a status: a reply that keeps coming and never ends."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, server = self.rfile.read(int(self.headers["Content-Length"])), self.server
        status = server.statuses.pop(0) if server.statuses else server.otherwise
        server.requests.append((self.path, self.headers, body, status))
        if status == DRIP:
            with suppress(OSError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
                while not server.closing.wait(0.05):
                    self.wfile.write(b"a")
            return
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        """Keeps the tests' output quiet."""


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.statuses, self.otherwise, self.closing = [], [], 204, threading.Event()

    def accepted(self, webhook):
        """The messages of that webhook, each with its id."""
        key, found = base64.b64decode(webhook["secret"].removeprefix("whsec_")), []
        for path, headers, body, status in self.requests.copy():
            if self.url + path == webhook["url"] and status == 204:
                id, sent = headers["webhook-id"], headers["webhook-timestamp"]
                signature = base64.b64encode(hmac.digest(key, f"{id}.{sent}.".encode() + body, "sha256")).decode()
                assert headers["webhook-signature"] == f"v1,{signature}" and abs(int(sent) - time.time()) < 300
                found.append({"id": id, **json.loads(body)})
        return found


@contextmanager
def receiving():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.closing.set()
            receiver.shutdown()
