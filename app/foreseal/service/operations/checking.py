"""`foreseal check`: everything that is stored, compared with what the signed log says. Servers may keep running."""

import hashlib
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped

from foreseal.schema.errors import Damaged, Erased, NotFound
from foreseal.service.deployment import PSEUDONYM_KEY, Deployment
from foreseal.service.lookup import find, is_erased
from foreseal.service.review.lost_unblindings import trace_of
from foreseal.store.log_check import log_alterations
from foreseal.store.migrations import unguarded_tables
from foreseal.store.tables import Attachment, BlobKey, Erasure, EvaluationRow, FileRow, ModelRow, ReportRow


def _named(scope: Mapped[Any], *blobs: Mapped[Any]) -> list[sa.Select[str, str]]:
    return [sa.select(blob, scope).where(blob.is_not(None)) for blob in blobs]


_BLOBS = [
    *_named(FileRow.id, FileRow.id),
    *_named(ModelRow.development_file, ModelRow.development_blob),
    *_named(Attachment.file, Attachment.table_blob, Attachment.index_blob, Attachment.sealed_blob),
    *_named(EvaluationRow.dataset, EvaluationRow.input_blob, EvaluationRow.rows_blob),
    *_named(EvaluationRow.id, EvaluationRow.patients_blob),
]
"""Each blob that a fact names, with the subject whose erasure destroys it."""


def alterations(deployment: Deployment) -> Iterator[str]:
    yield from (
        f"The table {table} has lost its guard against change." for table in unguarded_tables(deployment.database)
    )
    yield from log_alterations(deployment.database, deployment.log.origin)
    yield from _blobs(deployment)
    yield from _keys(deployment)
    yield from _fences(deployment)


def _blobs(deployment: Deployment) -> Iterator[str]:
    """A blob is authenticated as it is decrypted. A file's digest is in the log as well."""
    database = deployment.database
    digests = dict(database.rows(sa.select(FileRow.id, FileRow.sha256)))
    for query in _BLOBS:
        for blob, scope in database.rows(query):
            sha256 = hashlib.sha256()
            try:
                for chunk in deployment.blobs.chunks(blob):
                    sha256.update(chunk)
            except Erased:
                if not is_erased(database, scope):
                    yield f"The key of {blob} is gone, though {scope} was never erased."
            except Damaged:
                yield f"The blob {blob}, of {scope}, is missing or was altered."
            else:
                if digests.get(blob) not in (None, sha256.hexdigest()):
                    yield f"The content of {blob} does not have its recorded digest."


def _keys(deployment: Deployment) -> Iterator[str]:
    for query in _BLOBS:
        named = query.subquery()
        blob, scope = named.c
        escaping = (BlobKey.scope != scope) | scope.in_(sa.select(Erasure.subject))
        for id in deployment.database.all(sa.select(BlobKey.blob).join(named, blob == BlobKey.blob).where(escaping)):
            yield f"The key of {id} has outlived its erasure, or was altered so that it would."
    try:
        deployment.blobs.key(PSEUDONYM_KEY)
    except (Erased, Damaged):
        yield "The key under which patients' ids are remembered is gone or was altered."


def _fences(deployment: Deployment) -> Iterator[str]:
    for id in deployment.database.all(sa.select(ReportRow.evaluation)):
        try:
            evaluation = find(deployment.database, EvaluationRow, id)
            stands = deployment.fences.stands(deployment.log.entry(evaluation.entry), trace_of(deployment, evaluation))
        except (Damaged, Erased, NotFound, ValueError):  # the last, if a row that it rests on cannot be read
            stands = False
        if not stands:
            yield f"The checkpoint that storage keeps for {id} is missing or was altered."
    for name in deployment.fences.lost():
        yield f"Storage holds {name}, but the database has neither that unblinding nor a logged restore."
