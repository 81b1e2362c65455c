"""Runs evaluation jobs, and takes over those of workers that have died."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, WorkflowSerializationFormat

from foreseal.schema.errors import Unavailable
from foreseal.service import reporting
from foreseal.service.deployment import Deployment
from foreseal.service.queue import APPLICATION, QUEUE, VERSION, WORKFLOW
from foreseal.store.ids import new_id
from foreseal.store.tables import Heartbeat

logger = logging.getLogger(__name__)

BEAT_SECONDS = 2
DEAD_SECONDS = 10


@contextmanager
def working(deployment: Deployment) -> Iterator[None]:
    executor = new_id("worker")
    DBOS(
        config=DBOSConfig(
            name=APPLICATION,
            system_database_engine=deployment.database.engine,
            application_version=VERSION,
            executor_id=executor,
            serializer=DBOSPortableJSONSerializer(),
            run_migrations=False,
            enable_otlp=False,
            log_level="WARNING",
        )
    )

    @DBOS.step(retries_allowed=True, max_attempts=20, max_interval_seconds=10)
    def run(evaluation: str, attempt: int) -> None:
        reporting.run_evaluation(deployment, evaluation, attempt)

    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=5, serialization_type=WorkflowSerializationFormat.PORTABLE)
    def evaluate(evaluation: str, attempt: int) -> None:
        run(evaluation, attempt)

    _beat(deployment, executor)
    DBOS.launch()
    DBOS.register_queue(QUEUE, worker_concurrency=2, polling_interval_sec=0.1)
    deployment.queue.wake = lambda: DBOS.wake_queue(QUEUE)
    stop = threading.Event()
    threading.Thread(target=_watch, args=(deployment, executor, stop), daemon=True).start()
    try:
        yield
    finally:
        stop.set()
        DBOS.destroy(destroy_registry=True)


def _beat(deployment: Deployment, executor: str) -> None:
    with deployment.database.session() as session, session.begin():
        session.merge(Heartbeat(executor=executor, seen=int(time.time())))


def _watch(deployment: Deployment, executor: str, stop: threading.Event) -> None:
    while not stop.wait(BEAT_SECONDS):
        try:
            _beat(deployment, executor)
            dead = deployment.database.all(
                sa.select(Heartbeat.executor).where(Heartbeat.seen < time.time() - DEAD_SECONDS)
            )
            if dead:
                DBOS.recover_workflows(list(dead))
        except Unavailable:
            logger.warning("heartbeat missed")
