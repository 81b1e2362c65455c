"""The journal: a copy in storage of every transaction of the log, from which a restore brings back what it would lose.

A *record* holds every row that one transaction added, whatever its table. It commits in the database with those rows,
and is then copied to storage, outside the log's lock and before the caller is answered. Records are copied in order,
by whichever process gets there first, so a crash leaves no gap.

Each record is encrypted under a *seed* that its own transaction replaces with a one-way function of it. An older copy
of the database can therefore read every later record, while the current database can read none. That is why a record
may hold the key of a blob: once an erasure has destroyed that key, the journal cannot give it back.

    name      journal/POSITION-HEX, of the first entry's position and HMAC(seed, "name")
    content   `foreseal-journal/1`, a line feed, and a Cobblestone-256 stream of JSON: [[table, values], ...]
    key       HMAC(seed, "key" + the wrapping key in force before the transaction)
    next seed HMAC(seed, "next" + content)
"""

import hmac
import json
import re
import secrets
import threading
from collections.abc import Sequence

import sqlalchemy as sa
from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from sqlalchemy.orm import Session

from foreseal.schema.errors import Damaged, Misconfigured, Unavailable
from foreseal.store.database import Database, Transaction
from foreseal.store.keys import Keys
from foreseal.store.mutable_tables import JournalRecord, JournalSeed
from foreseal.store.objects import STORAGE_UNAVAILABLE, Objects
from foreseal.store.tables import LOG_SIZE, Base, LogEntry, Restore, stored_values

FOLDER = "journal"

OLDER_COPY = (
    "Storage records writes that the database lacks, so the database is an older copy. "
    "Run 'foreseal log-restore', which brings them back."
)

_HEADER = b"foreseal-journal/1\n"
_NAME = re.compile(rf"{FOLDER}/\d{{12}}-[0-9a-f]{{32}}")
_COPY_SECONDS = 30

_SEED = sa.select(JournalSeed.seed)
_SET_SEED = sa.update(JournalSeed).values(seed=sa.bindparam("next"))
_LAST_NAME = sa.select(JournalRecord.name).order_by(JournalRecord.position.desc()).limit(1)
_TIP = sa.select(LOG_SIZE.scalar_subquery(), _SEED.scalar_subquery(), _LAST_NAME.scalar_subquery())
_HAS_CONTENT = JournalRecord.content.is_not(None)
_HELD = sa.select(JournalRecord.name, JournalRecord.content).where(_HAS_CONTENT).order_by(JournalRecord.position)
_RELEASE = (
    sa.update(JournalRecord)
    .where(_HAS_CONTENT, JournalRecord.name.in_(sa.bindparam("names", expanding=True)))
    .values(content=None)
)
_IN_BULK = {"synchronize_session": False}

Rows = list[tuple[str, dict[str, str | int | bytes | None]]]
"""The table and the stored values of each row, in the order in which they were added."""


