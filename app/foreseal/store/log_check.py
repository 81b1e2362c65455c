"""Finding what was altered in the database, by the chain that binds it: checkpoint, tree, leaf, row.

Each link is checked against its stored neighbour, so one alteration is named once, at its own place. Rows are read
as the database holds them, since an altered one may no longer parse.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from foreseal.attest import merkle
from foreseal.attest.checkpoint import Checkpoint, open_checkpoint
from foreseal.attest.entries import read_entry
from foreseal.attest.keys import load_public_key
from foreseal.schema.errors import Invalid, NeedsNewer, NotAuthentic
from foreseal.store.database import Database
from foreseal.store.log import row_digest
from foreseal.store.tables import Fact, KeyEpoch, LogEntry, LogNode

Nodes = dict[merkle.Address, bytes]

_PAGE = 2_000


def log_alterations(database: Database, origin: str) -> Iterator[str]:
    size = database.one(sa.select(sa.func.max(LogEntry.position))) + 1
    nodes = {(level, at): node for level, at, node in database.rows(sa.select(*LogNode.__table__.columns))}
    yield from _tree(nodes, size)
    logged: dict[int, tuple[str, object]] = {}
    yield from _entries(database, nodes, size, logged)
    yield from _checkpoints(database, nodes, size, origin)
    yield from _rows(database, size, logged)


def _paged(database: Database, table: sa.FromClause, key: str) -> Iterator[sa.RowMapping]:
    raw = sa.table(table.description, *(sa.column(column.name) for column in table.columns))
    query = sa.select(raw).order_by(raw.c[key]).limit(_PAGE)
    rows: Sequence[sa.Row[*tuple[Any, ...]]] = database.rows(query)
    while rows:
        yield from (row._mapping for row in rows)
        rows = database.rows(query.where(raw.c[key] > rows[-1]._mapping[key]))


def _tree(nodes: Nodes, size: int) -> Iterator[str]:
    for level in range(1, size.bit_length()):
        for at in range(size >> level):
            left, right = (nodes.get((level - 1, 2 * at + side), b"") for side in (0, 1))
            if nodes.get((level, at)) != merkle.node_hash(left, right):
                first, last = at << level, (at + 1 << level) - 1
                yield f"The tree's node over entries {first} to {last} does not match its two halves."


def _entries(database: Database, nodes: Nodes, size: int, logged: dict[int, tuple[str, object]]) -> Iterator[str]:
    """Fills `logged` with a name for each sound entry, and the digest that it holds of its row."""
    missing = set(range(size))
    for row in _paged(database, LogEntry.__table__, "position"):
        index, leaf = row["position"], row["leaf"]
        if index >= size:
            break
        missing.discard(index)
        try:
            if not isinstance(leaf, bytes) or merkle.leaf_hash(leaf) != nodes.get((0, index)):
                raise NotAuthentic
            entry = read_entry(index, leaf)
        except (NotAuthentic, NeedsNewer):
            yield f"Entry {index} was altered: it does not have the hash that the tree holds."
            continue
        logged[index] = f"entry {index} ({entry.type} of {entry.subject})", entry.details.get("row")
        if row["subject"] != entry.subject:
            yield f"The subject stored beside {logged[index][0]} was altered."
    yield from (f"Entry {index} was deleted." for index in sorted(missing))


def _checkpoints(database: Database, nodes: Nodes, size: int, origin: str) -> Iterator[str]:
    pems = dict(database.rows(sa.select(KeyEpoch.entry, KeyEpoch.signing_pem)))
    pem, unsigned = "", []
    for row in _paged(database, LogEntry.__table__, "position"):
        index = row["position"]
        if index >= size:
            break
        pem = pems.get(index, pem)
        root = merkle.tree_root(index + 1, lambda addresses: [nodes.get(address, b"") for address in addresses])
        if not _signs(row["checkpoint"], pem, Checkpoint(origin, index + 1, root)):
            unsigned.append(index)
    if unsigned:
        later = f", nor at {len(unsigned) - 1:,} later entries" if len(unsigned) > 1 else ""
        yield f"The tree is not what the checkpoint signs at entry {unsigned[0]}{later}."


def _signs(note: object, pem: str, expected: Checkpoint) -> bool:
    try:
        return open_checkpoint(str(note), [load_public_key(str(pem).encode())]) == expected
    except (NotAuthentic, Invalid):
        return False


def _rows(database: Database, size: int, logged: dict[int, tuple[str, object]]) -> Iterator[str]:
    seen = set()
    for fact in Fact.__subclasses__():
        table = fact.__tablename__
        for row in _paged(database, fact.__table__, "entry"):
            index = row["entry"]
            seen.add(index)
            if index in logged and _digest(table, row) != logged[index][1]:
                yield f"The row in {table} for {logged[index][0]} was altered."
            elif not 0 <= index < size and not database.all(sa.select(LogEntry).filter_by(position=index)):
                yield f"The row in {table} for entry {index} is not in the log."
    yield from (f"The row for {name} was deleted." for index, (name, _) in logged.items() if index not in seen)


def _digest(table: str, row: sa.RowMapping) -> str | None:
    try:
        return row_digest(table, dict(row))
    except ValueError:  # SQLite lets any column hold a value of any type
        return None
