"""Models. One identity, which is an artifact or a set of coefficients, may be registered under many names."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa
from sqlalchemy.orm import Mapped

from foreseal.schema.listing import ModelFilter
from foreseal.store.database import Database
from foreseal.store.histories import ModelHistory
from foreseal.store.queries.base import Queries, Slice, given
from foreseal.store.tables import Erasure, FileRow, ModelRow, ModelWithdrawal

_WITHDRAWN = sa.exists().where(ModelWithdrawal.model == ModelRow.id)
_ERASED = sa.exists().where(Erasure.subject == ModelRow.id)
_HISTORIES = (
    sa.select(ModelRow, _WITHDRAWN, _ERASED, FileRow.sha256)
    .outerjoin(FileRow, FileRow.id == ModelRow.development_file)
    .order_by(ModelRow.entry)
)


def model_histories(database: Database, *conditions: sa.ColumnElement[bool]) -> list[ModelHistory]:
    return [ModelHistory(*row) for row in database.rows(_HISTORIES.where(*conditions))]


def of_identity(model: Mapped[str], sha256: str | None) -> sa.ColumnElement[bool]:
    """The condition that a column names a model with that identity, if one is given."""
    return model.in_(sa.select(ModelRow.id).filter_by(identity=sha256)) if sha256 else sa.true()


class ModelQueries(Queries):
    def get(self, id: str) -> ModelHistory:
        return self._seen(model_histories(self.database, ModelRow.id == id), "model", id)

    def named(self, name: str, version: str, project: str | None) -> ModelHistory | None:
        """The model that holds this name and version in the project. One that was withdrawn holds none."""
        holders = model_histories(self.database, ModelRow.name == name, ModelRow.version == version, ~_WITHDRAWN)
        return next((each for each in holders if each.project == project and self.caller.sees(project)), None)

    def listed(self, asked: ModelFilter) -> Slice[ModelHistory]:
        query = sa.select(ModelRow).filter_by(**given(name=asked.name, identity=asked.sha256, principal=asked.owner))
        rows = self._slice(query.where(self._in_sight(ModelRow.project, asked)), asked)
        ids = [row.id for row in rows.items]
        by_id = {each.row.id: each for each in model_histories(self.database, ModelRow.id.in_(ids))}
        return rows.of(by_id[id] for id in ids)

    def developed_on(self, files: Collection[str]) -> Sequence[str]:
        """The models whose development list is one of these files."""
        return self.database.all(sa.select(ModelRow.id).where(ModelRow.development_file.in_(files)))
