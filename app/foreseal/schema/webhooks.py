"""Webhooks, and the messages that they carry."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, StringConstraints

from foreseal.schema.base import Document, Omitted, Record
from foreseal.schema.model_records import CurrentVerdict

EventType = Literal[
    "approval_changed",
    "report_issued",
    "signoff_added",
    "note_added",
    "unblinded",
    "evaluation_failed",
    "plan_registered",
    "plan_amended",
    "plan_withdrawn",
    "model_registered",
    "model_withdrawn",
    "dataset_registered",
    "cohort_attached",
    "outcomes_attached",
    "batch_attached",
    "outcomes_corrected",
    "grant_given",
    "grant_revoked",
    "erased",
    "database_restored",
]
"""All but the first are types of log entry."""
DeliveryState = Literal["up_to_date", "sending", "failing", "host_not_allowed"]


class Webhook(Document):
    url: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=r"^https?://[!-~]+$")]
    """Its host must be one that the operator has allowed."""
    events: Annotated[list[EventType], Field(min_length=1, max_length=100)]
    """Besides these, every webhook is told of a restore, and when an issued report gains or loses its approval."""


class Delivery(Record):
    state: DeliveryState
    next_entry: int
    """Every message about an earlier entry of the log has been delivered."""
    delivered_at: AwareDatetime | None
    """When the receiver last accepted a message."""
    failures: int
    """How many attempts have failed since."""
    error: str | None
    retry_at: AwareDatetime | None


class WebhookView(Record):
    id: str
    url: str
    events: list[EventType]
    created_by: str
    created_at: AwareDatetime
    delivery: Delivery


class NewWebhook(WebhookView):
    secret: str
    """It signs every message, and is shown only this once."""


class MessageData(Record):
    entry: int
    """The place in the log of the entry that caused the message."""
    subject: str
    """The id of what that entry is about."""
    evaluation: Omitted[str] = None
    plan: Omitted[str] = None
    model: Omitted[str] = None
    dataset: Omitted[str] = None
    project: Omitted[str] = None
    verdict: Omitted[CurrentVerdict] = None
    approved: Omitted[bool] = None
    """Like `verdict`, as it stood just after that entry."""


class WebhookMessage(Record):
    """The body of a message, as Standard Webhooks lays it out."""

    type: EventType
    timestamp: AwareDatetime
    data: MessageData
