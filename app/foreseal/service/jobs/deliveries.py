"""Delivers each webhook's messages, in log order and at least once.

A webhook has a cursor in the log, which moves past a message only once the receiver has accepted it. A DBOS workflow
takes one cursor as far as it can, and at most one runs for each webhook. It has a thread of its own and holds no lock,
so a dead receiver holds up nothing but its own messages.
"""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

import httpx
import standardwebhooks
from dbos import DBOS, SetEnqueueOptions, WorkflowSerializationFormat

from foreseal.attest.entries import read_entry
from foreseal.schema.access import SYSTEM
from foreseal.schema.base import canonical, digest
from foreseal.schema.errors import Erased, ForesealError, NotFound
from foreseal.schema.listing import LogFilter
from foreseal.schema.webhooks import WebhookMessage
from foreseal.service.deployment import Deployment
from foreseal.service.jobs.events import events_at
from foreseal.service.protocol.webhooks import allowed_hosts, is_allowed
from foreseal.store.mutable_tables import WebhookCursor
from foreseal.store.tables import WebhookRow

logger = logging.getLogger(__name__)

_QUEUE = "webhooks"
_POLL_SECONDS = 60  # only for what a worker queued as it died: the others wake the queue
_ANSWER_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 300
_ENDED = ["SUCCESS", "ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]

_tls = cache(httpx.create_ssl_context)


class _Undelivered(Exception):
    """Its message is shown to admins and logged, so it repeats nothing that the receiver said."""


class Deliveries:
    """A worker makes one before it launches DBOS, and calls `start_due` now and then."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._has_queue = False

        @DBOS.workflow(name="deliver", serialization_type=WorkflowSerializationFormat.PORTABLE)
        def workflow(webhook: str) -> None:
            deliver(deployment, webhook)  # it needs no steps, since the cursor is its checkpoint

        self._workflow = workflow

    def start_due(self) -> None:
        if not allowed_hosts(self._deployment.settings) or self._deployment.stopping.is_set():
            return
        if not (due := self._deployment.facts(SYSTEM).webhooks.due()):
            return
        if not self._has_queue:
            DBOS.register_queue(_QUEUE, polling_interval_sec=_POLL_SECONDS, on_conflict="always_update")
            self._has_queue = True
        ended = DBOS.list_workflows(queue_name=_QUEUE, status=_ENDED, load_input=False, load_output=False)
        DBOS.delete_workflows([each.workflow_id for each in ended])
        for webhook in due:
            with SetEnqueueOptions(deduplication_id=webhook, duplication_policy="return-existing"):
                DBOS.enqueue_workflow(_QUEUE, self._workflow, webhook)
        DBOS.wake_queue(_QUEUE)


def deliver(deployment: Deployment, id: str) -> None:
    """Goes on to the end of the log, or to the first message that fails. That one is tried again after a pause."""
    webhooks = deployment.facts(SYSTEM).webhooks
    try:
        with suppress(NotFound, Erased):  # it was deleted meanwhile
            while _deliver_page(deployment, webhooks.get(id), webhooks.cursors([id])[id]):
                pass
    except Exception as error:
        foreseen = isinstance(error, _Undelivered | ForesealError)
        logger.warning("webhook failed", extra={"webhook": id, "cause": str(error) if foreseen else None})
        if not foreseen:
            logger.exception("unforeseen error")
        reason = str(error) if isinstance(error, _Undelivered) else "The service failed. Its own logs say why."
        webhooks.postpone(id, reason, min(2 ** webhooks.cursors([id])[id].failures, _LONGEST_PAUSE_SECONDS))


def _deliver_page(deployment: Deployment, webhook: WebhookRow, cursor: WebhookCursor) -> bool:
    """Returns whether there may be more to do."""
    facts = deployment.facts(SYSTEM)
    entries = facts.log.listed(LogFilter(start=cursor.position, limit=100)).items
    if not entries:
        return False
    deployment.journal.require_in_step()  # so that no restore can lose what a receiver has heard
    for row in entries:
        events = events_at(deployment, row.position, read_entry(row.position, row.leaf), webhook.document.events)
        done = cursor.sent if row.position == cursor.position else 0
        for sent, event in enumerate(events[done:], start=done + 1):
            if deployment.stopping.is_set():
                return False
            _send(deployment, webhook, event)
            facts.webhooks.advance(webhook.id, row.position, sent, delivered=True)
    facts.webhooks.advance(webhook.id, entries[-1].position + 1, 0, delivered=False)
    return not deployment.stopping.is_set()


def _send(deployment: Deployment, webhook: WebhookRow, event: WebhookMessage) -> None:
    if not is_allowed(deployment.settings, webhook.document.url):
        raise _Undelivered("The host is not in the worker's FORESEAL_WEBHOOK_HOSTS.")
    id, now, body = f"msg_{digest([webhook.id, digest(event)])[:32]}", datetime.now(UTC), canonical(event)
    headers = {
        "Content-Type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(deployment.blobs.key(webhook.id)).sign(id, now, body),
    }
    try:
        status = asyncio.run(_post(webhook.document.url, headers, body))
    except TimeoutError:
        raise _Undelivered(f"The receiver did not answer within {_ANSWER_SECONDS} seconds.") from None
    except httpx.ConnectError as error:
        raise _Undelivered(f"The receiver could not be reached: {str(error).rstrip('.')}.") from None
    except httpx.HTTPError as error:
        raise _Undelivered(f"The receiver gave no proper answer ({type(error).__name__}).") from None
    if not httpx.codes.is_success(status):
        redirect = " Redirects are not followed." if httpx.codes.is_redirect(status) else ""
        raise _Undelivered(f"The receiver answered {status}.{redirect}")


async def _post(url: str, headers: dict[str, str], body: bytes) -> int:
    """Asynchronous for the sake of one deadline: httpx's own timeouts start again with each byte that arrives."""
    async with (
        asyncio.timeout(_ANSWER_SECONDS),
        httpx.AsyncClient(verify=_tls(), timeout=None, follow_redirects=False) as http,
        http.stream("POST", url, headers=headers, content=body) as reply,
    ):
        return reply.status_code
