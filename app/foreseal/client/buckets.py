"""Objects in S3, read with the caller's own credentials. The service never sees those."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from foreseal.client.parts import Parts
from foreseal.schema.errors import Invalid, MissingExtra

try:
    import obstore
    from obstore.exceptions import BaseError, NotFoundError
    from obstore.store import S3Store
except ImportError:
    raise MissingExtra("an s3:// address needs the extra `s3`: pip install obstore") from None

_PIECE_BYTES = 8 << 20  # obstore gives each request 30 seconds


def read_address(address: str) -> bytes | Parts:
    """The object at that address or, if there is none, those under it."""
    bucket, _, key = address.removeprefix("s3://").partition("/")
    if not (bucket and key.strip("/")) or "@" in bucket:
        raise Invalid("write an address in S3 as s3://BUCKET/KEY; credentials go in AWS_* variables")
    if (profile := os.getenv("AWS_PROFILE")) and not os.getenv("AWS_ACCESS_KEY_ID"):
        raise Invalid(
            "AWS_PROFILE is set, but Foreseal reads no profiles. Give the variables that "
            f"'aws configure export-credentials --profile {profile} --format env' prints"
        )
    with _reported(address):
        store = S3Store(bucket, retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=10)})
        if not key.endswith("/") and (content := _whole(store, key)):
            return content
        prefix = key.rstrip("/") + "/"
        listed = {each["path"]: each["size"] for page in obstore.list(store, prefix) for each in page}

    def read(path: str) -> bytes:
        with _reported(f"s3://{bucket}/{path}"):
            return _whole(store, path)

    # Some writers mark a folder with an empty object.
    folders = {path[:at] for path in listed for at, character in enumerate(path) if character == "/"}
    files = [path for path, size in listed.items() if size or not (path in folders or path.endswith("$folder$"))]
    if not (parts := {path.removeprefix(prefix): partial(read, path) for path in files if path.startswith(prefix)}):
        raise Invalid(f"there is nothing at or under {address}")
    return parts


def _whole(store: S3Store, key: str) -> bytes:
    """The object's bytes, or no bytes if there is no such object. Every piece is from one version of it."""
    try:
        head = obstore.head(store, key)
    except (FileNotFoundError, NotFoundError):
        return b""
    content = io.BytesIO()
    for start in range(0, head["size"], _PIECE_BYTES):
        end = min(start + _PIECE_BYTES, head["size"])
        content.write(obstore.get(store, key, options={"range": (start, end), "if_match": head["e_tag"]}).bytes())
    return content.getvalue()


@contextmanager
def _reported(address: str) -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError, ValueError) as error:
        raise Invalid(f"{address} cannot be read: {str(error).splitlines()[0]}") from None
