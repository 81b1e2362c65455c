"""Checkpoints kept outside the database, so that restoring an old one cannot quietly undo an unblinding.

Each is named for its size and its hash, since after a restore the log can reach the same size again.
"""

import hashlib

import sqlalchemy as sa

from foreseal.store.database import Database
from foreseal.store.objects import Objects
from foreseal.store.tables import EvaluationRow, LogEntry, Restore

FOLDER = "unblindings"


def _name(index: int, checkpoint: str) -> str:
    return f"{FOLDER}/{index + 1:012d}-{hashlib.sha256(checkpoint.encode()).hexdigest()[:32]}"


def raise_fence(objects: Objects, unblinding: LogEntry) -> None:
    objects.create(_name(unblinding.position, unblinding.checkpoint), unblinding.checkpoint.encode())


def lost_unblindings(objects: Objects, database: Database) -> list[str]:
    """The fences that this database has neither an unblinding nor a logged restore for."""
    fences = objects.names(FOLDER)  # listed first: an unblinding commits before its fence is written
    known = sa.select(LogEntry.position, LogEntry.checkpoint).join(EvaluationRow)
    explained = {_name(*row) for row in database.rows(known)}.union(*database.all(sa.select(Restore.lost_checkpoints)))
    return sorted(set(fences) - explained)
