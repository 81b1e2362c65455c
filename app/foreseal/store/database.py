"""Connections to SQLite or PostgreSQL, and the one lock that orders every write."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

import sqlalchemy as sa
from sqlalchemy.exc import DatabaseError, InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.orm import Session

from foreseal.schema.errors import Damaged, Misconfigured, Unavailable
from foreseal.settings import Settings
from foreseal.store import postgresql
from foreseal.store.ids import new_id
from foreseal.store.locks import lock_shared
from foreseal.store.mutable_tables import Heartbeat
from foreseal.store.postgresql import LOCK_SECONDS
from foreseal.store.scratch import remove_abandoned

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

DATABASE_FILE = "foreseal.db"
IN_USE_FILE = "in-use.lock"
"""Shared by every process that has the SQLite file open, so that a restore can tell that none has."""

_UNAVAILABLE = "The database is not available. It is safe to send the request again."
_STILL_READ = "A long transaction, such as a backup of the database, still sees keys that were deleted."
_OLDEST_SQLITE = (3, 35)  # for RETURNING
_SQLITE_LOCK = [sa.text("BEGIN IMMEDIATE")]
# secure_delete overwrites an erased key where SQLite would only unlink it. On macOS only fullfsync reaches the disk.
_SQLITE_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "foreign_keys=ON", "secure_delete=ON")


class Transaction(Session):
    """A session that remembers the rows that were added to it, for the journal."""

    def __init__(self, engine: sa.Engine) -> None:
        super().__init__(engine, expire_on_commit=False)
        self.added: list[object] = []


@sa.event.listens_for(Transaction, "transient_to_pending")
def _remember(session: Transaction, row: object) -> None:
    session.added.append(row)


def database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir.resolve() / DATABASE_FILE))
    return postgresql.parse_url(settings.database_url.get_secret_value())


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise Misconfigured(
            f"This Python has SQLite {sqlite3.sqlite_version}, and Foreseal needs 3.35 or later. "
            "Use a newer Python, or PostgreSQL."
        )
    engine = sa.create_engine(
        url, hide_parameters=True, pool_size=10, max_overflow=-1, connect_args={"timeout": LOCK_SECONDS}
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        for pragma in _SQLITE_PRAGMAS:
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


class Database:
    """Reads see what is committed. Under `locked`, nothing else can commit, so what they see stays true."""

    def __init__(self, url: sa.URL) -> None:
        self.file = Path(url.database) if url.get_backend_name() == "sqlite" and url.database else None
        """The path of the SQLite file, or None with PostgreSQL."""
        self._resources = ExitStack()
        self.engine = _sqlite_engine(url) if self.file else postgresql.create_engine(url)
        if self.file:
            self._claim(self.file)
        self._resources.callback(self.engine.dispose)
        # One statement needs no transaction around it, which in PostgreSQL would cost two more round trips.
        self._reader = self.engine if self.file else self.engine.execution_options(isolation_level="AUTOCOMMIT")
        # Writers queue here without a connection, so the one that holds the lock can always get another to read.
        self._turn = threading.Lock()
        self.vet: Callable[[Transaction], object] | None = None
        """Each connection must pass this before its first use. A new one may lead to another copy of the database."""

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

    def session(self) -> AbstractContextManager[Transaction]:
        """A transaction that commits when the block ends."""
        return self._session(self.engine)

    def reading(self) -> AbstractContextManager[Transaction]:
        """Each statement sees what is committed by then."""
        return self._session(self._reader)

    @contextmanager
    def _session(self, engine: sa.Engine, lock: Sequence[sa.TextClause] = ()) -> Iterator[Transaction]:
        with reported(), Transaction(engine) as session, session.begin():
            # The lock comes first. Vetting holds on to a table that the lock's holder may be waiting to rewrite.
            for statement in lock:
                session.execute(statement)
            if self.vet and "vetted" not in (about := session.connection().info):
                self.vet(session)
                about["vetted"] = True
            yield session

    @contextmanager
    def locked(self) -> Iterator[Transaction]:
        if not self._turn.acquire(timeout=LOCK_SECONDS):
            raise Unavailable(_UNAVAILABLE)
        try:
            with self._session(self.engine, _SQLITE_LOCK if self.file else postgresql.TAKE_LOCK) as session:
                yield session
        finally:
            self._turn.release()

    @property
    def now(self) -> sa.ColumnElement[int]:
        """Seconds since 1970 by the database's clock, which every process shares."""
        seconds = sa.func.strftime("%s", "now") if self.file else sa.extract("epoch", sa.func.clock_timestamp())
        return sa.cast(seconds, sa.BigInteger)

    def all(self, query: sa.Select[T], **parameters: object) -> Sequence[T]:
        with self.reading() as session:
            return session.scalars(query, parameters).all()

    def first(self, query: sa.Select[T]) -> T | None:
        with self.reading() as session:
            return session.scalars(query.limit(1)).first()

    def one(self, query: sa.Select[T]) -> T:
        with self.reading() as session:
            return session.scalars(query.limit(1)).one()

    def rows(self, query: sa.Select[*Ts], **parameters: object) -> Sequence[sa.Row[*Ts]]:
        with self.reading() as session:
            return session.execute(query, parameters).all()

    def require_writable(self) -> None:
        """Takes the lock and commits a write that leaves nothing behind."""
        probe = new_id("probe")
        with self.locked() as session:
            session.execute(sa.insert(Heartbeat).values(executor=probe, seen=0))
            session.execute(sa.delete(Heartbeat).where(Heartbeat.executor == probe))

    def copy_to(self, path: Path) -> tuple[int, set[str]]:
        """Copies the SQLite database while it stays in use. Returns the size of the copy's log, and its keys' names."""
        with self.session() as session:
            session.connection().exec_driver_sql("VACUUM INTO ?", (str(path),))
        with closing(sqlite3.connect(path)) as copy:
            (entries,) = copy.execute("SELECT count(*) FROM log_entries").fetchone()
            return entries, {blob for (blob,) in copy.execute("SELECT blob FROM blob_keys")}

    def flush_deleted(self) -> None:
        """Removes deleted keys from where they linger: SQLite's write-ahead log, or the file of PostgreSQL's table."""
        if self.file:
            remove_abandoned(self.file.parent)
            with self.session() as session:
                if session.scalar(sa.text("PRAGMA wal_checkpoint(TRUNCATE)")):  # 1 if a long read held it up
                    raise Unavailable(_STILL_READ)
            return
        with self.reading() as session:
            if not postgresql.outwait_snapshots(session.connection()):
                raise Unavailable(_STILL_READ)
        with self.locked() as session:
            session.execute(postgresql.REWRITE_KEYS)
