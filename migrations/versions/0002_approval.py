"""Corrections, declarations, confirmations, withdrawn models, the journal, and erasures that must be finished.

A plan can now have several evaluations, and a withdrawn model frees its name and version, so two unique keys go.
New columns are null in old rows. A row's digest leaves nulls out, so every logged digest still holds.
"""

from pathlib import Path

import sqlalchemy as sa
from alembic import op
from alembic.util import load_python_file

revision = "0002"
down_revision = "0001"

first = load_python_file(Path(__file__).parent, "0001_first_schema.py")
fact, text, number = first.fact, first.text, first.number


def upgrade() -> None:
    sqlite = op.get_bind().dialect.name == "sqlite"
    for name, key in (("models", ["name", "version"]), ("evaluations", ["plan"])):
        if sqlite:
            rebuild_without(name, key)
        else:
            op.drop_constraint(f"uq_{name}_{'_'.join(key)}", name)
        op.create_index(f"ix_{name}_{'_'.join(key)}", name, key)
    op.create_index("ix_models_identity", "models", ["identity"])
    op.create_index("ix_evaluations_model", "evaluations", ["model"])

    op.add_column("restores", sa.Column("losses_unknown", sa.BigInteger))
    op.add_column("restores", text("lost_records", nullable=True))
    op.add_column("attachments", text("reading", nullable=True))
    op.add_column("plan_versions", text("shortfalls", nullable=True))
    op.add_column("evaluations", sa.Column("correction", sa.BigInteger))
    op.add_column("evaluations", text("corrects", nullable=True))

    for table in (
        fact("model_withdrawals", text("model", "models.id", unique=True), text("reason")),
        fact(
            "corrections",
            text("dataset", "datasets.id", index=True),
            text("file", "files.id", index=True),
            text("outcome"),
            text("sealed_blob"),
            text("version", nullable=True),
            number("outcomes_changed"),
            number("swapped"),
            text("reason"),
        ),
        fact("declarations", text("dataset", "datasets.id", index=True), text("other", index=True), text("reason")),
        fact("confirmations", text("dataset", "datasets.id", index=True), text("reason")),
    ):
        (first.guard_in_sqlite if sqlite else first.guard_in_postgresql)(table)

    op.create_table("pending_deletions", sa.Column("blob", sa.Text, primary_key=True))
    op.create_table("journal_records", number("position", key=True), text("name"), sa.Column("content", sa.LargeBinary))
    op.create_table("journal_seed", number("id", key=True), first.binary("seed"))
    held = sa.text("content IS NOT NULL")
    op.create_index(
        "ix_journal_records_position", "journal_records", ["position"], sqlite_where=held, postgresql_where=held
    )
    if not sqlite:
        allow_purging_keys()


def allow_purging_keys() -> None:
    """PostgreSQL keeps a deleted row in the table's file until it is rewritten, and samples of it in its statistics.

    CLUSTER rewrites a table as VACUUM FULL does, and may run in a function.
    """
    schema = op.get_bind().scalar(sa.text("SELECT quote_ident(current_schema())"))
    secrets = {"blob_keys": "wrapped", "journal_seed": "seed"}
    for table, column in secrets.items():
        op.execute(f"ALTER TABLE {table} ALTER {column} TYPE bytea")  # drops the column's statistics
        op.execute(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")
    rewrites = " ".join(f"CLUSTER {schema}.{table} USING pk_{table};" for table in secrets)
    op.execute(
        "CREATE FUNCTION rewrite_keys() RETURNS void LANGUAGE plpgsql SECURITY DEFINER "
        f"SET search_path = pg_catalog, pg_temp AS $$ BEGIN {rewrites} END $$"
    )
    op.execute("REVOKE ALL ON FUNCTION rewrite_keys FROM PUBLIC")


def rebuild_without(name: str, key: list[str]) -> None:
    """SQLite cannot drop a constraint. The rows wait in a copy while the table is made again under its own name."""
    table = sa.Table(name, sa.MetaData(), autoload_with=op.get_bind())
    unique = [each for each in table.constraints if isinstance(each, sa.UniqueConstraint)]
    table.constraints.remove(next(each for each in unique if each.columns.keys() == key))
    op.execute("PRAGMA defer_foreign_keys = ON")  # other tables refer to the rows, which are back before the commit
    op.execute(f"CREATE TABLE rebuilding AS SELECT * FROM {name}")
    op.drop_table(name)
    table.create(op.get_bind())
    op.execute(f"INSERT INTO {name} SELECT * FROM rebuilding")
    op.drop_table("rebuilding")
    first.guard_in_sqlite(table)
