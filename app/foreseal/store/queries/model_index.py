"""Which identities are one family: one model, however its coefficients are written, and all its recalibrations."""

import threading
from collections import defaultdict
from collections.abc import Collection
from functools import cache

import sqlalchemy as sa

from foreseal.schema.model_keys import family_key
from foreseal.store.database import Database
from foreseal.store.tables import ModelRow


class _ModelIndex:
    """Each process reads a model once. Entries commit in the order of the log, so none is passed over."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._identities: dict[str, set[str]] = defaultdict(set)
        self._seen = -1

    def having(self, keys: Collection[str]) -> sa.ColumnElement[bool]:
        """The condition that a model is of one of these families, or has one of these identities."""
        query = sa.select(ModelRow.entry, ModelRow.identity, ModelRow.frozen).where(ModelRow.entry > self._seen)
        arrived = [(entry, identity, family_key(frozen)) for entry, identity, frozen in self._database.rows(query)]
        with self._lock:
            for _, identity, key in arrived:
                self._identities[key].add(identity)
                self._identities[identity].add(identity)
            self._seen = max([self._seen, *(entry for entry, _, _ in arrived)])
            return ModelRow.identity.in_([identity for key in keys for identity in self._identities.get(key, ())])


model_index = cache(_ModelIndex)
