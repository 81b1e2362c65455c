"""How far an evaluation's job has come, and running a failed one again."""

from collections.abc import Collection
from dataclasses import dataclass

from foreseal.schema.access import SYSTEM, Caller
from foreseal.schema.evaluations import EvaluationState
from foreseal.service.deployment import Deployment
from foreseal.store.queries import Facts
from foreseal.store.tables import EvaluationRow, Failure, Retry

_LIVE_JOBS: dict[str | None, EvaluationState] = {"ENQUEUED": "queued", "PENDING": "running"}
_GIVEN_UP = "The job ended without a report, as it does when its worker dies too often."


@dataclass(frozen=True)
class Progress:
    state: EvaluationState
    attempt: int
    error: str | None = None

    @property
    def under_way(self) -> bool:
        return self.state in ("queued", "running")


def progress_of(deployment: Deployment, facts: Facts, ids: Collection[str]) -> dict[str, Progress]:
    jobs = facts.evaluations.jobs(ids)
    attempts = {id: job.attempt for id, job in jobs.items() if not job.reported}
    statuses = deployment.queue.statuses(attempts)
    if any(statuses.get(id) not in _LIVE_JOBS for id in attempts):
        jobs = facts.evaluations.jobs(ids)  # a job ends only after its report is committed, which may be since
    found = {}
    for id, job in jobs.items():
        status = statuses.get(id) if job.attempt == attempts.get(id) else "ENQUEUED"
        if job.reported:
            found[id] = Progress("done", job.attempt)
        elif job.error is None and status in _LIVE_JOBS:
            found[id] = Progress(_LIVE_JOBS[status], job.attempt)
        else:
            found[id] = Progress("failed", job.attempt, job.error or _GIVEN_UP)
    return found


def progress(deployment: Deployment, id: str) -> Progress:
    """Of an evaluation that the caller is known to be allowed to see."""
    return progress_of(deployment, deployment.facts(SYSTEM), [id])[id]


def retry_if_failed(deployment: Deployment, caller: Caller, evaluation: EvaluationRow) -> None:
    facts, id = deployment.facts(caller), evaluation.id
    if progress(deployment, id).state != "failed":
        return
    with deployment.log.writing(caller) as writing:
        facts.files.refuse_erased(evaluation.dataset)
        last = progress(deployment, id)
        if last.state == "failed":
            if not facts.evaluations.has_failure(id, last.attempt):
                writing.record(Failure(evaluation=id, attempt=last.attempt, error=_GIVEN_UP), "evaluation_failed", id)
            writing.record(Retry(evaluation=id, attempt=last.attempt + 1), "evaluation_retried", id)
            deployment.queue.enqueue(writing.session, id, last.attempt + 1)
