"""Runs evaluation jobs and webhooks' deliveries, and takes over those of workers that have died."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, WorkflowSerializationFormat

from foreseal.schema.errors import Misconfigured, Unavailable
from foreseal.service.deployment import Deployment
from foreseal.service.jobs.children import Children
from foreseal.service.jobs.computation import Apart
from foreseal.service.jobs.deliveries import Deliveries
from foreseal.service.jobs.reporting import run_evaluation
from foreseal.service.logs import cause_of
from foreseal.store.database import reported
from foreseal.store.heartbeats import BEAT_SECONDS, DEAD_SECONDS, beat, live_workers, sign_off
from foreseal.store.ids import new_id
from foreseal.store.locks import lock_alone
from foreseal.store.queue import APPLICATION, QUEUE, VERSION, WORKFLOW

logger = logging.getLogger(__name__)

_JOBS_AT_ONCE = 2
_INTERRUPTIONS = 10
"""A job that has outlived this many workers may be what kills them. It fails, and can be asked for again."""
_RETRY_SECONDS = 2


class _Abandoned(BaseException):
    """No `Exception`, so DBOS records no outcome and the job stays there for another worker."""


@contextmanager
def working(deployment: Deployment, children: Children) -> Iterator[None]:
    with ExitStack() as stack:
        worker = _Worker(deployment, children, _executor_id(deployment, stack))
        stack.callback(worker.stop)
        worker.start()
        yield


def _executor_id(deployment: Deployment, stack: ExitStack) -> str:
    """Beside SQLite, a lock proves the last holder of a fixed id dead, so DBOS can resume its jobs at once."""
    file = deployment.database.file
    if file and (lock := lock_alone(file.with_name("worker.lock"))):
        stack.enter_context(lock)
        return "worker_embedded"
    return new_id("worker")


class _Worker:
    def __init__(self, deployment: Deployment, children: Children, executor: str) -> None:
        self._deployment = deployment
        self._children = children
        self._compute = Apart(children).compute
        self._executor = executor
        self._jobs: set[threading.Thread] = set()
        self._stopped = threading.Event()
        self._pulse = threading.Thread(target=self._keep_watch, name="heartbeat", daemon=True)

    def start(self) -> None:
        DBOS(
            config=DBOSConfig(
                name=APPLICATION,
                system_database_engine=self._deployment.database.engine,
                application_version=VERSION,
                executor_id=self._executor,
                serializer=DBOSPortableJSONSerializer(),
                run_migrations=False,
                use_listen_notify=False,
                enable_otlp=False,
                log_level="WARNING",
            )
        )

        @DBOS.step()
        def run(evaluation: str, attempt: int) -> None:
            self._run(evaluation, attempt)

        portable = WorkflowSerializationFormat.PORTABLE

        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=_INTERRUPTIONS, serialization_type=portable)
        def evaluate(evaluation: str, attempt: int) -> None:
            run(evaluation, attempt)

        self._deliveries = Deliveries(self._deployment)
        with reported():
            beat(self._deployment.database, self._executor)
            self._deployment.queue.register(_JOBS_AT_ONCE)
            DBOS.launch()
        self._deployment.queue.wake = partial(DBOS.wake_queue, QUEUE)
        self._pulse.start()
        logger.info("worker started", extra={"worker": self._executor})

    def stop(self) -> None:
        """Takes no new job, gives those under way time to end, and hands over the rest."""
        self._deployment.queue.wake = lambda: None
        grace = self._deployment.settings.shutdown_seconds if self._jobs else 0
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=round(grace))
        self._stopped.set()
        self._children.close()
        if self._pulse.is_alive():
            self._pulse.join()
        with suppress(Unavailable):
            sign_off(self._deployment.database, self._executor)

    def _run(self, evaluation: str, attempt: int) -> None:
        """An outage is no fault of the job, so it waits for as long as one lasts."""
        self._jobs.add(threading.current_thread())
        logger.info("evaluation started", extra={"evaluation": evaluation, "attempt": attempt})
        try:
            while not self._stopped.is_set():
                try:
                    run_evaluation(self._deployment, evaluation, attempt, self._compute)
                    return self._deployment.queue.announce_end(evaluation)
                except (Unavailable, Misconfigured) as error:
                    logger.warning("%s", error, extra={"evaluation": evaluation, "cause": cause_of(error)})
                self._stopped.wait(_RETRY_SECONDS)
            raise _Abandoned
        finally:
            self._jobs.remove(threading.current_thread())

    def _keep_watch(self) -> None:
        judge_from = 0.0
        while not self._stopped.is_set():
            try:
                beat(self._deployment.database, self._executor)
                if time.monotonic() >= judge_from and not self._deployment.stopping.is_set():
                    self._take_over()
                self._deliveries.start_due()
            except Exception as error:  # whatever it was, a worker that stopped beating would lose all its jobs
                logger.warning("heartbeat missed", extra={"cause": cause_of(error) or type(error).__name__})
                judge_from = time.monotonic() + DEAD_SECONDS / 2  # the others have missed theirs too
            self._stopped.wait(BEAT_SECONDS)

    def _take_over(self) -> None:
        dead = set(self._deployment.queue.running(queue=None)) - live_workers(self._deployment.database)
        if dead and (jobs := DBOS.recover_workflows(sorted(dead))):
            logger.warning("jobs taken over", extra={"jobs": len(jobs), "from": sorted(dead)})
