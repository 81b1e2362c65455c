"""Named bytes in a folder or an S3 bucket."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError, NotFoundError
from obstore.store import LocalStore, S3Store

from foreseal.schema.errors import Damaged, Misconfigured, Unavailable
from foreseal.settings import MIB, Settings
from foreseal.store.durable import sync

STORAGE_FOLDER = "storage"

STORAGE_UNAVAILABLE = "Storage is not available. It is safe to send the request again."

_PROBE = "probe"
_CREATE_ATTEMPTS = 4
_READ_BYTES = 8 * MIB
_ABSENT = FileNotFoundError, NotFoundError  # obstore raises the first, and documents the second


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise Unavailable(STORAGE_UNAVAILABLE) from error


@contextmanager
def _expecting(name: str) -> Iterator[None]:
    """Reports a missing object as damage, and any other fault as an outage."""
    with _reported():
        try:
            yield
        except _ABSENT:
            raise Damaged(f"Storage has no {name}.") from None


def _follow_aws_settings() -> None:
    """obstore reads neither of the two variables that AWS's own tools take for a profile and a private authority."""
    if (profile := os.environ.get("AWS_PROFILE")) and not os.environ.get("AWS_ACCESS_KEY_ID"):
        raise Misconfigured(
            "AWS_PROFILE is set, but Foreseal reads no profiles. Unset it to use the machine's role, or give the "
            f"variables that 'aws configure export-credentials --profile {profile} --format env' prints."
        )
    if bundle := os.environ.get("AWS_CA_BUNDLE"):
        if not Path(bundle).is_file():
            raise Misconfigured(f"AWS_CA_BUNDLE names {bundle}, which is not a file.")
        os.environ["SSL_CERT_FILE"] = bundle


def _store(settings: Settings) -> LocalStore | S3Store:
    url = settings.storage_url
    if url is None:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return LocalStore(settings.data_dir / STORAGE_FOLDER, mkdir=True)
    try:
        if url.startswith("file:"):
            return LocalStore.from_url(url)
        _follow_aws_settings()
        # By default obstore would hold a request through three minutes of outage, yet cut off a download at 30 s.
        # Its `client_options` would discard the operator's own variables, such as AWS_ALLOW_HTTP.
        os.environ.setdefault("AWS_TIMEOUT", "1h")
        os.environ.setdefault("AWS_READ_TIMEOUT", "30s")
        return S3Store.from_url(url, retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=10)})
    except (BaseError, ValueError, OSError) as error:
        raise Misconfigured(f"FORESEAL_STORAGE_URL cannot be used: {str(error).splitlines()[0]}") from None


class Objects:
    def __init__(self, settings: Settings) -> None:
        self._store = _store(settings)

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        with _reported():
            with obstore.open_writer(self._store, name, max_concurrency=2) as writer:
                for chunk in chunks:
                    writer.write(chunk)
            self._sync(name)

    def create(self, name: str, content: bytes) -> bool:
        """Writes an object that is never overwritten. Returns false if other bytes have that name already."""
        with _reported():
            for attempt in range(_CREATE_ATTEMPTS):
                try:
                    self._store.put(name, content, mode="create")
                except AlreadyExistsError:
                    # obstore says the same of S3's 409, which means that nothing was stored and asks for another try.
                    try:
                        if self.read_whole(name) != content:
                            return False
                    except Damaged:
                        time.sleep(0.05 * 2**attempt)
                        continue
                self._sync(name)
                return True
        raise Unavailable(STORAGE_UNAVAILABLE)

    def require_writable(self) -> None:
        with _reported():
            self._store.put(_PROBE, b"This is written to see whether storage takes writes.\n")

    def exists(self, name: str) -> bool:
        with _reported():
            try:
                self._store.head(name)
            except _ABSENT:
                return False
        return True

    def read_whole(self, name: str) -> bytes:
        """For a small object, in one request."""
        with _expecting(name):
            return bytes(self._store.get(name).bytes())

    def read(self, name: str) -> Iterator[memoryview]:
        with _expecting(name):
            size = self._store.head(name)["size"]
            for start in range(0, size, _READ_BYTES):  # A plain get() streams a local file in pieces of 8 KiB.
                yield memoryview(self._store.get_range(name, start=start, end=min(start + _READ_BYTES, size)))

    def names(self, folder: str, after: str | None = None) -> list[str]:
        with _reported():
            return [item["path"] for item in self._store.list(folder, offset=after).collect()]

    def delete(self, name: str) -> None:
        with _reported(), suppress(*_ABSENT):
            self._store.delete(name)

    def _sync(self, name: str) -> None:
        """obstore's local store never calls fsync, and nothing may be logged that a power cut could lose."""
        if isinstance(self._store, LocalStore):
            for part in (Path(name), *Path(name).parents):
                sync((self._store.prefix or Path("/")) / part)
