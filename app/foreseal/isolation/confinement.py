"""Runs a parser or a model in a child process, so that hostile input can exhaust or crash only that.

The child has an empty working folder, none of the server's environment, and limits on time and memory. It can
write no byte to a file, and leaves no core dump. It is not a sandbox against code: no code of a user's is run.
"""

import json
import os
import resource
import runpy
import signal
import subprocess
import sys
import tempfile
from math import ceil
from pathlib import Path
from typing import Any

from foreseal.schema import errors

_ENVIRONMENT = {"ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "2"}
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); import foreseal.isolation.confinement as c; c.serve()"
)
_REFUSED = 3


class OutOfTimeError(Exception):
    """The child was stopped at its time limit."""


class CrashedError(Exception):
    """The child ended without an answer, as it does when it runs out of memory."""


def run_confined(script: Path, task: dict[str, Any], payload: bytes, *, seconds: float, memory: int) -> bytes:
    """What the script's `answer(task, payload)` returns. A ForesealError that it raises is raised again here."""
    order = {"script": str(script), "task": task, "seconds": seconds, "memory": memory}
    with tempfile.TemporaryDirectory() as empty:
        try:
            child = subprocess.run(
                [sys.executable, "-I", "-B", "-c", _START, json.dumps([path for path in sys.path if path])],
                input=json.dumps(order).encode() + b"\n" + payload,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # Libraries quote patients' values in their errors.
                cwd=empty,
                env=_ENVIRONMENT,
                timeout=seconds,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise OutOfTimeError from None
    if child.returncode == _REFUSED:
        kind, message = json.loads(child.stdout)
        raise getattr(errors, kind)(message)
    if child.returncode:
        raise OutOfTimeError if child.returncode == -signal.SIGALRM else CrashedError
    return child.stdout


def serve() -> None:
    """The child's side."""
    order = json.loads(sys.stdin.buffer.readline())
    signal.alarm(ceil(order["seconds"]))  # In case the parent is killed, and cannot stop the child.
    for limit, most in ((resource.RLIMIT_DATA, order["memory"]), (resource.RLIMIT_FSIZE, 0), (resource.RLIMIT_CORE, 0)):
        hard = resource.getrlimit(limit)[1]
        resource.setrlimit(limit, (most if hard == resource.RLIM_INFINITY else min(most, hard),) * 2)
    with os.fdopen(os.dup(1), "wb") as reply:
        os.dup2(2, 1)  # Whatever a library prints stays out of the reply.
        try:
            reply.write(runpy.run_path(order["script"])["answer"](order["task"], sys.stdin.buffer.read()))
        except errors.ForesealError as error:
            reply.write(json.dumps([type(error).__name__, str(error)]).encode())
            sys.exit(_REFUSED)
