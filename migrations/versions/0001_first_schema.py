"""The first schema: the log, the facts that it records, and the triggers that keep both append-only."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def text(
    name: str, *refers_to: str, nullable: bool = False, unique: bool = False, index: bool = False
) -> sa.Column[str]:
    return sa.Column(name, sa.Text, *map(sa.ForeignKey, refers_to), nullable=nullable, unique=unique, index=index)


def number(name: str, *refers_to: str, key: bool = False) -> sa.Column[int]:
    references = map(sa.ForeignKey, refers_to)
    return sa.Column(name, sa.BigInteger, *references, nullable=False, primary_key=key, autoincrement=False)


def binary(name: str) -> sa.Column[bytes]:
    return sa.Column(name, sa.LargeBinary, nullable=False)


def fact(name: str, *items: sa.schema.SchemaItem) -> sa.Table:
    entry = number("entry", "log_entries.position", key=True)
    return op.create_table(name, entry, text("principal"), text("time"), *items)


def upgrade() -> None:
    op.create_table(
        "blob_keys", sa.Column("blob", sa.Text, primary_key=True), text("scope", index=True), binary("wrapped")
    )
    op.create_table("heartbeats", sa.Column("executor", sa.Text, primary_key=True), number("seen"))
    tables = [*create_log(), *create_inputs(), *create_protocol()]
    if op.get_bind().dialect.name == "sqlite":
        for table in tables:
            guard_in_sqlite(table)
    else:
        op.execute(
            "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            "RAISE EXCEPTION '% is append-only', TG_TABLE_NAME USING ERRCODE = 'integrity_constraint_violation'; END $$"
        )
        for table in tables:
            guard_in_postgresql(table)


def create_log() -> list[sa.Table]:
    return [
        op.create_table(
            "log_entries", number("position", key=True), text("subject", index=True), binary("leaf"), text("checkpoint")
        ),
        op.create_table("log_nodes", number("level", key=True), number("position", key=True), binary("hash")),
        fact("key_epochs", text("deployment"), text("signing_pem"), text("signing_key"), text("wrapping_key")),
        fact("restores", text("lost_checkpoints")),
        fact(
            "principals",
            text("id", index=True),
            text("name"),
            text("roles"),
            text("token_hash", nullable=True, unique=True),
        ),
    ]


def create_inputs() -> list[sa.Table]:
    return [
        fact(
            "files",
            text("id", unique=True),
            text("name"),
            text("sha256", index=True),
            number("size"),
            text("salt"),
            text("commitment"),
        ),
        fact(
            "models",
            text("id", unique=True),
            *map(text, ("name", "version", "document", "frozen", "digest", "identity")),
            text("development_file", nullable=True, index=True),
            text("development_blob", nullable=True),
            sa.UniqueConstraint("name", "version"),
        ),
        fact("datasets", text("id", unique=True), text("document"), text("digest", index=True)),
        fact(
            "attachments",
            text("dataset", "datasets.id", index=True),
            text("part"),
            text("file", "files.id", index=True),
            text("profile"),
            *(text(name, nullable=True) for name in ("table_blob", "index_blob", "sealed_blob")),
        ),
        fact(
            "grants",
            text("id", unique=True),
            text("dataset", "datasets.id", index=True),
            text("grantee"),
            text("plan_digest", nullable=True),
        ),
        fact("grant_revocations", text("grant_id", "grants.id", unique=True)),
        fact("erasures", text("subject", unique=True), text("reason")),
    ]


def create_protocol() -> list[sa.Table]:
    return [
        fact(
            "plan_versions",
            text("plan"),
            number("version"),
            text("owner"),
            text("model", "models.id", index=True),
            text("dataset", "datasets.id", index=True),
            text("predictions_file", nullable=True, index=True),
            text("document"),
            text("digest", index=True),
            text("reason", nullable=True),
            text("integrity"),
            sa.UniqueConstraint("plan", "version"),
        ),
        fact("withdrawals", text("plan", unique=True), text("dataset", "datasets.id", index=True), text("reason")),
        fact(
            "evaluations",
            text("id", unique=True),
            text("plan", unique=True),
            number("plan_version"),
            text("model", "models.id"),
            text("dataset", "datasets.id", index=True),
            *map(text, ("circumstances", "input_blob", "rows_blob", "patients_blob")),
        ),
        fact("failures", *numbered_in_evaluation("attempt"), text("error")),
        fact("retries", *numbered_in_evaluation("attempt")),
        fact("notes", *numbered_in_evaluation("number"), text("kind"), text("text")),
        fact("reports", text("evaluation", "evaluations.id", unique=True), text("verdict"), text("envelope")),
    ]


def numbered_in_evaluation(name: str) -> list[sa.schema.SchemaItem]:
    return [text("evaluation", "evaluations.id"), number(name), sa.UniqueConstraint("evaluation", name)]


def guard_in_sqlite(table: sa.Table) -> None:
    """INSERT OR REPLACE deletes without firing the delete trigger, so every unique key is guarded on insert too."""
    unique = (sa.PrimaryKeyConstraint, sa.UniqueConstraint)
    keys = sorted(item.columns.keys() for item in table.constraints if isinstance(item, unique))
    clashes = (" AND ".join(f"{column} = NEW.{column}" for column in key) for key in [["rowid"], *keys])
    replaces = " OR ".join(f"EXISTS (SELECT 1 FROM {table.name} WHERE {clash})" for clash in clashes)
    for event, condition in [("update", "1"), ("delete", "1"), ("insert", replaces)]:
        op.execute(
            f"CREATE TRIGGER {table.name}_{event} BEFORE {event} ON {table.name} WHEN {condition} "
            f"BEGIN SELECT RAISE(ABORT, '{table.name} is append-only'); END"
        )


def guard_in_postgresql(table: sa.Table) -> None:
    """ENABLE ALWAYS keeps the trigger firing under session_replication_role = replica."""
    op.execute(
        f"CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table.name} "
        "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
    )
    op.execute(f"ALTER TABLE {table.name} ENABLE ALWAYS TRIGGER append_only")
