"""Compressed files: gzip, bzip2, xz, and a zip archive of one file. No more is unpacked than the limits allow."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import IO

from foreseal.schema.errors import BadData, TooLarge
from foreseal.settings import MIB, Limits
from foreseal.tables.raw import check_unpacked, quote
from foreseal.tables.signatures import ZIP

_STREAMS: dict[str, tuple[bytes, Callable[[io.BytesIO], io.BufferedIOBase]]] = {
    "gzip": (rb"\x1f\x8b\x08", gzip.open),
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\0", lzma.open),
}
_OTHER_DOCUMENTS = {
    "xl/workbook.bin": "a binary Excel workbook (xlsb); save it as xlsx",
    "META-INF/manifest.xml": "an OpenDocument file (ods); save it as xlsx",
    "Index/Document.iwa": "a Numbers document; export it as xlsx",
    "word/document.xml": "a Word document; export the table from its source as CSV",
}
_MOST_GROWTH = 200
"""A table that shrinks more than this many times, and is not small, is taken for a bomb. Real ones shrink 3 to 30."""
_SMALL = 32 * MIB
_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError, NotImplementedError)


def decompress(content: bytes, limits: Limits) -> tuple[bytes, str | None]:
    """The file inside, and the name of the compression. A workbook, or any other file, comes back as it is."""
    try:
        if content.startswith(ZIP):
            return _from_zip(content, limits)
        for name, (signature, opener) in _STREAMS.items():
            if re.match(signature, content):
                with opener(io.BytesIO(content)) as stream:
                    return _read_bounded(stream, len(content), limits), name
    except _FAULTS:
        raise BadData("it is a workbook or a compressed file that is damaged or cut short; upload it again") from None
    return content, None


def _from_zip(content: bytes, limits: Limits) -> tuple[bytes, str | None]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if _is_workbook(archive, limits):
            return content, None
        members = [member for member in archive.infolist() if not member.is_dir() and not _is_litter(member.filename)]
        if len(members) != 1:
            names = ", ".join(quote(member.filename) for member in members[:5])
            raise BadData(f"it is a zip archive of {len(members):,} files ({names}); upload the one table alone")
        if members[0].flag_bits & 1:
            raise BadData("it is a zip archive with a password; upload the table itself")
        with archive.open(members[0]) as stream:
            return _read_bounded(stream, len(content), limits), "zip"


def _is_workbook(archive: zipfile.ZipFile, limits: Limits) -> bool:
    names = set(archive.namelist())
    for name, description in _OTHER_DOCUMENTS.items():
        if name in names:
            raise BadData(f"it is {description}")
    # The quick refusal, by the sizes that the archive declares. One that lies meets the limit on memory instead.
    check_unpacked(sum(member.file_size for member in archive.infolist()), limits)
    return "xl/workbook.xml" in names


def _is_litter(name: str) -> bool:
    """What macOS adds to an archive of its own accord."""
    return name.startswith("__MACOSX/") or PurePosixPath(name).name == ".DS_Store"


def _read_bounded(stream: io.BufferedIOBase | IO[bytes], packed_size: int, limits: Limits) -> bytes:
    unpacked = io.BytesIO()
    while chunk := stream.read(MIB):
        unpacked.write(chunk)
        check_unpacked(unpacked.tell(), limits)
        if unpacked.tell() > max(_SMALL, _MOST_GROWTH * packed_size):
            raise TooLarge(
                f"it unpacks to over {_MOST_GROWTH} times its size; if it is a table, upload it uncompressed"
            )
    return unpacked.getvalue()
