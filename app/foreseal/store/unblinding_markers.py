"""Unblinding markers: checkpoints kept in storage, so that a look is remembered even where the journal is not.

Any copy of the database can read a marker, whereas one damaged record cuts off the rest of the journal.
Each is named for its size and its hash, since after a restore the log can reach the same size again.
It holds one line that traces whom the unblinding exposed, and then the checkpoint.
"""

import hashlib
import re

import sqlalchemy as sa

from foreseal.schema.errors import Misconfigured
from foreseal.store.database import Database
from foreseal.store.journal import OLDER_COPY, Journal
from foreseal.store.log import Log
from foreseal.store.objects import Objects
from foreseal.store.tables import EvaluationRow, LogEntry, Restore

FOLDER = "unblindings"
_NAME = re.compile(rf"{FOLDER}/\d{{12}}-[0-9a-f]{{32}}")


def _prefix(index: int) -> str:
    return f"{FOLDER}/{index + 1:012d}"


def _name(index: int, checkpoint: str) -> str:
    return f"{_prefix(index)}-{hashlib.sha256(checkpoint.encode()).hexdigest()[:32]}"


def _content(unblinding: LogEntry, trace: bytes) -> bytes:
    return trace + b"\n" + unblinding.checkpoint.encode()


class UnblindingMarkers:
    def __init__(self, database: Database, objects: Objects, log: Log, journal: Journal) -> None:
        self._journal = journal
        self._database = database
        self._objects = objects
        self._log = log
        self._cleared = 0

    def write(self, unblinding: LogEntry, trace: bytes) -> None:
        """Stores the unblinding's marker. Outcomes may be opened once this returns."""
        self._journal.require_in_step()
        self._objects.create(_name(unblinding.position, unblinding.checkpoint), _content(unblinding, trace))
        self.require_none_lost()

    def matches(self, unblinding: LogEntry, trace: bytes) -> bool:
        return self._objects.read_whole(_name(unblinding.position, unblinding.checkpoint)) == _content(
            unblinding, trace
        )

    def trace(self, name: str) -> bytes:
        return self._objects.read_whole(name).partition(b"\n")[0]

    def names(self, start: int = 0) -> list[str]:
        """The names of the markers from entry `start` on. Any other file in their folder is ignored."""
        return sorted(filter(_NAME.fullmatch, self._objects.names(FOLDER, after=_prefix(start))))

    def lost(self, start: int = 0) -> list[str]:
        """The markers, from entry `start` on, that the database has neither an unblinding nor a logged restore for."""
        markers = set(self.names(start))  # first: an unblinding precedes its marker
        known = sa.select(LogEntry.position, LogEntry.checkpoint).join(EvaluationRow).where(LogEntry.position >= start)
        markers -= {_name(*row) for row in self._database.rows(known)}
        return sorted(markers and markers.difference(*self._database.all(sa.select(Restore.lost_checkpoints))))

    def require_none_lost(self) -> None:
        """Raises if storage holds a marker that the database lacks.

        Entries that were checked before are skipped, since `Log.head` refuses a database that has lost those.
        """
        size = self._log.size()
        if self.lost(self._cleared):
            raise Misconfigured(OLDER_COPY)
        self._cleared = size
