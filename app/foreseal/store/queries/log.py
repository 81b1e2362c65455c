"""The log's entries, and the keys that have signed it."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from foreseal.schema.listing import LogFilter
from foreseal.store.queries.base import Queries, Slice, given
from foreseal.store.tables import KeyEpoch, LogEntry, Restore


class LogQueries(Queries):
    def listed(self, asked: LogFilter) -> Slice[LogEntry]:
        return self._slice(sa.select(LogEntry).filter_by(**given(subject=asked.subject)), asked, "position")

    def at(self, positions: Collection[int]) -> dict[int, LogEntry]:
        return {
            row.position: row for row in self.database.all(sa.select(LogEntry).where(LogEntry.position.in_(positions)))
        }

    def timeline(self, subjects: Collection[str], until: int) -> Sequence[LogEntry]:
        """The entries about these subjects up to that place, and every restore, since a later one can affect them."""
        about = sa.select(LogEntry.position).where(LogEntry.subject.in_(subjects), LogEntry.position <= until)
        query = sa.select(LogEntry).where(LogEntry.position.in_(about.union(sa.select(Restore.entry))))
        return self.database.all(query.order_by(LogEntry.position))

    def deployment_id(self) -> str | None:
        """The deployment's id, or None if the database holds no deployment yet."""
        return self.database.first(sa.select(KeyEpoch.deployment).order_by(KeyEpoch.entry))

    def key_epochs(self) -> Sequence[KeyEpoch]:
        """Each pair of keys that has been in force, newest first."""
        return self.database.all(sa.select(KeyEpoch).order_by(KeyEpoch.entry.desc()))
