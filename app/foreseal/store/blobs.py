"""Encrypted blobs. Each has a key of its own, kept wrapped in the database, so destroying the key erases it.

A blob is the header `foreseal-blob/1` and a line feed, then a Cobblestone-256 stream whose context is the
header and the blob's id. The context stops one blob from standing in for another.
"""

import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain

import sqlalchemy as sa
from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from sqlalchemy.orm import Session

from foreseal.schema.errors import Erased, Unavailable
from foreseal.settings import MIB
from foreseal.store.database import Database
from foreseal.store.ids import new_id
from foreseal.store.keys import Keys
from foreseal.store.objects import Objects
from foreseal.store.tables import BlobKey

HEADER = b"foreseal-blob/1\n"
CHUNK = 4 * MIB


def _encrypted(blob: str, key: bytes, chunks: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    encryptor = Cobblestone256Encryptor(key, HEADER + blob.encode())
    yield HEADER
    yield from map(encryptor.update, chunks)
    yield encryptor.finalize()


class Staging:
    """Blobs that are in storage, but count for nothing until their keys are committed."""

    def __init__(self, objects: Objects, keys: Keys) -> None:
        self._objects = objects
        self._keys = keys
        self.pending: list[BlobKey] = []

    def stream(self, blob: str, chunks: Iterable[bytes | memoryview], scope: str) -> str:
        key = Cobblestone256Encryptor.generate_key()
        self.pending.append(BlobKey(blob=blob, scope=scope, wrapped=self._keys.wrap(key)))
        self._objects.write(f"blobs/{blob}", _encrypted(blob, key, chunks))
        return blob

    def put(self, content: bytes, scope: str) -> str:
        view = memoryview(content)
        return self.stream(new_id("blob"), (view[at : at + CHUNK] for at in range(0, len(view), CHUNK)), scope)

    def keep(self, session: Session) -> None:
        """From here on the blobs stay, whatever happens: a commit that reports failure may have been stored."""
        session.add_all(self.pending)
        self.pending = []


class Blobs:
    def __init__(self, database: Database, objects: Objects, keys: Keys) -> None:
        self._database = database
        self._objects = objects
        self._keys = keys

    @contextmanager
    def staging(self) -> Iterator[Staging]:
        staging = Staging(self._objects, self._keys)
        try:
            yield staging
        finally:
            self.discard([key.blob for key in staging.pending])

    def key(self, blob: str) -> bytes:
        wrapped = self._database.first(sa.select(BlobKey.wrapped).where(BlobKey.blob == blob))
        if wrapped is None:
            raise Erased("That data was erased.")
        return self._keys.unwrap(wrapped)

    def chunks(self, blob: str) -> Iterator[bytes]:
        decryptor = Cobblestone256Decryptor(self.key(blob), HEADER + blob.encode())
        stored = self._objects.read(f"blobs/{blob}")
        first = next(stored, memoryview(b""))
        if first[: len(HEADER)] != HEADER:
            raise ValueError(f"{blob} does not start with a known header")
        yield from map(decryptor.update, chain([first[len(HEADER) :]], stored))
        yield decryptor.finalize()

    def read(self, blob: str) -> bytes:
        content = io.BytesIO()
        content.writelines(self.chunks(blob))
        return content.getvalue()

    def destroy_keys(self, session: Session, scopes: Collection[str]) -> list[str]:
        return list(session.scalars(sa.delete(BlobKey).where(BlobKey.scope.in_(scopes)).returning(BlobKey.blob)))

    def discard(self, blobs: Iterable[str]) -> None:
        """Frees the space of blobs that have no key. One that stays behind is only noise."""
        with suppress(Unavailable):
            for blob in blobs:
                self._objects.delete(f"blobs/{blob}")
