"""Batches of patients. New columns are null in old rows, so every logged digest still holds."""

from pathlib import Path

import sqlalchemy as sa
from alembic import op
from alembic.util import load_python_file

revision = "0003"
down_revision = "0002"

first = load_python_file(Path(__file__).parent, "0001_first_schema.py")
fact, text, number = first.fact, first.text, first.number


def upgrade() -> None:
    op.add_column("attachments", text("batch", nullable=True))
    op.add_column("attachments", sa.Column("extends", sa.BigInteger))
