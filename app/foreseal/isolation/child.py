"""The program that a child process runs: it restricts itself, loads its libraries, and then answers calls in turn."""

import gc
import importlib
import json
import os
import resource
import runpy
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

from foreseal.isolation.memory import forbid_core_dumps
from foreseal.isolation.messages import FAILED, READY, REFUSED, RETURNED, receive, send
from foreseal.isolation.tracebacks import whereabouts
from foreseal.schema import errors

_PARENT_CHECK_SECONDS = 0.25
_NICENESS = 5  # Where cores are short, the parent's replies come before this work.
_LONGEST_ALARM = 10**8  # Seconds. macOS refuses more.


def serve(preload: list[str], parent: int) -> None:
    """Answers the parent until it closes the pipe, or until an unforeseen error leaves this process in doubt."""
    _restrict()
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints stays out of the replies.
    try:
        gc.disable()  # loading leaves little garbage, and looking for it takes a quarter of the time
        for source in preload:
            load(source)
        gc.freeze()
        gc.enable()
        send(replies, [READY])
        while requests.peek():
            send(replies, _answer(requests))
    except BaseException as error:  # A panic in polars is not an Exception.
        send(replies, [FAILED, json.dumps(whereabouts(error)).encode()])


@cache
def load(source: str) -> dict[str, Any]:
    """The names that a module defines. `source` is its dotted name, or the absolute path of a script."""
    return runpy.run_path(source) if Path(source).is_absolute() else vars(importlib.import_module(source))


def _answer(requests: IO[bytes]) -> list[bytes]:
    order = json.loads(receive(requests)[0])
    source, _, function = order["function"].rpartition(":")
    try:
        with _within(**order["budget"]):
            parts = receive(requests)
            return [RETURNED, *load(source)[function](parts)]
    except errors.ForesealError as error:
        kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        return [REFUSED, json.dumps([kind.__name__, str(error)]).encode()]


@contextmanager
def _within(seconds: float, memory: int, refuse_allocations: bool) -> Iterator[None]:
    """The child's own share of keeping a budget. The parent watches both time and memory from outside."""
    # The alarm ends a child whose parent has died while native code keeps every other thread from running.
    signal.alarm(min(int(seconds) + 2, _LONGEST_ALARM))
    usual, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    if refuse_allocations and (usual == resource.RLIM_INFINITY or memory < usual):
        with suppress(ValueError, OSError):  # macOS refuses this limit.
            resource.setrlimit(resource.RLIMIT_DATA, (memory, ceiling))
    try:
        yield
    finally:
        signal.alarm(0)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (usual, ceiling))


def _restrict() -> None:
    os.nice(_NICENESS)
    # Patients' rows must not reach the disk, in a core dump or in any other file.
    forbid_core_dumps()
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    with suppress(OSError):  # If the machine's memory runs out first, Linux should choose this process.
        Path("/proc/self/oom_score_adj").write_text("1000")


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(1)
