"""The messages that pass between a parent and its child, over the child's standard input and output.

A message is a list of byte strings, called parts. It is written as the number of parts, and then each part after its
length. Every number takes 8 bytes, big-endian.

    child:  READY, once it has loaded its libraries
    parent: [order as JSON], and then the parts for the function that the order names
    child:  RETURNED and the function's parts, or REFUSED or FAILED and one part of JSON that describes the error
"""

from typing import IO

READY = b"ready"
RETURNED = b"returned"
REFUSED = b"refused"
"""The function raised a `ForesealError`, whose message is safe to show."""
FAILED = b"failed"
"""Any other error was raised. The child then exits."""

_NUMBER_BYTES = 8


def send(pipe: IO[bytes], parts: list[bytes]) -> None:
    """Writes one message. It empties `parts` as it goes, so that a large part is not held on both sides at once."""
    pipe.write(len(parts).to_bytes(_NUMBER_BYTES))
    while parts:
        pipe.write(len(parts[0]).to_bytes(_NUMBER_BYTES))
        pipe.write(parts.pop(0))
    pipe.flush()


def receive(pipe: IO[bytes]) -> list[bytes]:
    """Reads one message. Raises `EOFError` if the other side ended before it was whole."""

    def read(size: int) -> bytes:
        if len(content := pipe.read(size)) < size:
            raise EOFError
        return content

    def read_number() -> int:
        return int.from_bytes(read(_NUMBER_BYTES))

    return [read(read_number()) for _ in range(read_number())]
