"""The keys under which two spellings count as the same column, value or name."""

import re
import unicodedata
from decimal import Decimal

SCIENTIFIC = r"^(?P<mantissa>[1-9](?:[.,][0-9]+)?)[eE](?P<exponent>\+[0-9]{1,3}|[0-9]{1,2})$"
"""A number such as `1e+05` or `1.0234567E7`. A hexadecimal id such as `12e45` is not one."""

_WRAPPED = re.compile(r"""b'(?P<bytes>.*)'|="(?P<formula>.*)"|'(?P<digits>[0-9]+)""")
_ESCAPED_BYTES = re.compile(r"(?:\\x[0-9a-f]{2})+")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
_ZERO_FRACTION = re.compile(r"(-?[0-9]+)(?:\.0*|,0{1,2}|,0{4,})|(0[0-9]*|[0-9]{4,}),000")
_GROUPED = re.compile(r"([1-9][0-9]{0,2}([,. '\u2019])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]0+)?")
_SPACED = re.compile(r"[0-9]{2,}(?: [0-9]{2,}){2,}")  # as the NHS writes its numbers
_DECIMAL_COMMA = re.compile(r"-?[0-9]+,[0-9]+")


def column_key(name: str) -> str:
    """Column names match regardless of case, outer spaces, and space versus underscore."""
    return "_".join(_plain_characters(name).casefold().replace("_", " ").split())


def level_key(cell: str) -> str:
    """The one key of an id, a site or a level: what is left when the spelling that programs add is taken away.

    Case, the kind and number of spaces, and the composition of accents do not count. Nor do the wrappers in `b'AB1'`
    and `="007"`. A whole number is its digits, so `1000.00`, `1e+03` and `1,000` are all `1000`. Leading zeros count.
    """
    text = " ".join(_plain_characters(_unwrapped(cell.strip())).casefold().split())
    return _plain_number(text) or text.removesuffix(".0") or text


def name_key(name: str) -> str:
    """Names of outcomes and of id namespaces match regardless of case, spaces and punctuation."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(character for character in folded if character.isalnum()) or folded


def _plain_characters(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))


def _unwrapped(cell: str) -> str:
    """Undoes pandas' way to write bytes, and the two ways to make a spreadsheet keep leading zeros."""
    if (wrapped := _WRAPPED.fullmatch(cell)) is None:
        return cell
    if wrapped["bytes"] is None:
        return wrapped["formula"] or wrapped["digits"] or ""
    return _ESCAPED_BYTES.sub(
        lambda run: bytes.fromhex(run[0].replace("\\x", "")).decode(errors="backslashreplace"), wrapped["bytes"]
    )


def _plain_number(text: str) -> str | None:
    if whole := _ZERO_FRACTION.fullmatch(text):
        return whole[1] or whole[2]
    if grouped := _GROUPED.fullmatch(text):
        return grouped[1].replace(grouped[2], "")
    if _SPACED.fullmatch(text):
        return text.replace(" ", "")
    if re.fullmatch(SCIENTIFIC, text):
        digits, _, fraction = f"{Decimal(text.replace(',', '.')):f}".partition(".")
        return None if fraction.strip("0") else digits
    return text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else None
