"""Starts a child process, calls functions in it within a budget of time and memory, and reports how each call ended.

A child is given none of the server's secrets. It can write no byte to a file and leaves no core dump. What it prints
is thrown away, and so is the message of any unforeseen error, because libraries quote patients' values in both.
"""

import fcntl
import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from foreseal.isolation.memory import resident_bytes
from foreseal.isolation.messages import FAILED, REFUSED, receive, send
from foreseal.schema import errors

logger = logging.getLogger(__name__)

# A signal to stop often goes to the whole process group, and it is for the parent to decide when a call ends.
_PROGRAM = """\
import json, signal, sys
for number in signal.SIGINT, signal.SIGTERM: signal.signal(number, signal.SIG_IGN)
sys.path[:], preload, parent = json.loads(sys.argv[1])
from foreseal.isolation.child import serve
serve(preload, parent)"""
_DEFAULT_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # Its idle threads spin, and would take cores from the API.
    "ORT_DISABLE_TELEMETRY": "1",
}
_INHERITED = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
_CHECK_SECONDS = 0.05
_PIPE_BYTES = 1 << 20


class OutOfTimeError(Exception):
    """The child was stopped at its time limit."""


class CrashedError(Exception):
    """The child gave no answer. The message says how it ended, and holds nothing from the data."""


class OutOfMemoryError(CrashedError):
    """The child was stopped at its memory limit."""


@dataclass(frozen=True)
class Budget:
    """What one call may use. The parent measures the child as it runs, and kills it once it is past either limit."""

    seconds: float
    memory: int
    """In bytes, including what the child's libraries take."""
    refuse_allocations: bool = False
    """Whether the system should also refuse, where it can, any allocation past `memory`.

    That stops a hostile file sooner than measuring does. It is not the default, since numeric libraries can hang when
    an allocation is refused.
    """


_TO_START = Budget(seconds=300, memory=sys.maxsize)


class Child:
    """One child process, which takes one call at a time. Its owner closes it.

    It begins at once to load `preload`, a list of modules' names or scripts' absolute paths, while the parent goes on.
    `environment` holds further variables for it, and `folder` is its working folder.
    """

    def __init__(
        self, preload: Sequence[str], environment: Mapping[str, str] | None = None, folder: Path = Path("/")
    ) -> None:
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        search_path = [str(Path(entry).absolute()) for entry in sys.path if entry]
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-B", "-c", _PROGRAM, json.dumps([search_path, preload, os.getpid()])],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd=folder,
                env={**_DEFAULT_ENVIRONMENT, **inherited, **(environment or {})},
            )
        except OSError as error:
            raise errors.Unavailable("A child process could not be started.") from error
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._started = False
        with suppress(AttributeError, OSError):  # Only Linux can, and only within a quota. It spares context switches.
            for pipe in (self._requests, self._replies):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def resident_bytes(self) -> int:
        return resident_bytes(self._process.pid)

    def call(self, function: str, parts: list[bytes], budget: Budget) -> list[bytes]:
        """Returns what `function`, named as `module:name`, returns for `parts`. The list is emptied as it is sent.

        A `ForesealError` that the function raises is raised again here, and the child can take another call. After
        `OutOfTimeError` or `CrashedError` the child is dead. If it never started, the input is not at fault, and the
        error is `Misconfigured` or `Unavailable`.
        """
        if not self._started:
            self._await_start()
        order = json.dumps({"function": function, "budget": asdict(budget)}).encode()
        outcome, *reply = self._exchange([[order], parts], budget)
        if outcome == REFUSED:
            kind, message = json.loads(reply[0])
            raise getattr(errors, kind)(message)
        return reply

    def kill(self) -> None:
        """Ends the process. Unlike `close`, this is safe while another thread is in `call`."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self._replies.close()
        with suppress(BrokenPipeError):
            self._requests.close()

    def _await_start(self) -> None:
        try:
            self._exchange([], _TO_START)
        except OutOfTimeError:
            raise errors.Unavailable(f"A child process did not start within {_TO_START.seconds:g} s.") from None
        except _Killed as error:
            raise errors.Unavailable(f"A child process did not start: it {error}.") from None
        except CrashedError as error:
            raise errors.Misconfigured(f"A child process did not start: it {error}. Check the installation.") from None
        self._started = True

    def _exchange(self, messages: list[list[bytes]], budget: Budget) -> list[bytes]:
        """Sends the messages and reads one reply, while a thread holds the child to its budget."""
        reply: list[bytes] = []
        with _Watch(self._process, budget):
            with suppress(BrokenPipeError):  # The child may have left a reply that says why it stopped reading.
                for message in messages:
                    send(self._requests, message)
            with suppress(EOFError):
                reply = receive(self._replies)
            if not reply:
                raise _ended_with(self._process.wait())
        if reply[0] == FAILED:
            self.kill()
            where = json.loads(reply[1])
            logger.warning("child process failed", extra=where)
            raise CrashedError(f"stopped with {where['error']}")
        return reply


class _Killed(CrashedError):
    """Something other than its parent killed the child, as Linux does when the machine runs out of memory."""


def _ended_with(status: int) -> Exception:
    if status == -signal.SIGALRM:
        return OutOfTimeError()
    if status in (-signal.SIGKILL, -signal.SIGINT, -signal.SIGTERM):
        return _Killed(f"was killed by signal {-status}, perhaps because the machine lacks memory")
    return CrashedError(f"ended with status {status}")


class _Watch:
    """Kills the process if it passes its budget during the `with` block, and then raises the reason from the block."""

    def __init__(self, process: subprocess.Popen[bytes], budget: Budget) -> None:
        self._process = process
        self._budget = budget
        self._breach: Exception | None = None
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="limits")

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        if self._breach:
            self._process.wait()
            raise self._breach from None

    def _watch(self) -> None:
        deadline = time.monotonic() + self._budget.seconds
        while self._breach is None:
            if resident_bytes(self._process.pid) > self._budget.memory:
                self._breach = OutOfMemoryError(f"needed more than {self._budget.memory:,} bytes of memory")
            elif time.monotonic() >= deadline:
                self._breach = OutOfTimeError()
            elif self._done.wait(min(_CHECK_SECONDS, self._budget.seconds)):
                return
        self._process.kill()
