"""Child processes that compute, so that a job which exhausts its memory or time takes only itself down.

Loading the numeric libraries takes longer than a small job, so a child is started ahead of need and used again. It
is given no key and none of the server's secrets, and what it prints is thrown away.
"""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from foreseal.schema.errors import Unavailable
from foreseal.service.jobs.child import receive, send
from foreseal.settings import GIB, MIB, Limits

logger = logging.getLogger(__name__)

COMPUTATION = "foreseal.service.jobs.computation:answer"

# A signal to stop often goes to the whole group. It is for the parent to decide when a job ends.
_START = """\
import json, signal, sys
for number in signal.SIGINT, signal.SIGTERM: signal.signal(number, signal.SIG_IGN)
sys.path[:], order = json.loads(sys.argv[1])
from foreseal.service.jobs.child import serve
serve(*order)"""
_DEFAULTS = {
    "OPENBLAS_NUM_THREADS": "1",  # its idle threads spin, and would take cores from the API
    # glibc gives each large array back to the kernel, which must then clear its pages for the next one.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(GIB),
}
_INHERITED = ("LD_LIBRARY_PATH", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
_LOOK_SECONDS = 0.05
_REUSED_UP_TO = 96 * MIB
"""After a larger input a child is replaced, since allocators keep much of what they once took."""


class ChildFailed(Exception):
    """The message holds nothing from the job's data."""


class _Child:
    def __init__(self, function: str, limits: Limits) -> None:
        self._limits = limits
        self._started = False
        self._breach: str | None = None
        order = [[path for path in sys.path if path], [function, os.getpid()]]
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-c", _START, json.dumps(order)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_DEFAULTS | {name: os.environ[name] for name in _INHERITED if name in os.environ},
        )
        assert self.process.stdin and self.process.stdout
        self._requests, self._replies = self.process.stdin, self.process.stdout

    def run(self, parts: list[bytes]) -> bytes:
        self._await_start()
        done = threading.Event()
        watch = threading.Thread(target=self._enforce_limits, args=(done,), name="limits")
        watch.start()
        try:
            with suppress(BrokenPipeError):  # it may have left a reply that says why
                send(self._requests, parts)
            failure, result = receive(self._replies)
        except EOFError:
            died = f"The evaluation's process ended with status {self.process.wait()}. The machine may lack memory."
            raise ChildFailed(self._breach or died) from None
        finally:
            done.set()
            watch.join()
        if self._breach:
            raise ChildFailed(self._breach)
        if failure:
            where = json.loads(failure)
            logger.error("computation failed", extra=where)
            raise ChildFailed(f"The evaluation stopped with {where['error']}.")
        return result

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        self._replies.close()
        with suppress(BrokenPipeError):
            self._requests.close()

    def _await_start(self) -> None:
        if not self._started:
            try:
                receive(self._replies)
            except EOFError:
                raise ChildFailed("The process that computes evaluations did not start.") from None
            self._started = True

    def _enforce_limits(self, done: threading.Event) -> None:
        """Memory is watched from outside, since under an rlimit numeric libraries can hang instead of failing."""
        seconds, memory = self._limits.evaluation_seconds, self._limits.evaluation_bytes
        deadline = time.monotonic() + seconds
        while self._breach is None:
            if self._resident_bytes() > memory:
                self._breach = f"The evaluation needs more than FORESEAL_MAX_EVALUATION_BYTES, which is {memory:,}."
            elif time.monotonic() >= deadline:
                self._breach = f"The evaluation needs more than FORESEAL_MAX_EVALUATION_SECONDS, which is {seconds:g}."
            elif done.wait(min(_LOOK_SECONDS, seconds)):
                return
        self.process.kill()

    def _resident_bytes(self) -> int:
        with suppress(OSError):  # only Linux tells
            return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return 0


class Children:
    """`function` names what they run, as `module:name`. It takes a list of bytes and returns bytes."""

    def __init__(self, limits: Limits, function: str = COMPUTATION) -> None:
        self._limits = limits
        self._function = function
        self._lock = threading.Lock()
        self._idle = [_Child(function, limits)]
        self._busy: set[_Child] = set()
        self._closed = False

    def run(self, parts: list[bytes]) -> bytes:
        child, small, reusable = self._take(), sum(map(len, parts)) <= _REUSED_UP_TO, False
        try:
            result = child.run(parts)
            reusable = small
            return result
        except ChildFailed:
            self._require_open()  # stopping this process is no failure of the job
            raise
        finally:
            self._give_back(child, reusable)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for child in self._busy:
                child.process.kill()
            while self._idle:
                self._idle.pop().end()

    def _take(self) -> _Child:
        with self._lock:
            self._require_open()
            while self._idle and self._idle[-1].process.poll() is not None:
                self._idle.pop().end()
            child = self._idle.pop() if self._idle else _Child(self._function, self._limits)
            self._busy.add(child)
            return child

    def _give_back(self, child: _Child, reusable: bool) -> None:
        with self._lock:
            self._busy.remove(child)
            if reusable and not self._closed:
                self._idle.append(child)
            else:
                child.end()
            if not self._idle and not self._closed:
                self._idle.append(_Child(self._function, self._limits))

    def _require_open(self) -> None:
        if self._closed:
            raise Unavailable("This worker is stopping.")
