"""The console's sessions. They are in the database, and timed by its clock, so every API process sees the same."""

import sqlalchemy as sa

from foreseal.settings import Settings
from foreseal.store.database import Database
from foreseal.store.mutable_tables import SessionRow

_NOTED_EVERY = 1 / 60
"""Of the idle limit. Noting every visit would make each page a write."""


class Sessions:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._idle = settings.session_idle_seconds
        self._live = (SessionRow.begun > database.now - settings.session_seconds) & (
            SessionRow.seen > database.now - self._idle
        )

    def begin(self, secret_hash: str, principal: str, token_hash: str | None) -> None:
        """Also forgets those that have ended."""
        now = self._database.now
        values = {"secret_hash": secret_hash, "principal": principal, "token_hash": token_hash}
        with self._database.locked() as session:
            session.execute(sa.delete(SessionRow).where(~self._live))
            session.execute(sa.insert(SessionRow).values(**values, begun=now, seen=now))

    def resume(self, secret_hash: str) -> SessionRow | None:
        """The session, if it is live. It is then no longer idle."""
        now, this = self._database.now, SessionRow.secret_hash == secret_hash
        for row, idle in self._database.rows(sa.select(SessionRow, now - SessionRow.seen).where(this, self._live)):
            if idle > _NOTED_EVERY * self._idle:
                with self._database.session() as session:
                    session.execute(sa.update(SessionRow).where(this).values(seen=now))
            return row
        return None

    def end(self, secret_hash: str) -> None:
        with self._database.session() as session:
            session.execute(sa.delete(SessionRow).where(SessionRow.secret_hash == secret_hash))
