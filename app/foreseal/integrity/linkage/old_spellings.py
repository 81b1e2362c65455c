"""The spellings under which release 0.1.0 may have hashed a patient's id.

That release undid only case, outer spaces, leading zeros and a trailing `.0`. If its file spelt 1234567 as
`1.234567E6`, that text was hashed. Once the file is erased only the hash is left, so the patient can be recognised
only by hashing each spelling that a program might have given their id.
"""

from collections.abc import Iterator

import polars as pl

_ZERO_FRACTIONS = (".00", ".000", ".0000", ".000000", ",0", ",00")
_GROUP_SEPARATORS = ". '\u00a0\u202f\u2019"
_WRAPPERS = (("b'", "'"), ('="', '"'), ("'", ""))
_PADDED_WIDTHS = range(4, 13)


def old_spellings(text: pl.Series, keys: pl.Series) -> Iterator[pl.Series]:
    """Each has one spelling for each row. A spelling that changes no row is left out."""
    for spelling in _candidates(text, keys):
        if (spelling.str.to_lowercase() != keys).any():
            yield spelling.fill_null(keys)


def _candidates(text: pl.Series, keys: pl.Series) -> Iterator[pl.Series]:
    yield text
    yield keys.str.normalize("NFD")
    yield keys.str.replace_all(" ", "\u00a0", literal=True)
    yield from (before + keys + after for before, after in _WRAPPERS)
    digits = keys.str.extract("^0*([0-9]+)$")
    if not digits.count():
        return
    yield from (digits + fraction for fraction in _ZERO_FRACTIONS)
    grouped = digits.str.reverse().str.replace_all(r"([0-9]{3})\B", "${1}_").str.reverse()
    yield from (grouped.str.replace_all("_", separator, literal=True) for separator in _GROUP_SEPARATORS)
    yield digits.str.replace("^([0-9]{3})([0-9]{3})([0-9]{4})$", "$1 $2 $3")
    lengths = digits.str.len_bytes()
    decimals = digits.str.slice(1).str.strip_chars_end("0").str.pad_end(1, "0")
    yield digits.str.head(1) + "." + decimals + "e" + (lengths - 1).cast(pl.String)  # Java and Spark
    # Inside a wrapper, leading zeros were hashed too, and the file at hand may have lost them.
    for width in _PADDED_WIDTHS:
        if (lengths < width).any():
            yield from (before + digits.str.zfill(width) + after for before, after in _WRAPPERS)
