"""The tables whose rows may be updated or deleted. No entry of the log covers them, and no trigger guards them."""

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from foreseal.store.tables import Base

_HELD = text("content IS NOT NULL")


class MutableRow(Base):
    __abstract__ = True


class BlobKey(MutableRow):
    """The key of one blob. An erasure deletes the row, and a rotation wraps the key anew."""

    __tablename__ = "blob_keys"
    __table_args__ = (Index(None, "scope"),)
    blob: Mapped[str] = mapped_column(primary_key=True)
    scope: Mapped[str]
    """The file or dataset whose erasure destroys this key."""
    wrapped: Mapped[bytes]


class PendingDeletion(MutableRow):
    """A blob whose key was destroyed, until no trace of either is left."""

    __tablename__ = "pending_deletions"
    blob: Mapped[str] = mapped_column(primary_key=True)


class JournalRecord(MutableRow):
    """The record of one transaction in the journal."""

    __tablename__ = "journal_records"
    __table_args__ = (Index(None, "position", sqlite_where=_HELD, postgresql_where=_HELD),)
    position: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    """The position in the log of the transaction's first entry."""
    name: Mapped[str]
    content: Mapped[bytes | None]
    """The content is dropped once storage is known to hold it."""


class JournalSeed(MutableRow):
    """Its one row holds the secret from which the journal's next record gets its name and key."""

    __tablename__ = "journal_seed"
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    seed: Mapped[bytes]


class Heartbeat(MutableRow):
    """When each worker was last alive, in seconds by the database's clock."""

    __tablename__ = "heartbeats"
    executor: Mapped[str] = mapped_column(primary_key=True)
    seen: Mapped[int]


class SessionRow(MutableRow):
    """A browser that is signed in to the console. Its times are seconds by the database's clock."""

    __tablename__ = "sessions"
    secret_hash: Mapped[str] = mapped_column(primary_key=True)
    principal: Mapped[str]
    token_hash: Mapped[str | None]
    """The hash of the token that signed in. It is null for a sign-in at the OpenID Connect provider."""
    begun: Mapped[int]
    seen: Mapped[int]


class WebhookCursor(MutableRow):
    """How far a webhook's delivery has come. A restore moves it back, and messages are then sent again."""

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
