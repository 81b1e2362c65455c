"""Which identities are one family: one model, however its coefficients are written, and all its recalibrations."""

import threading
from collections import defaultdict
from collections.abc import Collection
from functools import cache

import sqlalchemy as sa

from foreseal.schema.fitted_numbers import common_factor
from foreseal.schema.model_keys import coefficients_of, family_key, own_families, related_families
from foreseal.store.database import Database
from foreseal.store.tables import ModelRow

_STEPS = 100
"""No factor changes the sum of some coefficients over their largest, so only those near in that are compared."""


class _ModelIndex:
    """Each process reads a model once. Entries commit in the order of the log, so none is passed over."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._identities: dict[str, set[str]] = defaultdict(set)
        self._families: dict[str, set[str]] = defaultdict(set)
        self._shapes: dict[tuple[int, int], dict[tuple[float, ...], str]] = defaultdict(dict)
        self._seen = -1

    def having(self, families: Collection[str]) -> sa.ColumnElement[bool]:
        """The condition that a model is of one of these families, or of one that shares an identity with them."""
        return ModelRow.identity.in_({identity for each in self.identities(families).values() for identity in each})

    def identities(self, families: Collection[str]) -> dict[str, set[str]]:
        """Of the models in each family. An external model can be registered under the identity of a regression or a
        recalibration, and then joins that one's family. A family also takes in its related ones, but not theirs.
        """
        query = sa.select(ModelRow.entry, ModelRow.identity, ModelRow.frozen).where(ModelRow.entry > self._seen)
        arrived = self._database.rows(query)
        with self._lock:
            for entry, identity, frozen in arrived:
                own, related = family_key(frozen), related_families(frozen)
                related |= self._proportional(tuple(coefficients_of(frozen)), own)
                for family in own_families(frozen):
                    self._identities[family].add(identity)
                self._families[own] |= related
                self._families[identity] |= related
                for family in related:
                    self._families[family].add(own)
                self._seen = max(self._seen, entry)
            return {
                family: {
                    identity
                    for kin in {family, *self._families.get(family, ())}
                    for identity in self._identities.get(kin, ())
                }
                for family in families
            }

    def _proportional(self, coefficients: tuple[float, ...], family: str) -> set[str]:
        """The families that have these coefficients but for one factor, as after a shrinkage. It keeps them too."""
        if len(coefficients) < 2:
            return set()
        count, shape = len(coefficients), round(_STEPS * sum(map(abs, coefficients)) / max(map(abs, coefficients)))
        near = (each for step in (-1, 0, 1) for each in self._shapes[count, shape + step].items())
        found = {its for theirs, its in near if common_factor(theirs, coefficients)}
        self._shapes[count, shape][coefficients] = family
        return found


model_index = cache(_ModelIndex)