class Journal:
    def __init__(self, database: Database, objects: Objects) -> None:
        self._database = database
        self._objects = objects
        self._copying = threading.Lock()
        self._copied: dict[str, bytes] = {}
        """The latest records that this process knows to be in storage."""

    def begin(self) -> None:
        """Gives the database its first seed, unless it has one."""
        if self._database.first(_SEED) is None:
            with self._database.locked() as session:
                if session.scalar(_SEED) is None:
                    session.add(JournalSeed(id=1, seed=secrets.token_bytes(32)))

    def add(self, session: Transaction, keys: Keys) -> tuple[str, bytes]:
        """Ends a transaction of the log with its record, and returns that. `keys` were in force as it began."""
        position = min(row.position for row in session.added if isinstance(row, LogEntry))
        dialect, seed = session.connection().dialect, session.scalars(_SEED).one()
        rows = [(row.__tablename__, stored_values(row, dialect)) for row in session.added if isinstance(row, Base)]
        name, content = _name(position, seed), _encrypt(rows, _key(seed, keys))
        session.execute(_RELEASE, {"names": [*self._copied]}, execution_options=_IN_BULK)
        session.add(JournalRecord(position=position, name=name, content=content))
        _set_seed(session, _derive(seed, b"next" + content))
        return name, content

    def require_stored(self, name: str, content: bytes) -> None:
        """For a record that has just committed. A restore may take it from the database before it is copied."""
        self.copy_through(name)
        if self._copied.get(name) == content:
            return
        if not self._objects.exists(name) or self._objects.read_whole(name) != content:
            raise Unavailable("The database was restored before this write reached storage. Send the request again.")

    def copy_through(self, name: str) -> None:
        """Returns once storage holds that record and all before it."""
        if name in self._copied:
            return
        if not self._copying.acquire(timeout=_COPY_SECONDS):
            raise Unavailable(STORAGE_UNAVAILABLE)
        try:
            if name not in self._copied:
                held = self._held()
                for each, content in held.items():
                    if each not in self._copied and not self._objects.create(each, content):
                        raise Misconfigured(OLDER_COPY)
                self._copied = held
        finally:
            self._copying.release()

    def require_in_step(self) -> None:
        """Makes sure that storage has all that the database has committed, and that the database lacks nothing."""
        with self._database.reading() as session:
            last = self._last_unless_behind(session)
        if last:
            self.copy_through(last)

    def refuse_older_copies(self) -> None:
        """From now on, a database that is put back under this process is noticed before anything is read from it."""
        self._database.vet = self._last_unless_behind

    def reaches_database(self) -> bool:
        """Whether storage holds the database's last record, as it would not on a new disk."""
        last = self._database.first(_LAST_NAME)
        return last is not None and self._objects.exists(last)

    def strays(self, start: int = 0) -> list[str]:
        """The records, from entry `start` on, that the database neither has nor has logged as lost."""
        stored = set(filter(_NAME.fullmatch, self._objects.names(FOLDER, after=f"{FOLDER}/{start:012d}")))
        stored.difference_update(
            self._database.all(sa.select(JournalRecord.name).where(JournalRecord.position >= start))
        )
        lost = self._database.all(sa.select(Restore.lost_records)) if stored else []
        return sorted(stored.difference(*filter(None, lost)))

    def take_next(self, session: Session, keys: Keys) -> Rows | None:
        """The rows of the record that follows the database's last, if it can be read. The caller must add them."""
        position, seed = session.scalars(LOG_SIZE).one(), session.scalars(_SEED).one()
        name = _name(position, seed)
        try:
            content = self._objects.read_whole(name)
            rows = _decrypt(content, _key(seed, keys))
        except (Damaged, InvalidTag):
            return None
        session.execute(sa.insert(JournalRecord).values(position=position, name=name))
        _set_seed(session, _derive(seed, b"next" + content))
        return rows

    def bypass_conflicts(self, session: Session) -> bool:
        """Lets the journal go on if storage holds other bytes under a name that it needs. Returns whether so."""
        taken = [
            name
            for name, content in self._held().items()
            if self._objects.exists(name) and self._objects.read_whole(name) != content
        ]
        session.execute(_RELEASE, {"names": taken}, execution_options=_IN_BULK)
        if blocked := self._objects.exists(self._tip(session)[0]):
            _set_seed(session, secrets.token_bytes(32))
        return blocked or bool(taken)

    def _held(self) -> dict[str, bytes]:
        return {name: content for name, content in self._database.rows(_HELD) if content}

    def _last_unless_behind(self, session: Session) -> str | None:
        """The name of the database's last record. It raises if storage holds the one after that."""
        following, last = self._tip(session)
        # Another writer may have added that record just now, and the database has then moved on too.
        if self._objects.exists(following) and self._tip(session)[0] == following:
            raise Misconfigured(OLDER_COPY)
        return last

    def _tip(self, session: Session) -> tuple[str, str | None]:
        """The names of the next record and of the last. One statement reads all that they depend on."""
        size, seed, last = session.execute(_TIP).one()
        if seed is None:  # a copy from before there was a journal was put back under this process
            raise Misconfigured(OLDER_COPY)
        return _name(size, seed), last


def _derive(seed: bytes, purpose: bytes) -> bytes:
    return hmac.digest(seed, purpose, "sha256")


def _name(position: int, seed: bytes) -> str:
    return f"{FOLDER}/{position:012d}-{_derive(seed, b'name')[:16].hex()}"


def _key(seed: bytes, keys: Keys) -> bytes:
    return _derive(seed, b"key" + keys.wrapping)


def _set_seed(session: Session, seed: bytes) -> None:
    session.execute(_SET_SEED, {"next": seed}, execution_options=_IN_BULK)


def _encrypt(rows: Sequence[object], key: bytes) -> bytes:
    text = json.dumps(rows, default=lambda binary: {"hex": binary.hex()})
    encryptor = Cobblestone256Encryptor(key, _HEADER)
    return _HEADER + encryptor.update(text.encode()) + encryptor.finalize()


def _decrypt(content: bytes, key: bytes) -> Rows:
    if not content.startswith(_HEADER):
        raise Damaged("That is no record of the journal.")
    decryptor = Cobblestone256Decryptor(key, _HEADER)
    text = decryptor.update(content.removeprefix(_HEADER)) + decryptor.finalize()
    rows: Rows = json.loads(text, object_hook=lambda each: bytes.fromhex(each["hex"]) if [*each] == ["hex"] else each)
    return rows
