"""Which workers are alive. All times are the database's, so no two machines' clocks need agree."""

import sqlalchemy as sa

from foreseal.store.database import Database
from foreseal.store.mutable_tables import Heartbeat

BEAT_SECONDS = 2
DEAD_SECONDS = 10


def beat(database: Database, executor: str) -> None:
    """Records that the worker is alive, and deletes the rows of dead workers."""
    with database.session() as session:
        gone = (Heartbeat.executor == executor) | (Heartbeat.seen < database.now - DEAD_SECONDS)
        # Skipping what another worker is deleting keeps the two from deadlock.
        free = sa.select(Heartbeat.executor).where(gone).with_for_update(skip_locked=True)
        session.execute(sa.delete(Heartbeat).where(Heartbeat.executor.in_(free)))
        session.execute(sa.insert(Heartbeat).values(executor=executor, seen=database.now))


def sign_off(database: Database, executor: str) -> None:
    with database.session() as session:
        session.execute(sa.delete(Heartbeat).where(Heartbeat.executor == executor))


def live_workers(database: Database) -> set[str]:
    return set(database.all(sa.select(Heartbeat.executor).where(Heartbeat.seen >= database.now - DEAD_SECONDS)))
