"""Webhooks, and how their delivery stands. All of it is for admins, since a webhook hears of every project."""

import base64
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

import httpx

from foreseal.schema.access import Caller
from foreseal.schema.errors import Invalid
from foreseal.schema.pages import Page
from foreseal.schema.webhooks import Delivery, DeliveryState, NewWebhook, Webhook, WebhookView
from foreseal.service.deployment import Deployment
from foreseal.settings import Settings
from foreseal.store.ids import new_id
from foreseal.store.mutable_tables import BlobKey, WebhookCursor
from foreseal.store.queries import Cursor
from foreseal.store.tables import Erasure, WebhookRow

_DEFAULT_PORTS = {"http": 80, "https": 443}


def create_webhook(deployment: Deployment, caller: Caller, webhook: Webhook) -> NewWebhook:
    """It hears of all that is logged after it."""
    caller.require("admin")
    if not is_allowed(deployment.settings, webhook.url):
        raise Invalid("url: its host is not among those that the operator allows in FORESEAL_WEBHOOK_HOSTS.")
    row, key = WebhookRow(id=new_id("webhook"), document=webhook), secrets.token_bytes(32)
    with deployment.log.writing(caller) as writing:
        writing.record(row, "webhook_created", row.id)
        writing.session.add(BlobKey(blob=row.id, scope=row.id, wrapped=writing.keys.wrap(key)))
        writing.session.add(WebhookCursor(webhook=row.id, position=row.entry + 1))
    return NewWebhook(**dict(_views(deployment, caller, [row])[0]), secret=f"whsec_{base64.b64encode(key).decode()}")


def get_webhook(deployment: Deployment, caller: Caller, id: str) -> WebhookView:
    caller.require("admin")
    return _views(deployment, caller, [deployment.facts(caller).webhooks.get(id)])[0]


def list_webhooks(deployment: Deployment, caller: Caller, cursor: Cursor) -> Page[WebhookView]:
    caller.require("admin")
    found = deployment.facts(caller).webhooks.listed(cursor)
    return found.page(_views(deployment, caller, found.items))


def delete_webhook(deployment: Deployment, caller: Caller, id: str) -> None:
    """Destroys its secret, and drops what it has not delivered."""
    caller.require("admin")
    with deployment.log.writing(caller) as writing:
        if not (id.startswith("webhook_") and deployment.exposure.erasures([id])):
            deployment.facts(caller).webhooks.get(id)
            writing.record(Erasure(subject=id, reason="The webhook was deleted."), "webhook_deleted", id)
            deployment.blobs.destroy_keys(writing.session, [id])


def allowed_hosts(settings: Settings) -> list[str]:
    """Each is a host, which allows all its ports, or HOST:PORT."""
    return settings.webhook_hosts.lower().replace(",", " ").split()


def is_allowed(settings: Settings, address: str) -> bool:
    """The address is read by the library that will call it, so the two cannot disagree about its host."""
    try:
        url = httpx.URL(address)
    except (httpx.InvalidURL, ValueError):
        raise Invalid("url: it is not a valid address.") from None
    name = url.raw_host.decode()
    host = f"[{name}]" if ":" in name else name
    port = _DEFAULT_PORTS[url.scheme] if url.port is None else url.port
    if not 0 < port < 2**16:
        raise Invalid("url: its port must be from 1 to 65535.")
    if url.userinfo:
        raise Invalid("url: it may not hold a user or a password. The signature shows who sent a message.")
    return not {host, f"{host}:{port}"}.isdisjoint(allowed_hosts(settings))


def _views(deployment: Deployment, caller: Caller, rows: Sequence[WebhookRow]) -> list[WebhookView]:
    cursors, size = deployment.facts(caller).webhooks.cursors([row.id for row in rows]), deployment.log.size()
    return [
        WebhookView(
            **dict(row.document),
            id=row.id,
            created_by=row.principal,
            created_at=row.time,
            delivery=_delivery(cursors[row.id], size, allowed=is_allowed(deployment.settings, row.document.url)),
        )
        for row in rows
    ]


def _delivery(cursor: WebhookCursor, log_size: int, *, allowed: bool) -> Delivery:
    state: DeliveryState = "failing" if cursor.failures else "sending" if cursor.position < log_size else "up_to_date"
    return Delivery(
        state=state if allowed else "host_not_allowed",
        next_entry=cursor.position,
        delivered_at=_time(cursor.delivered_at),
        failures=cursor.failures,
        error=cursor.error,
        retry_at=_time(cursor.retry_at),
    )


def _time(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
