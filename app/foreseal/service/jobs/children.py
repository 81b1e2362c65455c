"""The worker's pool of child processes, with an evaluation's limits and the words for passing them.

This module imports no numeric library, so a worker can start its first child before it loads its own.
"""

from foreseal.isolation.pool import Pool
from foreseal.isolation.ration import RATION, working_memory
from foreseal.isolation.runner import Budget, CrashedError, OutOfMemoryError, OutOfTimeError
from foreseal.schema.errors import Busy, Unavailable
from foreseal.settings import Limits

_COMPUTATION = "foreseal.service.jobs.computation"
_MEMORY_PER_BYTE = 15
"""About what an analysis takes for each byte of its stored rows."""


class ChildFailed(Exception):
    """An evaluation's child gave no answer. The message is for the user, and holds nothing from the data."""


class Children:
    """Runs `computation.answer` in warm child processes."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._pool = Pool([_COMPUTATION])

    def run(self, parts: list[bytes]) -> list[bytes]:
        seconds, allowed, available = self._limits.evaluation_seconds, self._limits.evaluation_bytes, working_memory()
        try:
            with RATION.reserved(_MEMORY_PER_BYTE * sum(map(len, parts))):
                return self._pool.call(f"{_COMPUTATION}:answer", parts, Budget(seconds, min(allowed, available)))
        except Busy as error:  # the job waits, as it does through an outage
            raise Unavailable(str(error)) from None
        except OutOfTimeError:
            cause = f"needs more than FORESEAL_MAX_EVALUATION_SECONDS, which is {seconds:g}"
        except OutOfMemoryError:
            cause = f"needs more than FORESEAL_MAX_EVALUATION_BYTES, which is {allowed:,}"
            cause = (
                cause
                if allowed <= available
                else f"needs more memory than its worker has, which is {available:,} bytes"
            )
        except CrashedError as error:
            cause = str(error)
        raise ChildFailed(f"The evaluation {cause}.")

    def close(self) -> None:
        self._pool.close()
