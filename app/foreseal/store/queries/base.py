"""What all queries share: the caller on whose behalf they run, paging, and grouping of rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import Mapped

from foreseal.schema.access import Caller
from foreseal.schema.errors import NotFound
from foreseal.schema.listing import DEFAULT_PROJECT, OwnedFilter
from foreseal.schema.listing import Cursor as Cursor
from foreseal.schema.pages import Page
from foreseal.store.database import Database
from foreseal.store.tables import Fact

Row = TypeVar("Row", bound=Fact)
T = TypeVar("T")
View = TypeVar("View")
Filter = TypeVar("Filter", bound=Cursor)

IDS: sa.BindParameter[list[str]] = sa.bindparam("ids", expanding=True)
"""For a statement that is built once, since building one takes twice as long as running it."""

_SIFTED_AT_ONCE = 500


class InProject(Protocol):
    @property
    def project(self) -> str | None: ...


Placed = TypeVar("Placed", bound=InProject)


@dataclass(frozen=True)
class Slice(Generic[T]):
    """One page of what is stored, before it is turned into what the API shows."""

    items: Sequence[T]
    places: Sequence[int]
    """The position of each item in the log."""
    next: int | None

    def page(self, views: Iterable[View]) -> Page[View]:
        return Page(items=list(views), next=self.next)

    def of(self, items: Iterable[View]) -> "Slice[View]":
        """The same page, with something else for each item."""
        return Slice(list(items), self.places, self.next)


@dataclass(frozen=True)
class Queries:
    database: Database
    caller: Caller

    def _slice(self, query: sa.Select[T], cursor: Cursor, place: str = "entry") -> Slice[T]:
        column, newest = query.selected_columns[place], cursor.order == "newest"
        if cursor.start is not None:
            query = query.where(column <= cursor.start if newest else column >= cursor.start)
        rows = self.database.all(query.order_by(column.desc() if newest else column).limit(cursor.limit + 1))
        places = [getattr(row, place) for row in rows]
        return Slice(rows[: cursor.limit], places[: cursor.limit], places[-1] if len(rows) > cursor.limit else None)

    def _in_sight(self, project: Mapped[str | None], asked: OwnedFilter) -> sa.ColumnElement[bool]:
        """The condition that a row is in one of the caller's projects, and in the one that was asked for."""
        seen = sa.true() if self.caller.is_admin else sa.or_(project.is_(None), project.in_(self.caller.projects))
        if asked.project is None:
            return seen
        return sa.and_(seen, project.is_(None) if asked.project == DEFAULT_PROJECT else project == asked.project)

    def _seen(self, items: Sequence[Placed], kind: str, id: str) -> Placed:
        """The item that the id names. A caller outside its project is told that there is none."""
        return found([item for item in items if self.caller.sees(item.project)], kind, id)


def sifted(fetch: Callable[[Filter], Slice[View]], asked: Filter, *fields: str) -> Page[View]:
    """A full page of the views that match the filter in `fields`, which are derived and so cannot be queried."""
    wanted = {name: value for name in fields if (value := getattr(asked, name)) is not None}
    kept: list[tuple[int, View]] = []
    step = asked
    while True:
        found = fetch(step)
        placed = zip(found.places, found.items, strict=True)
        kept += [pair for pair in placed if all(getattr(pair[1], name) == value for name, value in wanted.items())]
        if len(kept) >= asked.limit or found.next is None:
            next = kept[asked.limit][0] if len(kept) > asked.limit else found.next
            return Page(items=[view for _, view in kept[: asked.limit]], next=next)
        step = asked.model_copy(update={"start": found.next, "limit": _SIFTED_AT_ONCE})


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
