"""The stored form of a set of columns, of any lengths, with a few facts about them.

    "FST1" | length of the header (4 bytes, big-endian) | header (JSON) | one Arrow IPC file for each column

The header is `{"facts": ..., "sizes": {name: bytes}}`, with the sizes in the order of the files.
"""

import json
from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise
from typing import Any

import polars as pl

_MAGIC = b"FST1"
_PREFIX = len(_MAGIC) + 4


def pack(facts: Mapping[str, Any], parts: Mapping[str, pl.Series]) -> bytes:
    files = {name: _as_file(part) for name, part in parts.items()}
    header = json.dumps({"facts": facts, "sizes": {name: len(file) for name, file in files.items()}}).encode()
    return b"".join([_MAGIC, len(header).to_bytes(4), header, *files.values()])


def _as_file(part: pl.Series) -> memoryview:
    """In one record batch, so that the reader has no pieces to join."""
    oldest, whole = pl.CompatLevel.oldest(), max(len(part), 1)
    return part.to_frame("part").write_ipc(None, compat_level=oldest, record_batch_size=whole).getbuffer()


class Archive(Mapping[str, pl.Series]):
    """What `pack` wrote. A column is decoded when first used, so a plan pays only for those that it names."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(_MAGIC):
            raise ValueError("the stored table has a format that this version cannot read")
        start = _PREFIX + int.from_bytes(data[len(_MAGIC) : _PREFIX])
        header = json.loads(data[_PREFIX:start])
        self.facts: dict[str, Any] = header["facts"]
        self._data = data
        edges = accumulate(header["sizes"].values(), initial=start)
        self._spans = {name: slice(*span) for name, span in zip(header["sizes"], pairwise(edges), strict=True)}
        self._decoded: dict[str, pl.Series] = {}

    def __getitem__(self, name: str) -> pl.Series:
        if name not in self._decoded:
            self._decoded[name] = pl.read_ipc(self._data[self._spans[name]]).to_series().rechunk()
        return self._decoded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._spans

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)
