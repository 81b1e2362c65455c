"""The worker's pool of child processes, with an evaluation's limits and the words for passing them.

This module imports no numeric library, so a worker can start its first child before it loads its own.
"""

from foreseal.isolation.pool import Pool
from foreseal.isolation.runner import Budget, CrashedError, OutOfMemoryError, OutOfTimeError
from foreseal.settings import Limits

_COMPUTATION = "foreseal.service.jobs.computation"


class ChildFailed(Exception):
    """An evaluation's child gave no answer. The message is for the user, and holds nothing from the data."""


class Children:
    """Runs `computation.answer` in warm child processes."""

    def __init__(self, limits: Limits) -> None:
        self._budget = Budget(limits.evaluation_seconds, limits.evaluation_bytes)
        self._pool = Pool([_COMPUTATION])

    def run(self, parts: list[bytes]) -> list[bytes]:
        try:
            return self._pool.call(f"{_COMPUTATION}:answer", parts, self._budget)
        except OutOfTimeError:
            cause = f"needs more than FORESEAL_MAX_EVALUATION_SECONDS, which is {self._budget.seconds:g}"
        except OutOfMemoryError:
            cause = f"needs more than FORESEAL_MAX_EVALUATION_BYTES, which is {self._budget.memory:,}"
        except CrashedError as error:
            cause = str(error)
        raise ChildFailed(f"The evaluation {cause}.")

    def close(self) -> None:
        self._pool.close()
