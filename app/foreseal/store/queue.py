"""The queue of evaluation jobs, which DBOS keeps in the deployment's own database."""

from collections.abc import Callable, Mapping
from typing import Any

from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowSerializationFormat, WorkflowStatus
from sqlalchemy.orm import Session

from foreseal.store.database import Database, reported

APPLICATION = "foreseal"
VERSION = "1"  # constant: DBOS gives a job only to workers of the version that it was queued for
QUEUE = "evaluations"
WORKFLOW = "evaluate"


def _job_id(evaluation: str, attempt: int) -> str:
    return f"{evaluation}-{attempt}"


class JobQueue:
    def __init__(self, database: Database) -> None:
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )
        self.wake: Callable[[], None] = lambda: None
        """Tells a worker in this process, if there is one, not to wait for its next poll."""
        self.listeners: set[Callable[[str], None]] = set()
        """A worker in this process calls each with the id of an evaluation that it has ended."""

    def announce_end(self, evaluation: str) -> None:
        for listener in self.listeners.copy():
            listener(evaluation)

    def register(self, jobs_at_once: int) -> None:
        self._client.register_queue(QUEUE, worker_concurrency=jobs_at_once, polling_interval_sec=0.25)

    def enqueue(self, session: Session, evaluation: str, attempt: int) -> None:
        options = EnqueueOptions(
            queue_name=QUEUE,
            workflow_name=WORKFLOW,
            workflow_id=_job_id(evaluation, attempt),
            app_version=VERSION,
            serialization_type=WorkflowSerializationFormat.PORTABLE,
        )
        self._client.enqueue_in_transaction(session.connection(), options, evaluation, attempt)

    def statuses(self, attempts: Mapping[str, int]) -> dict[str, str]:
        """DBOS's word for the state of that attempt at each evaluation, where it knows the job."""
        evaluations = {_job_id(evaluation, attempt): evaluation for evaluation, attempt in attempts.items()}
        if not evaluations:
            return {}
        return {evaluations[job.workflow_id]: job.status for job in self._jobs(workflow_ids=list(evaluations))}

    def running(self, queue: str | None = QUEUE) -> list[str]:
        """The executor of each job that has been taken up. With no queue, webhooks' deliveries count too."""
        return [job.executor_id for job in self._jobs(status="PENDING", queue_name=queue) if job.executor_id]

    def waiting(self) -> int:
        return len(self._jobs(status="ENQUEUED", queue_name=QUEUE))

    def _jobs(self, **filters: Any) -> list[WorkflowStatus]:
        with reported():
            return self._client.list_workflows(**filters, load_input=False, load_output=False)

    def close(self) -> None:
        self._client.destroy()
