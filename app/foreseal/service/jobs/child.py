"""The child process that `children` keeps, and the messages between the two.

A message is a count of parts, then each part after its length. A reply's first part is empty, or tells of a failure.
"""

import json
import os
import pkgutil
import resource
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from foreseal.service.logs import whereabouts

_NUMBER = 8


def send(pipe: IO[bytes], parts: list[bytes]) -> None:
    """Empties `parts`, so that a large one is not held on both sides."""
    pipe.write(len(parts).to_bytes(_NUMBER))
    while parts:
        pipe.write(len(parts[0]).to_bytes(_NUMBER))
        pipe.write(parts.pop(0))
    pipe.flush()


def receive(pipe: IO[bytes]) -> list[bytes]:
    def read(size: int) -> bytes:
        if len(content := pipe.read(size)) < size:
            raise EOFError
        return content

    return [read(int.from_bytes(read(_NUMBER))) for _ in range(int.from_bytes(read(_NUMBER)))]


def serve(function: str, parent: int) -> None:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the replies
    answer = pkgutil.resolve_name(function)
    _be_expendable()
    send(replies, [])
    while requests.peek():
        send(replies, _reply(answer, requests))


def _reply(answer: Callable[[list[bytes]], bytes], requests: IO[bytes]) -> list[bytes]:
    try:
        return [b"", answer(receive(requests))]
    except BaseException as error:  # a panic in polars is no Exception
        return [json.dumps(whereabouts(error)).encode(), b""]


def _be_expendable() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold outcomes
    with suppress(OSError):  # if the machine's memory runs out first, Linux should choose this process
        Path("/proc/self/oom_score_adj").write_text("1000")


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)
