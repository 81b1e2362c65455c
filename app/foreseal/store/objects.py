"""Named bytes in a folder or an S3 bucket."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore, from_url

from foreseal.schema.errors import Unavailable
from foreseal.settings import MIB, Settings
from foreseal.store.durable import sync


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise Unavailable("Storage is not available. It is safe to send the request again.") from error


class Objects:
    def __init__(self, settings: Settings) -> None:
        url = settings.storage_url
        self._store = from_url(url) if url else LocalStore(settings.data_dir / "storage", mkdir=True)

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        with _reported():
            with obstore.open_writer(self._store, name, max_concurrency=2) as writer:
                for chunk in chunks:
                    writer.write(chunk)
            self._sync(name)

    def create(self, name: str, content: bytes) -> None:
        """Writes an object that is never overwritten."""
        with _reported():
            with suppress(AlreadyExistsError):
                self._store.put(name, content, mode="create")
            self._sync(name)

    def read(self, name: str) -> Iterator[memoryview]:
        with _reported():
            for chunk in self._store.get(name).stream(min_chunk_size=4 * MIB):
                yield memoryview(chunk)

    def names(self, folder: str) -> list[str]:
        with _reported():
            return [item["path"] for item in self._store.list(folder).collect()]

    def delete(self, name: str) -> None:
        with _reported(), suppress(FileNotFoundError):
            self._store.delete(name)

    def _sync(self, name: str) -> None:
        """obstore's local store never calls fsync, and nothing may be logged that a power cut could lose."""
        if isinstance(self._store, LocalStore):
            for part in (Path(name), *Path(name).parents):
                sync((self._store.prefix or Path("/")) / part)
