"""Uploaded files. They are encrypted as they arrive, and no route gives them back."""

import hashlib
import secrets
from collections.abc import Iterable, Iterator

from foreseal.schema.access import Caller
from foreseal.schema.datasets import FileView
from foreseal.schema.errors import BadData, Invalid, TooLarge
from foreseal.schema.faults import named_by
from foreseal.schema.pages import Page
from foreseal.service.deployment import Deployment
from foreseal.store.ids import new_id
from foreseal.store.queries import Cursor
from foreseal.store.tables import FileRow


def upload(
    deployment: Deployment, caller: Caller, name: str, chunks: Iterable[bytes], expected: bytes | None = None
) -> tuple[FileView, bool]:
    """The file, and whether it is new. `expected` is the SHA-256 that the sender states."""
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
        if expected not in (None, sha256.digest()):
            raise Invalid("Content-Digest is not the SHA-256 of the bytes that arrived, so nothing was stored.")
        salt = secrets.token_bytes(32)
        commitment = hashlib.sha256(salt + sha256.digest()).hexdigest()
        row = FileRow(id=id, name=name, sha256=sha256.hexdigest(), size=size, salt=salt.hex(), commitment=commitment)
        with deployment.log.writing(caller) as writing:
            if same := deployment.facts(caller).files.own_with_digest(row.sha256):
                return _view(same), False
            staging.keep(writing.session)
            writing.record(row, "file_uploaded", id, commitment)
    return _view(row), True


def refuse_oversize(deployment: Deployment, size: int) -> None:
    if size > deployment.limits.file_bytes:
        raise TooLarge(f"The file is larger than the limit of {deployment.limits.file_bytes:,} bytes.")


def get_file(deployment: Deployment, caller: Caller, id: str) -> FileView:
    return _view(deployment.facts(caller).files.own(id))


def list_files(deployment: Deployment, caller: Caller, cursor: Cursor) -> Page[FileView]:
    found = deployment.facts(caller).files.listed(cursor)
    return found.page(map(_view, found.items))


def named_file(deployment: Deployment, caller: Caller, field: str, id: str) -> FileRow:
    """The file that a document names in `field`."""
    with named_by(field):
        return deployment.facts(caller).files.own(id)


def _view(row: FileRow) -> FileView:
    return FileView(id=row.id, name=row.name, sha256=row.sha256, size=row.size)
