"""Finding blobs, and keys of blobs, that are missing, were altered, or have outlived their erasure."""

import hashlib
from collections import deque
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped

from foreseal.schema.errors import Damaged, Erased
from foreseal.store.blobs import Blobs
from foreseal.store.database import Database
from foreseal.store.mutable_tables import BlobKey
from foreseal.store.tables import Attachment, CorrectionRow, Erasure, EvaluationRow, FileRow, ModelRow


def _named(scope: Mapped[Any] | sa.ColumnElement[Any], *blobs: Mapped[Any]) -> list[sa.Select[str, str]]:
    return [sa.select(blob, scope).where(blob.is_not(None)) for blob in blobs]


_BLOBS = [
    *_named(FileRow.id, FileRow.id),
    *_named(ModelRow.development_file, ModelRow.development_blob),
    *_named(
        sa.func.coalesce(Attachment.batch, Attachment.file),
        Attachment.table_blob,
        Attachment.index_blob,
        Attachment.sealed_blob,
    ),
    *_named(CorrectionRow.dataset, CorrectionRow.sealed_blob),
    *_named(EvaluationRow.dataset, EvaluationRow.input_blob, EvaluationRow.rows_blob),
    sa.select(EvaluationRow.patients_blob, EvaluationRow.id).where(EvaluationRow.corrects.is_(None)),
]
"""Each blob that a fact names, with the subject whose erasure destroys it."""


def blob_alterations(database: Database, blobs: Blobs) -> Iterator[str]:
    """Names each blob that is missing, fails to decrypt, or lacks the digest that was logged for its file."""
    digests = dict(database.rows(sa.select(FileRow.id, FileRow.sha256)))
    for query in _BLOBS:
        for blob, scope in database.rows(query):
            sha256 = hashlib.sha256()
            try:
                for chunk in blobs.chunks(blob):
                    sha256.update(chunk)
            except Erased:
                if database.first(sa.select(Erasure.entry).where(Erasure.subject == scope)) is None:
                    yield f"The key of {blob} is gone, though {scope} was never erased."
            except Damaged:
                yield f"The blob {blob}, of {scope}, is missing or was altered."
            else:
                if digests.get(blob) not in (None, sha256.hexdigest()):
                    yield f"The content of {blob} does not have its recorded digest."


def is_sound(blobs: Blobs, blob: str) -> bool:
    """Whether the blob decrypts to its end. It does not if it is damaged, or if its key is gone."""
    try:
        deque(blobs.chunks(blob), maxlen=0)
    except (Damaged, Erased):
        return False
    return True


def key_alterations(database: Database) -> Iterator[str]:
    for query in _BLOBS:
        named = query.subquery()
        blob, scope = named.c
        escaping = (BlobKey.scope != scope) | scope.in_(sa.select(Erasure.subject))
        for id in database.all(sa.select(BlobKey.blob).join(named, blob == BlobKey.blob).where(escaping)):
            yield f"The key of {id} has outlived its erasure, or was altered so that it would."
