"""/v1/files"""

import base64
import re
from collections.abc import AsyncIterator
from itertools import chain
from typing import Annotated

import anyio
from fastapi import Header, Query, Request, Response

from foreseal.api.dependencies import CallerDep, CursorDep, DeploymentDep, PathId, answer, guarded_router, repeatable
from foreseal.api.examples import TABLE, example
from foreseal.api.problems import documented
from foreseal.schema.base import Name
from foreseal.schema.datasets import ErasedFile, FileView, Reason
from foreseal.schema.errors import Conflict, Erased, Invalid
from foreseal.schema.pages import Page
from foreseal.service.protocol import erasure, files
from foreseal.settings import MIB

router = guarded_router("/v1/files", "Files")

_RAW_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {
                "schema": {"type": "string", "format": "binary", "minLength": 1},
                "example": TABLE,
            }
        },
    }
}
_SECONDS_PER_MIB = 60


@router.post("", status_code=201, responses=repeatable(FileView), openapi_extra=_RAW_BODY)
async def upload_file(
    deployment: DeploymentDep,
    caller: CallerDep,
    request: Request,
    response: Response,
    name: Annotated[Name, Query(examples=["cohort.csv"])] = "upload",
    content_digest: Annotated[
        str, Header(description="RFC 9530. If it has `sha-256=:BASE64:`, a body with another digest is refused.")
    ] = "",
) -> FileView:
    """The body is the file's own bytes. It is encrypted as it arrives, and cannot be downloaded."""
    files.refuse_oversize(deployment, int(request.headers.get("content-length", 0)))
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise Invalid("Send the file's own bytes as the body, not a form. With curl: --data-binary @FILE.")
    if "content-range" in request.headers:
        raise Invalid("Content-Range is not supported: send the whole file in one request.")
    expected, stream = _stated_sha256(content_digest), request.stream()
    caller.require("custodian", "analyst")
    # Uploads have threads of their own, and one takes a thread only after its first mebibyte.
    chunks = chain([await next_mebibyte(stream)], iter(lambda: anyio.from_thread.run(next_mebibyte, stream), b""))
    threads = request.app.state.upload_threads
    return answer(
        response,
        await anyio.to_thread.run_sync(files.upload, deployment, caller, name, chunks, expected, limiter=threads),
    )


def _stated_sha256(content_digest: str) -> bytes | None:
    if not content_digest:
        return None
    stated = re.search(r"(?:^|,)\s*sha-256=:([A-Za-z0-9+/]{43}=):", content_digest)
    if stated is None:
        raise Invalid("Content-Digest must hold sha-256=:BASE64:, which is the only digest that is checked.")
    return base64.b64decode(stated[1])


async def next_mebibyte(stream: AsyncIterator[bytes]) -> bytes:
    """The next mebibyte or so; nothing at the end."""
    gathered = bytearray()
    with anyio.move_on_after(_SECONDS_PER_MIB) as waiting:
        while len(gathered) < MIB and (chunk := await anext(stream, b"")):
            gathered += chunk
    if waiting.cancelled_caught:
        raise Invalid(f"The body is arriving too slowly: each mebibyte has {_SECONDS_PER_MIB} seconds.")
    return bytes(gathered)


@router.get("")
def list_files(deployment: DeploymentDep, caller: CallerDep, cursor: CursorDep) -> Page[FileView]:
    """The caller's own."""
    return files.list_files(deployment, caller, cursor)


@router.get("/{id}", responses=documented(Erased))
def get_file(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> FileView:
    """Only for its uploader."""
    return files.get_file(deployment, caller, id)


@router.post("/{id}/erasure", status_code=201, responses=repeatable(ErasedFile, Conflict))
def erase_file(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Reason, example("erasure")],
) -> ErasedFile:
    """Destroys the key of a file that no dataset, model or waiting plan needs."""
    return answer(response, (ErasedFile(id=id), erasure.erase_file(deployment, caller, id, body.reason)))
