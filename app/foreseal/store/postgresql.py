"""What is particular to PostgreSQL: its URLs, connections that never hang, and purging deleted keys from its files."""

import time
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict

from foreseal.schema.errors import Misconfigured

T = TypeVar("T")

LOCK_SECONDS = 30
_GREETING_SECONDS = 5
"""For a new connection, and for the ping that a pooled one gets before each use."""
_STATEMENT_SECONDS = LOCK_SECONDS + 5
_SNAPSHOT_SECONDS = 10

_CONNECTION_DEFAULTS: dict[str, Any] = {
    "connect_timeout": _GREETING_SECONDS,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}

# The timeouts stop a frozen process from holding up all others. No server setting may make a commit less than durable.
# All of it ends with the transaction, as a pooler in transaction mode requires.
TAKE_LOCK = [
    sa.text(f"""
        SELECT set_config('lock_timeout', '{LOCK_SECONDS}s', true),
               set_config('idle_in_transaction_session_timeout', '2min', true),
               set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)
    """),
    sa.text(f"SELECT pg_advisory_xact_lock({int.from_bytes(b'foreseal')})"),
]

REWRITE_KEYS = sa.text("SELECT rewrite_keys()")
"""The migration defines it. It runs with its owner's rights, since only a table's owner may rewrite the table."""

_NEXT_TRANSACTION = sa.text("SELECT pg_snapshot_xmax(pg_current_snapshot())::xid::text")
_SEES_BEFORE = sa.text("""
    SELECT EXISTS (
        SELECT FROM (
            SELECT backend_xmin FROM pg_stat_activity WHERE datname IS NULL OR datname = current_database()
            UNION ALL SELECT xmin FROM pg_replication_slots
        ) AS readers (oldest)
        WHERE age(oldest) > age(CAST(:transaction AS xid))
    )
""")


def parse_url(text: str) -> sa.URL:
    """libpq reads it, so it may have a list of hosts and any of libpq's parameters."""
    text = text.replace("postgresql+psycopg://", "postgresql://", 1)
    with suppress(psycopg.ProgrammingError):  # its message would quote the password
        parts = {name: str(value) for name, value in conninfo_to_dict(text).items()}
        # A password that was cut short would show up in a host's name, a port or the database's name.
        ports = parts.get("port", "").replace(",", "")
        if "@" not in parts.get("host", "") + parts.get("dbname", "") and (not ports or ports.isdecimal()):
            user, password, name = (parts.pop(part, None) for part in ("user", "password", "dbname"))
            if "," in parts.get("host", "") and "," not in (port := parts.get("port", "")):
                parts["port"] = ",".join(port for _ in parts["host"].split(","))  # SQLAlchemy wants one for each host
            return sa.URL.create("postgresql+psycopg", user, password, database=name, query=parts)
    raise Misconfigured(
        "FORESEAL_DATABASE_URL cannot be read. Percent-encode any @, : or / in its password, "
        "and give only parameters that libpq knows."
    )


class _Connection(psycopg.Connection[Any]):
    """Gives up on a silent server. The kernel of a frozen one still answers, so no setting of TCP would notice."""

    patience: float | None = _GREETING_SECONDS

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        try:
            return super().wait(gen, interval, self.patience if timeout is None else timeout)
        except psycopg.errors._WaitTimeout:
            self.pgconn.finish()  # its answer may still come, so nothing else may be sent on it
            raise psycopg.OperationalError("The server did not answer in time.") from None


def create_engine(url: sa.URL) -> sa.Engine:
    # Parameters are hidden from error messages, since they hold users' text and wrapped keys.
    engine = sa.create_engine(
        url,
        hide_parameters=True,
        isolation_level="READ COMMITTED",  # a snapshot from before the lock would miss the last holder's writes
        pool_pre_ping=True,
        pool_size=10,
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, arguments: list[Any], options: dict[str, Any]) -> _Connection:
        # A pooler in transaction mode would send a prepared statement to a session that does not know it.
        return _Connection.connect(*arguments, **_CONNECTION_DEFAULTS | options, prepare_threshold=None)

    @sa.event.listens_for(engine, "checkout")
    def allow_for_locks(connection: _Connection, *_: object) -> None:
        connection.patience = _STATEMENT_SECONDS

    @sa.event.listens_for(engine, "checkin")
    def expect_a_prompt_ping(connection: _Connection | None, *_: object) -> None:
        if connection:
            connection.patience = _GREETING_SECONDS

    return engine


def wait_without_limit(connection: sa.Connection) -> None:
    """For the rest of this use of the connection, such as a migration that indexes a large table."""
    if isinstance(driver := connection.connection.driver_connection, _Connection):
        driver.patience = None


def outwait_snapshots(connection: sa.Connection) -> bool:
    """Whether every reader that could still see a deleted row has ended in time. A rewrite would keep such rows."""
    transaction, deadline = connection.scalar(_NEXT_TRANSACTION), time.monotonic() + _SNAPSHOT_SECONDS
    while connection.scalar(_SEES_BEFORE, {"transaction": transaction}):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
