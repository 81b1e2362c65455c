"""Encrypted blobs. Each has a key of its own, kept wrapped in the database, so destroying the key erases it.

A blob is the header `foreseal-blob/1` and a line feed, then a Cobblestone-256 stream whose context is the
header and the blob's id. The context stops one blob from standing in for another.
"""

import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain

import sqlalchemy as sa
from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap
from sqlalchemy.orm import Session

from foreseal.schema.errors import Damaged, Erased, Unavailable
from foreseal.store.database import Database
from foreseal.store.ids import new_id
from foreseal.store.keys import EPOCH, Keyring, Keys
from foreseal.store.mutable_tables import BlobKey, PendingDeletion
from foreseal.store.objects import Objects

HEADER = b"foreseal-blob/1\n"
CHUNK = 256 * 1024  # stays in the processor's cache, and the allocator reuses it


def object_name(blob: str) -> str:
    return f"blobs/{blob}"


def _in_chunks(content: memoryview) -> Iterator[memoryview]:
    return (content[at : at + CHUNK] for at in range(0, len(content), CHUNK))


def _encrypted(blob: str, key: bytes, chunks: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    encryptor = Cobblestone256Encryptor(key, HEADER + blob.encode())
    yield HEADER
    yield from map(encryptor.update, chunks)
    yield encryptor.finalize()


def _decrypted(blob: str, key: bytes, stored: Iterator[memoryview]) -> Iterator[bytes]:
    decryptor = Cobblestone256Decryptor(key, HEADER + blob.encode())
    first = next(stored, memoryview(b""))
    if first[: len(HEADER)] != HEADER:
        raise _damaged(blob)
    for piece in chain([first[len(HEADER) :]], stored):
        yield from map(decryptor.update, _in_chunks(piece))
    yield decryptor.finalize()


def _damaged(what: str) -> Damaged:
    return Damaged(f"The stored {what} is missing or was altered. An operator should run 'foreseal check'.")


class Staging:
    """Blobs that are in storage, but count for nothing until their keys are committed."""

    def __init__(self, objects: Objects, keyring: Keyring) -> None:
        self._objects = objects
        self._keyring = keyring
        self.pending: dict[str, tuple[str, bytes]] = {}
        """The scope and key of each blob."""

    def stream(self, blob: str, chunks: Iterable[bytes | memoryview], scope: str) -> str:
        key = Cobblestone256Encryptor.generate_key()
        self.pending[blob] = scope, key
        self._objects.write(object_name(blob), _encrypted(blob, key, chunks))
        return blob

    def put(self, content: bytes, scope: str) -> str:
        return self.stream(new_id("blob"), _in_chunks(memoryview(content)), scope)

    def keep(self, session: Session) -> None:
        """Adds the blobs' keys to the transaction.

        The blobs are no longer discarded on an error, since a commit that reports failure may have been stored.
        """
        wrap = self._keyring.current().wrap  # under the log's lock, so no rotation can come in between
        session.add_all(
            BlobKey(blob=blob, scope=scope, wrapped=wrap(key)) for blob, (scope, key) in self.pending.items()
        )
        self.pending = {}


class Blobs:
    def __init__(self, database: Database, objects: Objects, keyring: Keyring) -> None:
        self._database = database
        self._objects = objects
        self._keyring = keyring

    @contextmanager
    def staging(self) -> Iterator[Staging]:
        staging = Staging(self._objects, self._keyring)
        try:
            yield staging
        finally:
            self.discard(staging.pending)

    def key(self, blob: str) -> bytes:
        # One statement reads both, so they agree even during a rotation.
        wrapped = sa.select(BlobKey.wrapped).where(BlobKey.blob == blob).scalar_subquery()
        ((signing_id, wrapping_id, key),) = self._database.rows(EPOCH.add_columns(wrapped))
        if key is None:
            raise Erased("That data was erased.")
        try:
            return self._keyring.named(signing_id, wrapping_id).unwrap(key)
        except (InvalidUnwrap, ValueError):
            raise _damaged(f"key of {blob}") from None

    def chunks(self, blob: str, key: bytes | None = None) -> Iterator[bytes]:
        """The blob's content, decrypted in pieces. Give `key` for a blob whose key is not in the database."""
        try:
            yield from _decrypted(blob, key or self.key(blob), self._objects.read(object_name(blob)))
        except (Damaged, InvalidTag) as error:
            if key is None:
                self.key(blob)  # an erasure may have come in between
            raise _damaged(blob) from error

    def read(self, blob: str, key: bytes | None = None) -> bytes:
        content = io.BytesIO()
        content.writelines(self.chunks(blob, key))
        return content.getvalue()

    def destroy_keys(self, session: Session, scopes: Collection[str]) -> list[str]:
        """Deletes the keys of these scopes, and returns the ids of their blobs.

        Call `finish_erasures` after the commit. If this process dies first, any other can call it instead.
        """
        blobs = list(session.scalars(sa.delete(BlobKey).where(BlobKey.scope.in_(scopes)).returning(BlobKey.blob)))
        if blobs:
            session.execute(sa.insert(PendingDeletion), [{"blob": blob} for blob in blobs])
        return blobs

    def unfinished_erasures(self) -> Sequence[str]:
        return self._database.all(sa.select(PendingDeletion.blob))

    def finish_erasures(self) -> None:
        """Removes what is left of each blob whose key was destroyed, or says that something is left."""
        if not (blobs := self.unfinished_erasures()):
            return
        try:
            try:
                for blob in blobs:
                    self._objects.delete(object_name(blob))
            finally:
                self._database.flush_deleted()
        except Unavailable as error:
            raise Unavailable(
                "The erasure is logged and the data can no longer be used, but not all of it is deleted yet. "
                f"The service keeps trying. {error}"
            ) from error.__cause__
        with self._database.locked() as session:
            session.execute(sa.delete(PendingDeletion).where(PendingDeletion.blob.in_(blobs)))

    def wrap_anew(self, session: Session, old: Keys, new: Keys) -> None:
        stored = session.execute(sa.select(BlobKey.blob, BlobKey.wrapped))
        anew = [{"blob": blob, "wrapped": new.wrap(old.unwrap(wrapped))} for blob, wrapped in stored]
        session.execute(sa.update(BlobKey), anew)

    def discard(self, blobs: Iterable[str]) -> None:
        """Frees the space of blobs whose keys were never stored. One that stays behind is only noise."""
        with suppress(Unavailable):
            for blob in blobs:
                self._objects.delete(object_name(blob))
