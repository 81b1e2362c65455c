"""Streaming a file to the service."""

import hashlib
import os
from collections.abc import Callable, Iterator

from foreseal.client.sources import Source
from foreseal.client.transport import Transport, read_reply
from foreseal.schema.datasets import FileView
from foreseal.schema.errors import ForesealError

Progress = Callable[[str, int, int], None]
"""Told what is under way, how much of it is done, and how much there is."""

_CHUNK_BYTES = 1 << 20


class _Body:
    """Starts from the first byte each time that it is iterated, so that a retry sends the whole file."""

    def __init__(self, source: Source, progress: Progress) -> None:
        self._source, self._progress = source, progress
        self.sha256: str | None = None
        with source.open() as file:
            self.size = file.seek(0, os.SEEK_END)

    def __iter__(self) -> Iterator[bytes]:
        hashed, sent = hashlib.sha256(), 0
        with self._source.open() as file:
            while chunk := file.read(_CHUNK_BYTES):
                sent += len(chunk)
                if sent > self.size:
                    break
                hashed.update(chunk)
                yield chunk
                self._progress(f"Uploading {self._source.name}", sent, self.size)
        if sent != self.size:
            raise ForesealError(f"{self._source.name} changed while it was being uploaded")
        self.sha256 = hashed.hexdigest()


def upload(transport: Transport, source: Source, progress: Progress) -> FileView:
    body = _Body(source, progress)
    headers = {"Content-Type": "application/octet-stream", "Content-Length": str(body.size)}
    response = transport.send("POST", "/v1/files", params={"name": source.name}, headers=headers, content=body)
    stored = read_reply(FileView, response)
    if stored.sha256 != body.sha256:
        raise ForesealError(f"{source.name} was damaged on its way: the service holds other bytes")
    return stored
