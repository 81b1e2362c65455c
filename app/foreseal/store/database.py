"""Connections to SQLite or PostgreSQL, and the one lock that orders every write."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

import sqlalchemy as sa
from sqlalchemy.exc import DatabaseError, InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.orm import Session

from foreseal.schema.errors import Damaged, Misconfigured, Unavailable
from foreseal.settings import Settings
from foreseal.store.locks import lock_shared

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

Transaction = Session

DATABASE_FILE = "foreseal.db"
IN_USE_FILE = "in-use.lock"
"""Shared by every process that has the SQLite file open, so that a restore can tell that none has."""

_UNAVAILABLE = "The database is not available. It is safe to send the request again."
_LOCK_SECONDS = 30

# The timeouts stop a frozen process from holding up all others. No server setting may make a commit less than durable.
_POSTGRESQL_SETTINGS = sa.text(f"""
    SELECT set_config('lock_timeout', '{_LOCK_SECONDS}s', true),
           set_config('idle_in_transaction_session_timeout', '2min', true),
           set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)
""")
_POSTGRESQL_LOCK = [_POSTGRESQL_SETTINGS, sa.text(f"SELECT pg_advisory_xact_lock({int.from_bytes(b'foreseal')})")]
_SQLITE_LOCK = [sa.text("BEGIN IMMEDIATE")]


def database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir.resolve() / DATABASE_FILE))
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except ValueError:
        url = None
    if url is None or "@" in (url.host or ""):  # the rest of a password would be shown as the host's name
        raise Misconfigured("FORESEAL_DATABASE_URL cannot be read. Percent-encode any @, : or / in its password.")
    return url.set(drivername="postgresql+psycopg")


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    # Parameters are hidden from error messages, since they hold users' text and wrapped keys.
    return sa.create_engine(
        url,
        hide_parameters=True,
        isolation_level="READ COMMITTED",  # a snapshot from before the lock would miss the last holder's writes
        pool_pre_ping=True,
        pool_size=10,
        connect_args={"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 15_000},
    )


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url, hide_parameters=True, pool_size=10, max_overflow=-1, connect_args={"timeout": _LOCK_SECONDS}
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        # secure_delete overwrites an erased key where SQLite would only unlink it.
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


@contextmanager
def reported() -> Iterator[None]:
    """Turns an outage, a full disk or a timeout into `Unavailable`."""
    try:
        yield
    except (OperationalError, InterfaceError, InternalError, PoolTimeout) as error:
        raise Unavailable(_UNAVAILABLE) from error
    except DatabaseError as error:
        if type(error.orig) is sqlite3.DatabaseError:  # its subclasses are for faults in a statement
            raise Damaged("The database's file is damaged. An operator should restore a backup.") from error
        raise


@contextmanager
def _session(engine: sa.Engine) -> Iterator[Session]:
    with reported(), Session(engine, expire_on_commit=False) as session:
        yield session


class Database:
    """Reads see what is committed. Under `locked`, nothing else can commit, so what they see stays true."""

    def __init__(self, url: sa.URL) -> None:
        self.file = Path(url.database) if url.get_backend_name() == "sqlite" and url.database else None
        """SQLite's. With PostgreSQL there is none."""
        self._resources = ExitStack()
        if self.file:
            self._claim(self.file)
        self.engine = _sqlite_engine(url) if self.file else _postgresql_engine(url)
        self._resources.callback(self.engine.dispose)
        # One statement needs no transaction around it, which in PostgreSQL would cost two more round trips.
        self._reader = self.engine if self.file else self.engine.execution_options(isolation_level="AUTOCOMMIT")
        # Writers queue here without a connection, so the one that holds the lock can always get another to read.
        self._turn = threading.Lock()

    def _claim(self, file: Path) -> None:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        in_use = lock_shared(file.with_name(IN_USE_FILE))
        if in_use is None:
            raise Misconfigured(f"A backup is being restored into {file.parent}.")
        self._resources.enter_context(in_use)
        if not file.exists():
            file.touch(mode=0o600)

    def close(self) -> None:
        self._resources.close()

    def session(self) -> AbstractContextManager[Session]:
        return _session(self.engine)

    @contextmanager
    def locked(self) -> Iterator[Session]:
        if not self._turn.acquire(timeout=_LOCK_SECONDS):
            raise Unavailable(_UNAVAILABLE)
        try:
            with self.session() as session, session.begin():
                for statement in _SQLITE_LOCK if self.file else _POSTGRESQL_LOCK:
                    session.execute(statement)
                yield session
        finally:
            self._turn.release()

    @property
    def now(self) -> sa.ColumnElement[int]:
        """Seconds since 1970 by the database's clock, which every process shares."""
        seconds = sa.func.strftime("%s", "now") if self.file else sa.extract("epoch", sa.func.clock_timestamp())
        return sa.cast(seconds, sa.BigInteger)

    def all(self, query: sa.Select[T], **parameters: object) -> Sequence[T]:
        with _session(self._reader) as session:
            return session.scalars(query, parameters).all()

    def first(self, query: sa.Select[T]) -> T | None:
        with _session(self._reader) as session:
            return session.scalars(query.limit(1)).first()

    def one(self, query: sa.Select[T]) -> T:
        with _session(self._reader) as session:
            return session.scalars(query.limit(1)).one()

    def rows(self, query: sa.Select[*Ts]) -> Sequence[sa.Row[*Ts]]:
        with _session(self._reader) as session:
            return session.execute(query).all()

    def copy_to(self, path: Path) -> None:
        """Writes a consistent copy of the SQLite database, while it stays in use."""
        with self.session() as session:
            session.connection().exec_driver_sql("VACUUM INTO ?", (str(path),))

    def flush_deleted(self) -> None:
        """Empties SQLite's write-ahead log, where deleted rows linger. PostgreSQL leaves that to its vacuum."""
        if self.file:
            with self.session() as session:
                if session.scalar(sa.text("PRAGMA wal_checkpoint(TRUNCATE)")):  # 1 if a long read held it up
                    raise Unavailable(_UNAVAILABLE)
