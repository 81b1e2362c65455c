"""Uploaded files, what names them, and what has been erased."""

from collections.abc import Collection, Sequence
from datetime import datetime

import sqlalchemy as sa

from foreseal.schema.errors import Erased, Forbidden
from foreseal.store.queries.base import IDS, Cursor, Queries, Slice, found
from foreseal.store.tables import Attachment, CorrectionRow, Erasure, FileRow, ModelRow, PlanVersion

_KEPT = sa.select(FileRow).where(~sa.exists().where(Erasure.subject == FileRow.id))
_NAMED = sa.or_(
    sa.exists().where(Attachment.file == FileRow.id),
    sa.exists().where(CorrectionRow.file == FileRow.id),
    sa.exists().where(ModelRow.development_file == FileRow.id),
    sa.exists().where(ModelRow.identity == FileRow.sha256),
    sa.exists().where(PlanVersion.predictions_file == FileRow.id),
)

_ERASED = sa.select(Erasure.subject).where(Erasure.subject.in_(IDS))


class FileQueries(Queries):
    def get(self, id: str) -> FileRow:
        """Any file's row, for the service's own use. What is shown to a caller comes from `own`."""
        return found(self.database.all(sa.select(FileRow).filter_by(id=id)), "file", id)

    def own(self, id: str) -> FileRow:
        """A file that the caller uploaded, and that is not erased."""
        file = self.get(id)
        if file.principal != self.caller.id:
            raise Forbidden(f"Only the principal who uploaded {id} may use it or look at it.")
        self.refuse_erased(id)
        return file

    def own_with_digest(self, sha256: str) -> FileRow | None:
        return self.database.first(_KEPT.where(FileRow.principal == self.caller.id, FileRow.sha256 == sha256))

    def listed(self, cursor: Cursor) -> Slice[FileRow]:
        return self._slice(_KEPT.where(FileRow.principal == self.caller.id), cursor)

    def any_uploaded(self) -> bool:
        return self.database.first(sa.select(FileRow.entry)) is not None

    def unnamed_since(self, time: datetime) -> Sequence[str]:
        """The files uploaded before that time that no document has ever named."""
        return [file.id for file in self.database.all(_KEPT.where(~_NAMED, FileRow.time < time))]

    def erased(self, subjects: Collection[str]) -> set[str]:
        """Those of these files, datasets and models whose data was erased."""
        return set(self.database.all(_ERASED, ids=list(subjects)))

    def refuse_erased(self, *subjects: str | None) -> None:
        if erased := self.erased([subject for subject in subjects if subject]):
            raise Erased(
                f"The data of {min(erased)} was erased, so it cannot be used again. To go on, register it anew. "
                "If a report on it is wrong, have the custodian retract that first."
            )
