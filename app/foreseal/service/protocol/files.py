"""Uploaded files. They are encrypted as they arrive, and no route gives them back."""

import hashlib
import secrets
from collections.abc import Iterable, Iterator

import sqlalchemy as sa

from foreseal.schema.datasets import FileView
from foreseal.schema.errors import BadData, Forbidden, TooLarge
from foreseal.schema.pages import Page
from foreseal.service.access import Caller
from foreseal.service.deployment import Deployment
from foreseal.service.lookup import Cursor, find, named_by, refuse_erased
from foreseal.store.ids import new_id
from foreseal.store.tables import Erasure, FileRow
from foreseal.tables import Source

_KEPT = sa.select(FileRow).where(~sa.exists().where(Erasure.subject == FileRow.id))


def upload(deployment: Deployment, caller: Caller, name: str, chunks: Iterable[bytes]) -> tuple[FileView, bool]:
    """The file, and whether it is new."""
    caller.require("custodian", "analyst")
    id, sha256, size = new_id("file"), hashlib.sha256(), 0

    def measured() -> Iterator[bytes]:
        nonlocal size
        for chunk in chunks:
            size += len(chunk)
            refuse_oversize(deployment, size)
            sha256.update(chunk)
            yield chunk

    with deployment.blobs.staging() as staging:
        staging.stream(id, measured(), scope=id)
        if not size:
            raise BadData(f"'{name}' is empty. Send the file's bytes as the body of the request.")
        salt = secrets.token_bytes(32)
        commitment = hashlib.sha256(salt + sha256.digest()).hexdigest()
        row = FileRow(id=id, name=name, sha256=sha256.hexdigest(), size=size, salt=salt.hex(), commitment=commitment)
        with deployment.log.writing(caller.id) as writing:
            if same := deployment.database.first(
                _KEPT.where(FileRow.principal == caller.id, FileRow.sha256 == row.sha256)
            ):
                return _view(same), False
            staging.keep(writing.session)
            writing.record(row, "file_uploaded", id, commitment)
    return _view(row), True


def refuse_oversize(deployment: Deployment, size: int) -> None:
    if size > deployment.limits.file_bytes:
        raise TooLarge(f"The file is larger than the limit of {deployment.limits.file_bytes:,} bytes.")


def get_file(deployment: Deployment, caller: Caller, id: str) -> FileView:
    return _view(_own(deployment, caller, id))


def list_files(deployment: Deployment, caller: Caller, cursor: Cursor) -> Page[FileView]:
    return cursor.page(deployment.database, _KEPT.where(FileRow.principal == caller.id), _view)


def named_file(deployment: Deployment, caller: Caller, field: str, id: str) -> FileRow:
    """The file that a document names in `field`."""
    with named_by(field):
        return _own(deployment, caller, id)


def source(deployment: Deployment, file: FileRow) -> Source:
    return Source(file.name, deployment.blobs.read(file.id))


def _own(deployment: Deployment, caller: Caller, id: str) -> FileRow:
    file = find(deployment.database, FileRow, id)
    if file.principal != caller.id:
        raise Forbidden(f"Only the principal who uploaded {id} may use it or look at it.")
    refuse_erased(deployment.database, id)
    return file


def _view(row: FileRow) -> FileView:
    return FileView(id=row.id, name=row.name, sha256=row.sha256, size=row.size)
