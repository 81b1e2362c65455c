"""A server for the length of one demo: on loopback, in a folder that is then deleted."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from foreseal.schema.errors import Unavailable

_START_SECONDS = 120
_STOP_SECONDS = 15


@contextmanager
def scratch_server() -> Iterator[tuple[str, str]]:
    """Yields its address and its admin token. It inherits no FORESEAL_ setting, which could name a real database."""
    token, port = secrets.token_urlsafe(32), _free_port()
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith("FORESEAL_")}
    with tempfile.TemporaryDirectory(prefix="foreseal-demo-", ignore_cleanup_errors=True) as folder:
        log = Path(folder, "server.log")
        with log.open("wb") as output:
            process = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "foreseal",
                    "serve",
                    "--data-dir",
                    str(Path(folder, "data")),
                    "--port",
                    str(port),
                ],
                env=environment | {"FORESEAL_ADMIN_TOKEN": token},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            url = f"http://127.0.0.1:{port}"
            if not _became_ready(process, url):
                raise Unavailable(f"the demo's server did not start:\n{log.read_text(errors='replace')[-2000:]}")
            yield url, token
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
            process.kill()
            process.wait()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _became_ready(process: subprocess.Popen[bytes], url: str) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    with httpx.Client(trust_env=False) as http:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if http.get(f"{url}/readyz").is_success:
                    return True
            time.sleep(0.1)
    return False
