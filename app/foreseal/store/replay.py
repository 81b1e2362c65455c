"""Bringing an older copy of the database forward, by the journal.

The rows come back exactly as they were, so every checkpoint, receipt and bundle that was handed out stays valid.
"""

import sqlalchemy as sa

from foreseal.store.blobs import Blobs
from foreseal.store.database import Database
from foreseal.store.journal import Journal
from foreseal.store.keys import EPOCH, Keyring
from foreseal.store.mutable_tables import BlobKey
from foreseal.store.tables import LOG_SIZE, Erasure


def replay(database: Database, journal: Journal, keyring: Keyring, blobs: Blobs) -> int:
    """Adds every record that the database lacks, in one transaction, and returns how many log entries came back."""
    with database.locked() as session:
        start, keys = session.scalars(LOG_SIZE).one(), keyring.current()
        while rows := journal.take_next(session, keys):
            for table, values in rows:
                session.execute(sa.insert(sa.table(table, *map(sa.column, values))), values)
            # A record holds what was added. The two changes to stored keys follow from the facts that it adds.
            before, keys = keys, keyring.named(*session.execute(EPOCH).one())
            if keys.wrapping != before.wrapping:
                blobs.wrap_anew(session, before, keys)
        erased = sa.select(BlobKey.scope).join(Erasure, Erasure.subject == BlobKey.scope).distinct()
        blobs.destroy_keys(session, session.scalars(erased).all())
        return session.scalars(LOG_SIZE).one() - start
