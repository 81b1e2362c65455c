"""Text, as the readers want it: UTF-8, with every line ending in a line feed."""

from foreseal.schema.errors import BadData

_USUAL = ["utf-8", "cp1252"]


def decode(content: bytes, declared: str | None) -> tuple[bytes, str]:
    """The text, and the encoding that it was in: that of its byte order mark, the declared one, or a usual one."""
    from bs4.dammit import UnicodeDammit  # slow to load, and of no use to the child that reads other formats

    allowed = [declared] if declared else _USUAL
    decoded = UnicodeDammit(content, user_encodings=allowed)
    encoding, text = decoded.original_encoding, decoded.unicode_markup
    expected = (decoded.detector.sniffed_encoding, *map(decoded.find_codec, allowed))
    if text is None or encoding is None or encoding not in expected or decoded.contains_replacement_characters:
        raise BadData(
            f"it is neither a known kind of table nor text in {declared or 'UTF-8, UTF-16 or cp1252'}; "
            "for other text, give format.encoding"
        )
    utf8 = (decoded.markup if encoding == "utf-8" else text.encode(errors="replace")).removesuffix(b"\x1a")
    if (nul := utf8.find(b"\0")) >= 0:
        line = utf8.count(b"\n", 0, nul) + 1
        raise BadData(f"line {line} has a NUL byte, so it is damaged, is not a table, or needs format.encoding")
    return utf8.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in utf8 else utf8, encoding
