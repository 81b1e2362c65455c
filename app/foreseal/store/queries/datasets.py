"""Datasets, with their files and grants."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from foreseal.schema.errors import NotFound
from foreseal.schema.listing import OwnedFilter
from foreseal.store.database import Database
from foreseal.store.histories import DatasetHistory
from foreseal.store.queries.base import IDS, Cursor, Queries, Slice, given, grouped
from foreseal.store.tables import (
    Attachment,
    Confirmation,
    CorrectionRow,
    DatasetRow,
    Erasure,
    EvaluationRow,
    FileRow,
    GrantRevocation,
    GrantRow,
    Restore,
)

_CONFIRMED = sa.exists().where(Confirmation.dataset == DatasetRow.id, Confirmation.entry > Restore.entry)
_WITH_STATE = sa.select(
    DatasetRow,
    sa.exists().where(EvaluationRow.dataset == DatasetRow.id),
    sa.select(Erasure.entry).where(Erasure.subject == DatasetRow.id).scalar_subquery(),
    sa.exists().where(
        Restore.losses_unknown == 1, Restore.entry > DatasetRow.entry, ~_CONFIRMED.correlate(DatasetRow, Restore)
    ),
).order_by(DatasetRow.entry)
_DATASETS = _WITH_STATE.where(DatasetRow.id.in_(IDS))
_ATTACHED = sa.select(Attachment, FileRow).join(FileRow).where(Attachment.dataset.in_(IDS))
_CORRECTED = sa.select(CorrectionRow, FileRow).join(FileRow).where(CorrectionRow.dataset.in_(IDS))
_REVOKED = sa.exists().where(GrantRevocation.grant_id == GrantRow.id)


def dataset_histories(database: Database, ids: Collection[str]) -> list[DatasetHistory]:
    """The histories of these datasets, in log order. An id that names no dataset is left out."""
    if not ids:
        return []
    with database.reading() as session:
        named = {"ids": list(ids)}
        datasets = session.execute(_DATASETS, named).all()
        attached, corrected = session.execute(_ATTACHED, named).all(), session.execute(_CORRECTED, named).all()
    files = {file.id: file for _, file in attached} | {file.id: file for _, file in corrected}
    attachments = grouped((row for row, _ in attached), lambda row: row.dataset)
    corrections = grouped((row for row, _ in corrected), lambda row: row.dataset)
    return [DatasetHistory(row, attachments[row.id], corrections[row.id], files, *state) for row, *state in datasets]


class DatasetQueries(Queries):
    def get(self, id: str) -> DatasetHistory:
        return self._seen(dataset_histories(self.database, [id]), "dataset", id)

    def listed(self, asked: OwnedFilter) -> Slice[DatasetHistory]:
        query = sa.select(DatasetRow).filter_by(**given(principal=asked.owner))
        rows = self._slice(query.where(self._in_sight(DatasetRow.project, asked)), asked)
        by_id = {each.row.id: each for each in dataset_histories(self.database, [row.id for row in rows.items])}
        return rows.of(by_id[row.id] for row in rows.items)

    def own_with_digest(self, digest: str) -> str | None:
        """The id of the caller's dataset that has this document, unless it was erased."""
        query = sa.select(DatasetRow.id).filter_by(principal=self.caller.id, digest=digest)
        return self.database.first(query.where(~sa.exists().where(Erasure.subject == DatasetRow.id)))

    def holding(self, files: Collection[str]) -> list[DatasetHistory]:
        """The datasets to which one of these files was ever supplied."""
        attached = sa.select(Attachment.dataset).where(Attachment.file.in_(files))
        corrected = sa.select(CorrectionRow.dataset).where(CorrectionRow.file.in_(files))
        ids = self.database.all(sa.select(attached.union(corrected).subquery().c.dataset))
        return dataset_histories(self.database, ids)

    def standing_grants(self, dataset: str, grantee: str) -> Sequence[GrantRow]:
        return self.database.all(sa.select(GrantRow).filter_by(dataset=dataset, grantee=grantee).where(~_REVOKED))

    def grant(self, dataset: str, id: str) -> tuple[GrantRow, bool]:
        """The grant, and whether it was revoked."""
        for row, revoked in self.database.rows(sa.select(GrantRow, _REVOKED).filter_by(dataset=dataset, id=id)):
            return row, revoked
        raise NotFound(f"Dataset '{dataset}' has no grant '{id}'.")

    def grants(self, dataset: str, cursor: Cursor) -> Slice[tuple[GrantRow, bool]]:
        rows = self._slice(sa.select(GrantRow).filter_by(dataset=dataset), cursor)
        revoked = set(self.database.all(sa.select(GrantRow.id).where(GrantRow.dataset == dataset, _REVOKED)))
        return rows.of((row, row.id in revoked) for row in rows.items)
