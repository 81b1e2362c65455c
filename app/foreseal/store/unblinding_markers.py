"""Unblinding markers: checkpoints kept in storage, so that restoring an old database cannot quietly undo a look.

Each is named for its size and its hash, since after a restore the log can reach the same size again.
It holds one line that traces whom the unblinding exposed, and then the checkpoint.
"""

import hashlib

import sqlalchemy as sa

from foreseal.schema.errors import Misconfigured
from foreseal.store.database import Database
from foreseal.store.log import Log
from foreseal.store.objects import Objects
from foreseal.store.tables import EvaluationRow, LogEntry, Restore

FOLDER = "unblindings"


def _prefix(index: int) -> str:
    return f"{FOLDER}/{index + 1:012d}"


def _name(index: int, checkpoint: str) -> str:
    return f"{_prefix(index)}-{hashlib.sha256(checkpoint.encode()).hexdigest()[:32]}"


def _content(unblinding: LogEntry, trace: bytes) -> bytes:
    return trace + b"\n" + unblinding.checkpoint.encode()


class UnblindingMarkers:
    def __init__(self, database: Database, objects: Objects, log: Log) -> None:
        self._database = database
        self._objects = objects
        self._log = log
        self._cleared = 0

    def write(self, unblinding: LogEntry, trace: bytes) -> None:
        """Outcomes may be opened once this returns."""
        self._objects.create(_name(unblinding.position, unblinding.checkpoint), _content(unblinding, trace))
        self.require_none_lost()

    def matches(self, unblinding: LogEntry, trace: bytes) -> bool:
        return self._read(_name(unblinding.position, unblinding.checkpoint)) == _content(unblinding, trace)

    def trace(self, name: str) -> bytes:
        return self._read(name).partition(b"\n")[0]

    def _read(self, name: str) -> bytes:
        return b"".join(self._objects.read(name))

    def lost(self, start: int = 0) -> list[str]:
        """The markers, from entry `start` on, that the database has neither an unblinding nor a logged restore for."""
        markers = set(self._objects.names(FOLDER, after=_prefix(start)))  # first: an unblinding precedes its marker
        known = sa.select(LogEntry.position, LogEntry.checkpoint).join(EvaluationRow).where(LogEntry.position >= start)
        markers -= {_name(*row) for row in self._database.rows(known)}
        return sorted(markers and markers.difference(*self._database.all(sa.select(Restore.lost_checkpoints))))

    def require_none_lost(self) -> None:
        """Looks only past what it has already cleared: the log itself refuses to go back behind that."""
        size = self._log.size()
        if lost := self.lost(self._cleared):
            raise Misconfigured(
                f"Storage records unblindings that the database lacks ({len(lost)}), so the database is an older copy. "
                "Put back a newer one if there is any. Otherwise run 'foreseal log-restore', which later reports show."
            )
        self._cleared = size
