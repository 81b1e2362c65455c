"""Models. One identity, which is an artifact or a set of coefficients, may be registered under many names."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from foreseal.store.database import Database
from foreseal.store.histories import ModelHistory
from foreseal.store.queries.base import Cursor, Queries, Slice, found, given
from foreseal.store.tables import Erasure, FileRow, ModelRow, ModelWithdrawal

_WITHDRAWN = sa.exists().where(ModelWithdrawal.model == ModelRow.id)
_ERASED = sa.exists().where(Erasure.subject == ModelRow.id)


def model_histories(database: Database, *conditions: sa.ColumnElement[bool]) -> list[ModelHistory]:
    query = sa.select(ModelRow, _WITHDRAWN, _ERASED, FileRow.sha256)
    query = query.outerjoin(FileRow, FileRow.id == ModelRow.development_file)
    return [ModelHistory(*row) for row in database.rows(query.where(*conditions).order_by(ModelRow.entry))]


class ModelQueries(Queries):
    def get(self, id: str) -> ModelHistory:
        return found(model_histories(self.database, ModelRow.id == id), "model", id)

    def named(self, name: str, version: str) -> ModelHistory | None:
        """The model that holds this name and version. One that was withdrawn holds none."""
        holders = model_histories(self.database, ModelRow.name == name, ModelRow.version == version, ~_WITHDRAWN)
        return holders[0] if holders else None

    def listed(self, cursor: Cursor, name: str | None, identity: str | None) -> Slice[ModelHistory]:
        rows = self._slice(sa.select(ModelRow).filter_by(**given(name=name, identity=identity)), cursor)
        return Slice(model_histories(self.database, ModelRow.id.in_([row.id for row in rows.items])), rows.next)

    def developed_on(self, files: Collection[str]) -> Sequence[str]:
        """The models whose development list is one of these files."""
        return self.database.all(sa.select(ModelRow.id).where(ModelRow.development_file.in_(files)))
