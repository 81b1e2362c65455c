"""Connections to SQLite or PostgreSQL, and the one lock that orders every write."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, TypeVarTuple

import sqlalchemy as sa
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.orm import Session

from foreseal.schema.errors import Unavailable
from foreseal.settings import Settings

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

LOG_LOCK = int.from_bytes(b"foreseal")


def database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir.resolve() / "foreseal.db"))
    url = sa.make_url(settings.database_url.get_secret_value())
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def create_engine(url: sa.URL) -> sa.Engine:
    # Parameters are hidden from error messages, since they hold users' text and wrapped keys.
    if url.get_backend_name() == "postgresql":
        return sa.create_engine(
            url, hide_parameters=True, pool_pre_ping=True, pool_size=10, connect_args={"connect_timeout": 5}
        )
    engine = sa.create_engine(url, hide_parameters=True, pool_size=10, max_overflow=-1, connect_args={"timeout": 30})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        # secure_delete overwrites an erased key where SQLite would only unlink it.
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


class Database:
    """Reads see what is committed. Under `locked`, nothing else can commit, so what they see stays true."""

    def __init__(self, url: sa.URL) -> None:
        self.engine = create_engine(url)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        # Writers queue here without a connection, so the one that holds the lock can always get another to read.
        self._turn = threading.Lock()

    @contextmanager
    def session(self) -> Iterator[Session]:
        try:
            with Session(self.engine, expire_on_commit=False) as session:
                yield session
        except (OperationalError, InterfaceError, PoolTimeout) as error:
            raise Unavailable("The database is not available. It is safe to send the request again.") from error

    @contextmanager
    def locked(self) -> Iterator[Session]:
        with self._turn, self.session() as session, session.begin():
            lock = sa.text("BEGIN IMMEDIATE") if self.is_sqlite else sa.select(sa.func.pg_advisory_xact_lock(LOG_LOCK))
            session.execute(lock)
            yield session

    def all(self, query: sa.Select[T]) -> Sequence[T]:
        with self.session() as session:
            return session.scalars(query).all()

    def first(self, query: sa.Select[T]) -> T | None:
        with self.session() as session:
            return session.scalars(query.limit(1)).first()

    def one(self, query: sa.Select[T]) -> T:
        with self.session() as session:
            return session.scalars(query.limit(1)).one()

    def rows(self, query: sa.Select[*Ts]) -> Sequence[sa.Row[*Ts]]:
        with self.session() as session:
            return session.execute(query).all()

    def flush_deleted(self) -> None:
        """Empties SQLite's write-ahead log, where deleted rows linger. PostgreSQL leaves that to its vacuum."""
        if self.is_sqlite:
            with self.session() as session:
                session.execute(sa.text("PRAGMA wal_checkpoint(TRUNCATE)"))
