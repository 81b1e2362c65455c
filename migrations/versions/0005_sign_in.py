"""Principals who expire or sign in at a provider, and the console's sessions. New columns are null in old rows."""

from pathlib import Path

import sqlalchemy as sa
from alembic import op
from alembic.util import load_python_file

revision = "0005"
down_revision = "0004"

first = load_python_file(Path(__file__).parent, "0001_first_schema.py")
text, number = first.text, first.number


def upgrade() -> None:
    for column in ("kept_token_hash", "expires_at", "issuer", "subject", "projects"):
        op.add_column("principals", text(column, nullable=True))
    op.add_column("principals", sa.Column("claimed_at", sa.BigInteger))
    op.create_index("ix_principals_subject", "principals", ["subject"])
    op.create_table(
        "sessions",
        sa.Column("secret_hash", sa.Text, primary_key=True),
        text("principal"),
        text("token_hash", nullable=True),
        number("begun"),
        number("seen"),
    )
