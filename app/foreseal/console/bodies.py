"""Reading a posted form. A file in it is handed on as it arrives, so it is never whole in memory, or on a disk."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

import anyio
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import Request

from foreseal.api.routes.files import next_mebibyte
from foreseal.console.forms import Fields
from foreseal.schema.errors import Invalid, TooLarge

if TYPE_CHECKING:
    from python_multipart.multipart import MultipartCallbacks

FIELD_BYTES = 64 * 1024
"""The most that may come before a form's file."""
_MOST_FIELDS = 5_000
_UNREADABLE = "The form did not arrive whole. Send it again."


async def read_fields(request: Request, limit: int) -> Fields:
    """Of a form without a file."""
    body, stream = b"", request.stream()
    while chunk := await next_mebibyte(stream):
        if len(body := body + chunk) > limit:
            raise TooLarge(f"The form is larger than the limit of {limit:,} bytes.")
    try:
        return Fields(parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_MOST_FIELDS))
    except ValueError:
        raise Invalid(_UNREADABLE) from None


async def arriving(request: Request) -> Iterator[bytes]:
    """The body, for a thread to read. As with the API's uploads, none is needed until the first mebibyte is here."""
    stream = request.stream()
    return chain([await next_mebibyte(stream)], iter(lambda: anyio.from_thread.run(next_mebibyte, stream), b""))


@dataclass(frozen=True)
class _Part:
    name: str
    filename: str | None


class FormWithFile:
    """Its other fields must come before the file, so that they can be checked before any of the file is stored."""

    def __init__(self, content_type: str, chunks: Iterator[bytes]) -> None:
        self._in_file = False
        self._events = self._parse(parse_options_header(content_type)[1].get(b"boundary", b""), chunks)
        fields = []
        while isinstance(part := next(self._events, None), _Part) and part.filename is None:
            fields.append((part.name, b"".join(self.content()).decode(errors="replace")))
        self._in_file = True
        self.fields = Fields(fields)
        self.filename = part.filename if isinstance(part, _Part) else None

    def content(self) -> Iterator[bytes]:
        """Of the part that has begun. It raises if the body ends first, so that half a file is never kept."""
        for event in self._events:
            if not isinstance(event, bytes):
                return
            yield event
        raise Invalid(_UNREADABLE)

    def _parse(self, boundary: bytes, chunks: Iterator[bytes]) -> Iterator[_Part | bytes | None]:
        """For each part: its names, its pieces, and None."""
        events: list[_Part | bytes | None] = []
        headers, before_file = bytearray(), 0

        def begin() -> None:
            lines = (line.partition(b":") for line in bytes(headers).split(b"\n"))
            disposition = next((value for name, _, value in lines if name.lower() == b"content-disposition"), b"")
            options = {key: text.decode(errors="replace") for key, text in parse_options_header(disposition)[1].items()}
            events.append(_Part(options.get(b"name", ""), options.get(b"filename")))
            headers.clear()

        def on_value(data: bytes, start: int, end: int) -> None:
            if b":" not in headers.rpartition(b"\n")[2]:
                headers.extend(b":")
            headers.extend(data[start:end])

        callbacks: MultipartCallbacks = {
            "on_header_field": lambda data, start, end: headers.extend(data[start:end]),
            "on_header_value": on_value,
            "on_header_end": lambda: headers.extend(b"\n"),
            "on_headers_finished": begin,
            "on_part_data": lambda data, start, end: events.append(data[start:end]),
            "on_part_end": lambda: events.append(None),
        }
        try:
            parser = MultipartParser(boundary, callbacks)
            for piece in (chunk[at : at + FIELD_BYTES] for chunk in chunks for at in range(0, len(chunk), FIELD_BYTES)):
                parser.write(piece)
                yield from events
                events.clear()
                if not self._in_file and (before_file := before_file + len(piece)) >= FIELD_BYTES:
                    raise TooLarge("The form's fields are too long.")
        except FormParserError:
            raise Invalid(_UNREADABLE) from None
