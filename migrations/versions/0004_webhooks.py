"""Webhooks, and how far the delivery to each has come."""

from pathlib import Path

import sqlalchemy as sa
from alembic import op
from alembic.util import load_python_file

revision = "0004"
down_revision = "0003"

first = load_python_file(Path(__file__).parent, "0001_first_schema.py")
fact, text, number = first.fact, first.text, first.number


def upgrade() -> None:
    webhooks = fact("webhooks", text("id", unique=True), text("document"))
    (first.guard_in_sqlite if op.get_bind().dialect.name == "sqlite" else first.guard_in_postgresql)(webhooks)
    op.create_table(
        "webhook_cursors",
        sa.Column("webhook", sa.Text, sa.ForeignKey("webhooks.id"), primary_key=True),
        number("position"),
        number("sent"),
        number("failures"),
        text("error", nullable=True),
        sa.Column("retry_at", sa.BigInteger),
        sa.Column("delivered_at", sa.BigInteger),
    )
