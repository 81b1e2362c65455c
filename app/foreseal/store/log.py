"""The append-only log, and the transaction that writes a fact together with its entry."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache, partial

import sqlalchemy as sa
from pydantic import JsonValue
from sqlalchemy.orm import Session

from foreseal.attest import merkle
from foreseal.attest.checkpoint import Checkpoint, sign_checkpoint
from foreseal.schema.access import Caller
from foreseal.schema.base import canonical
from foreseal.schema.errors import Misconfigured
from foreseal.schema.log import Entry, EntryType
from foreseal.store.database import Database
from foreseal.store.journal import Journal
from foreseal.store.keys import Keyring, Keys
from foreseal.store.tables import LOG_SIZE, Fact, LogEntry, LogNode, stored_values

_LAST = sa.select(sa.func.max(LogEntry.position)).correlate(None).scalar_subquery()
_HEAD_AND_ONE = sa.select(LogEntry).where(LogEntry.position.in_([sa.bindparam("position"), _LAST])).order_by("position")


def row_digest(table: str, stored: Mapping[str, object]) -> str:
    """The digest of a row's values as the database holds them. Nulls are left out, so a column can be added later."""
    values = {name: value for name, value in stored.items() if value is not None}
    return hashlib.sha256(canonical([table, values])).hexdigest()


@cache
def _nodes_query(count: int) -> sa.Select[int, int, bytes]:
    """The query for that many nodes. It is cached, since building it takes longer than running it."""
    wanted = (
        (LogNode.level == sa.bindparam(f"level{at}")) & (LogNode.position == sa.bindparam(f"position{at}"))
        for at in range(count)
    )
    return sa.select(LogNode.level, LogNode.position, LogNode.hash).where(sa.or_(sa.false(), *wanted))


def _read_nodes(session: Session, addresses: Sequence[tuple[int, int]]) -> list[bytes]:
    if not addresses:
        return []
    values: dict[str, int] = {}
    for at, (level, position) in enumerate(addresses):
        values |= {f"level{at}": level, f"position{at}": position}
    found = session.execute(_nodes_query(len(addresses)), values)
    hashes = {(level, position): node for level, position, node in found}
    return [hashes[address] for address in addresses]


class Writing:
    """One transaction under the log's lock, on behalf of one principal."""

    def __init__(self, session: Session, principal: str, origin: str, keys: Keys) -> None:
        self.session = session
        self._principal = principal
        self._origin = origin
        self.keys = keys
        self.last: LogEntry | None = None

    def record(
        self, fact: Fact, type: EntryType, subject: str, digest: str | None = None, /, **details: JsonValue
    ) -> None:
        """Stores `fact` and logs it. Without `digest`, the entry's digest is that of the row."""
        fact.entry = self.session.scalars(LOG_SIZE).one()
        fact.principal = self._principal
        fact.time = datetime.now(UTC)
        row = row_digest(fact.__tablename__, stored_values(fact, self.session.connection().dialect))
        entry = Entry(
            type=type,
            time=fact.time,
            principal=fact.principal,
            subject=subject,
            digest=digest or row,
            details={**details, "row": row},
        )
        self._append(fact.entry, entry)
        self.session.add(fact)
        self.session.flush()

    def _append(self, index: int, entry: Entry) -> None:
        leaf = canonical(entry)
        read = partial(_read_nodes, self.session)
        nodes = merkle.nodes_to_store(index, leaf, read).items()
        self.session.add_all(LogNode(level=level, position=position, hash=node) for (level, position), node in nodes)
        head = Checkpoint(self._origin, index + 1, merkle.tree_root(index + 1, read))
        checkpoint = sign_checkpoint(head, self.keys.signing)
        self.last = LogEntry(position=index, subject=entry.subject, leaf=leaf, checkpoint=checkpoint)
        self.session.add(self.last)
        self.session.flush()


class Log:
    """One deployment's log. If the database ever lacks an entry that this process has seen, every use is refused."""

    def __init__(self, database: Database, origin: str, keyring: Keyring, journal: Journal) -> None:
        self._database = database
        self._journal = journal
        self._keyring = keyring
        self._furthest: LogEntry | None = None
        self._advancing = threading.Lock()
        self.origin = origin

    @contextmanager
    def writing(self, caller: Caller) -> Iterator[Writing]:
        """Takes the log's lock. What is read inside the block stays true until it commits.

        The block ends once storage holds the transaction too, so no restore of the database can lose it.
        """
        self._journal.require_in_step()
        with self.writing_unchecked(caller) as writing:
            yield writing

    @contextmanager
    def writing_unchecked(self, caller: Caller) -> Iterator[Writing]:
        """For logging a restore, which is the one write that a database behind its storage may take."""
        with self._database.locked() as session:
            self.head()
            keys = self._keyring.current()
            writing = Writing(session, caller.id, self.origin, keys)
            yield writing
            record = self._journal.add(session, keys) if writing.last else None
        if writing.last and record:
            self._saw(writing.last)
            self._journal.require_stored(*record)

    def size(self) -> int:
        return self.head().position + 1

    def entry(self, index: int) -> LogEntry:
        return self._database.one(sa.select(LogEntry).where(LogEntry.position == index))

    def head(self) -> LogEntry:
        furthest = self._furthest
        found = self._database.all(_HEAD_AND_ONE, position=furthest.position if furthest else -1)
        if not found or (furthest and found[0].checkpoint != furthest.checkpoint):
            raise Misconfigured(
                "The database was put back to an older copy while this process ran. "
                "Run 'foreseal log-restore', and restart this process."
            )
        self._saw(found[-1])
        return found[-1]

    def _saw(self, entry: LogEntry) -> None:
        with self._advancing:
            if self._furthest is None or entry.position > self._furthest.position:
                self._furthest = entry

    def prove_inclusion(self, index: int, size: int) -> list[bytes]:
        return self.prove_inclusions([(index, size)])[0]

    def prove_consistency(self, old: int, new: int) -> list[bytes]:
        with self._database.session() as session:
            return merkle.prove_consistency(old, new, partial(_read_nodes, session))

    def prove_inclusions(self, claims: Sequence[tuple[int, int]]) -> list[list[bytes]]:
        """A proof for each pair of an index and a size, all from one statement."""
        wanted: defaultdict[int, set[int]] = defaultdict(set)

        def note(addresses: Sequence[merkle.Address]) -> list[bytes]:
            for level, position in addresses:
                wanted[level].add(position)
            return [b""] * len(addresses)

        for index, size in claims:
            merkle.prove_inclusion(index, size, note)
        levels = ((LogNode.level == level) & LogNode.position.in_(positions) for level, positions in wanted.items())
        query = sa.select(LogNode.level, LogNode.position, LogNode.hash).where(sa.or_(sa.false(), *levels))
        nodes = {(level, position): node for level, position, node in self._database.rows(query)}
        return [merkle.prove_inclusion(*claim, lambda addresses: [nodes[at] for at in addresses]) for claim in claims]
