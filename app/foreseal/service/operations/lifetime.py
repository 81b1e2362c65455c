"""The life of a server or a worker: until it is told to stop, or finds that it must."""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from foreseal.schema.errors import Misconfigured, Unavailable
from foreseal.service.deployment import Deployment
from foreseal.service.logs import cause_of
from foreseal.service.operations.startup import open_deployment
from foreseal.service.protocol.erasure import erase_unnamed_files
from foreseal.service.review.scored_cohort import close_stale_cohorts
from foreseal.settings import Settings

logger = logging.getLogger(__name__)

_WATCH_SECONDS = 5
_FINISH_SECONDS = 60
_SWEEP_SECONDS = 600


@contextmanager
def running(settings: Settings) -> Iterator[Deployment]:
    """The body should end once `stopping` is set. Whatever would refuse a start sets it too, and is then raised."""
    with closing(open_deployment(settings)) as deployment:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: _stop(deployment, number))
        faults: list[Misconfigured] = []
        threading.Thread(target=_watch, args=(deployment, faults), name="watch", daemon=True).start()
        try:
            yield deployment
        finally:
            deployment.stopping.set()
        if faults:
            raise faults[0]
        logger.info("stopped")


def _stop(deployment: Deployment, number: int) -> None:
    signal.signal(number, signal.SIG_DFL)  # a second signal ends the process at once, which loses nothing either
    deployment.stopping.set()


def _watch(deployment: Deployment, faults: list[Misconfigured]) -> None:
    finish_at, sweep_at = time.monotonic(), time.monotonic() + _SWEEP_SECONDS
    while not deployment.stopping.wait(_WATCH_SECONDS):
        try:
            close_stale_cohorts(deployment)
            deployment.require_ready()
            if time.monotonic() >= sweep_at:
                sweep_at = time.monotonic() + _SWEEP_SECONDS
                erase_unnamed_files(deployment)
            if time.monotonic() >= finish_at:
                finish_at = time.monotonic() + _FINISH_SECONDS
                deployment.blobs.finish_erasures()
        except Misconfigured as fault:
            faults.append(fault)
            deployment.stopping.set()
        except Unavailable as error:
            logger.warning("%s", error, extra={"cause": cause_of(error)})
        except Exception:  # such as a table that is missing in the middle of a restore
            logger.exception("unforeseen error")
