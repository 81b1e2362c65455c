"""`foreseal serve` in a process of its own, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx

from tests.support.driver import Driver

ADMIN_TOKEN = "admin-token-of-the-tests"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, folder, **environment):
        self.data_dir = folder / "data"
        self.output = folder / "server.log"
        self.token = ADMIN_TOKEN
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("FORESEAL_")}
        self.environment = {**inherited, "FORESEAL_ADMIN_TOKEN": self.token, **environment}
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        command = [sys.executable, "-m", "foreseal", "serve", "--data-dir", self.data_dir, "--port", str(self.port)]
        with self.output.open("ab") as output:
            self.process = subprocess.Popen(
                command, env=self.environment, stdout=output, stderr=output, start_new_session=True
            )
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if httpx.get(f"{self.url}/readyz", trust_env=False).is_success:
                    return self
            time.sleep(0.05)
        self.kill()
        raise RuntimeError(f"The server did not start:\n{self.output.read_text()[-3000:]}")

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def driver(self):
        return Driver(httpx.Client(base_url=self.url, timeout=300, trust_env=False), self.token)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
