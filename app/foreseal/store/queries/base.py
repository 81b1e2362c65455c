"""What all queries share: the caller on whose behalf they run, paging, and grouping of rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import sqlalchemy as sa

from foreseal.schema.access import Caller
from foreseal.schema.errors import NotFound
from foreseal.schema.pages import Page
from foreseal.store.database import Database
from foreseal.store.tables import Fact

Row = TypeVar("Row", bound=Fact)
T = TypeVar("T")
View = TypeVar("View")


@dataclass(frozen=True)
class Cursor:
    """Lists are in log order, and `start` is a place in the log."""

    start: int = 0
    limit: int = 100


@dataclass(frozen=True)
class Slice(Generic[T]):
    """One page of what is stored, before it is turned into what the API shows."""

    items: Sequence[T]
    next: int | None

    def page(self, views: Iterable[View]) -> Page[View]:
        return Page(items=list(views), next=self.next)


@dataclass(frozen=True)
class Queries:
    database: Database
    caller: Caller

    def _slice(self, query: sa.Select[Row], cursor: Cursor) -> Slice[Row]:
        entry = query.selected_columns["entry"]
        rows = self.database.all(query.where(entry >= cursor.start).order_by(entry).limit(cursor.limit + 1))
        return Slice(rows[: cursor.limit], rows[-1].entry if len(rows) > cursor.limit else None)


def found(items: Sequence[T], kind: str, id: str) -> T:
    """The one item that an id should name."""
    if not items:
        raise NotFound(f"There is no {kind} '{id}'.")
    return items[0]


def grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> defaultdict[str, list[Row]]:
    """The rows under each key, in log order."""
    groups: defaultdict[str, list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.entry):
        groups[key(row)].append(row)
    return groups


def given(**filters: str | None) -> dict[str, str]:
    return {name: value for name, value in filters.items() if value is not None}
