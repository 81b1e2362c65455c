"""Foreseal's commands in processes of their own, on loopback."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import httpx

from tests.support.driver import Driver
from tests.support.forks import Fork
from tests.support.services import eventually, free_port

ADMIN_TOKEN = "admin-token-of-the-tests"


class Process:
    """A command that runs until it is stopped. Those given the same folder share a deployment."""

    def __init__(self, folder, name, arguments, environment):
        self.data_dir = folder / "data"
        self.output = folder / f"{name}.log"
        self.token = ADMIN_TOKEN
        self.arguments = [*arguments, "--data-dir", str(self.data_dir)]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("FORESEAL_")}
        self.environment = {**inherited, "FORESEAL_ADMIN_TOKEN": self.token, **environment}

    def launch(self):
        self.output.touch()
        self.log_start = self.output.stat().st_size
        self.process = self.spawn()
        return self

    def spawn(self):
        command = [sys.executable, "-m", "foreseal", *self.arguments]
        with self.output.open("ab") as output:
            return subprocess.Popen(command, env=self.environment, stdout=output, stderr=output, start_new_session=True)

    def wait_until_ready(self):
        with suppress(TimeoutError):
            eventually(lambda: self.process.poll() is not None or self.is_ready())
        if self.process.poll() is not None or not self.is_ready():
            self.kill()
            raise RuntimeError(f"It did not start:\n{self.output.read_text()[-3000:]}")
        return self

    def start(self):
        return self.launch().wait_until_ready()

    def logged(self, message):
        """The whole lines with that message since the last start."""
        with self.output.open("rb") as output:
            output.seek(self.log_start)
            lines = output.read().split(b"\n")[:-1]
        records = [json.loads(line) for line in lines if line.startswith(b"{")]
        return [record for record in records if record["message"].startswith(message)]

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()  # a fork may not have its group yet
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Server(Process):
    def __init__(self, folder, *options, name="server", **environment):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__(folder, name, ["serve", "--port", str(self.port), *options], environment)

    def is_ready(self):
        return bool(self.logged("Serving on"))

    def driver(self):
        return Driver(httpx.Client(base_url=self.url, timeout=300, trust_env=False), self.token)


class Worker(Process):
    def __init__(self, folder, name="worker", **environment):
        super().__init__(folder, name, ["worker"], environment)

    def is_ready(self):
        return bool(self.logged("worker started"))


class Forked:
    """Starts in a fraction of the time. Variables that libraries read as they are imported have no effect."""

    def spawn(self):
        return Fork(self.arguments, self.environment, self.output)


class ForkedServer(Forked, Server):
    pass


class ForkedWorker(Forked, Worker):
    pass
