"""Batches of patients, projects and sign-offs. New columns are null in old rows, so every logged digest still holds."""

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
    for column in ("capacity", "signed_in_by", "report_sha256"):
        op.add_column("notes", text(column, nullable=True))
    for name in ("models", "datasets", "plan_versions", "evaluations"):
        op.add_column(name, text("project", nullable=True))
        op.create_index(f"ix_{name}_project", name, ["project"])

    sqlite = op.get_bind().dialect.name == "sqlite"
    for table in (
        fact("projects", text("id", index=True), text("document")),
        fact("memberships", text("project", index=True), text("member", index=True), number("belongs")),
    ):
        (first.guard_in_sqlite if sqlite else first.guard_in_postgresql)(table)
