"""The tables of webhooks. A webhook's secret is a `BlobKey` under its id, and deleting it is an `Erasure` of that."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from foreseal.schema.webhooks import Webhook
from foreseal.store.columns import Json
from foreseal.store.tables import Base, Fact


class WebhookRow(Fact):
    __tablename__ = "webhooks"
    id: Mapped[str] = mapped_column(unique=True)
    document: Mapped[Webhook] = mapped_column(Json(Webhook))


class WebhookCursor(Base):
    """Not a fact: how far delivery has come. A restore moves it back, and messages are then sent again."""

    __tablename__ = "webhook_cursors"
    webhook: Mapped[str] = mapped_column(ForeignKey("webhooks.id"), primary_key=True)
    position: Mapped[int]
    """The first entry of the log that may have a message still to deliver."""
    sent: Mapped[int] = mapped_column(default=0)
    """How many of that entry's messages were delivered."""
    failures: Mapped[int] = mapped_column(default=0)
    error: Mapped[str | None] = mapped_column(default=None)
    retry_at: Mapped[int | None] = mapped_column(default=None)
    delivered_at: Mapped[int | None] = mapped_column(default=None)
    """Both times are in seconds since 1970, by the database's clock."""
