"""Opens one user's file, such as a workbook or an ONNX model, in a child process that is used for nothing else."""

import json
import os
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from foreseal.isolation.child import load
from foreseal.isolation.runner import Budget, Child, CrashedError, OutOfTimeError

__all__ = ["CrashedError", "OutOfTimeError", "run_confined"]

# Every thread's stack counts against the memory limit, which should not depend on the number of cores.
_FEW_THREADS = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "2"}


def run_confined(script: Path, task: dict[str, Any], payload: bytes, *, seconds: float, memory: int) -> bytes:
    """Returns what the script's `answer(task, payload)` returns, and fails as `Child.call` does.

    The child works in an empty folder, so a file that refers to another by a relative path finds nothing.
    """
    source, budget = str(script.absolute()), Budget(seconds, memory, refuse_allocations=True)
    # The place is named, since a caller that is itself a child may not write the file by which Python tests one.
    with (
        tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR")) as empty,
        closing(Child([source], _FEW_THREADS, Path(empty))) as child,
    ):
        (answer,) = child.call(f"{__name__}:_run_script", [json.dumps([source, task]).encode(), payload], budget)
    return answer


def _run_script(parts: list[bytes]) -> list[bytes]:
    """Runs in the child."""
    source, task = json.loads(parts.pop(0))
    return [load(source)["answer"](task, parts.pop())]
