"""`level_key` for whole columns: the one key by which ids, sites and levels are compared."""

import polars as pl

from foreseal.schema.matching import SCIENTIFIC, level_key

_RESPELT = r"""[^ -~]|  |['"]|\.0$|^[-0-9][0-9]*[ .,][0-9 .,]*$|^[1-9][0-9.,]*[eE]\+?[0-9]{1,3}$"""
"""Every trimmed cell whose key may be other than its lower case. Few are, so the rest never reach Python."""

_ROUND_THOUSAND = r"^([1-9][0-9]{0,2})[.,]000$"
_EXACT_IN_A_FLOAT = 2**53
_SHORTEST_ROUNDED = 7
"""Programs show six significant digits unless told otherwise, so `1e+05` has lost none."""
_SPREADSHEET_ROUNDS = 12
"""From this many digits on, a spreadsheet shows and exports a number as `1.23457E+11`."""


def level_keys(text: pl.Series) -> pl.Series:
    """The key of each trimmed cell."""
    keys = text.str.to_lowercase()
    if (respelt := text.str.contains(_RESPELT).arg_true()).is_empty():
        return keys
    cells = text.gather(respelt)
    whole = cells.str.extract(r"^([0-9]+)\.0+$")
    rest = cells.filter(whole.is_null()).unique()
    keyed = pl.Series(list(map(level_key, rest)), dtype=pl.String)
    return keys.scatter(respelt, whole.fill_null(cells.replace(rest, keyed)))


def id_keys(text: pl.Series, *, known_plain: bool = False) -> pl.Series:
    """The key of each id."""
    if known_plain or all_plain(text):
        return text.str.to_lowercase()
    return level_keys(settle_thousands(text))


def settle_thousands(ids: pl.Series) -> pl.Series:
    """`12.000` is twelve if every id of its file ends so, and otherwise twelve thousand."""
    if not ids.str.contains(_ROUND_THOUSAND).any():
        return ids
    decimals = ids.str.contains("[.,]000$").all()
    return ids.str.replace(_ROUND_THOUSAND, "${1}" if decimals else "${1}000")


def without_zeros(keys: pl.Series) -> pl.Series:
    """The looser key for comparing two files, one of which may have lost its leading zeros in a spreadsheet."""
    return keys.str.strip_chars_start("0")


def lost_digits(text: pl.Series) -> pl.Series:
    """Marks the ids that were written as numbers and may have been rounded.

    An exponent can stand for zeros or for digits that were dropped. It is trusted where the column shows that its
    writer keeps numbers of that length whole, as R does when it writes `1e+05` between 99999 and 100001. Java and
    Spark, whose exponent has no sign, drop nothing but zeros.
    """
    if not text.str.contains_any([".", ",", "+"]).any():
        return pl.repeat(False, len(text), eager=True)
    suspect = text.str.contains(r"^[0-9][0-9.,]*[eE]\+[0-9]{1,3}$|^[1-9][.,][0-9]+[eE][0-9]{1,2}$|^[0-9]{16,}[.,]0+$")
    if not suspect.any():
        return suspect
    cell, mantissa, exponent = pl.col("cell"), pl.col("mantissa"), pl.col("exponent")
    parts = text.str.extract_groups(SCIENTIFIC).struct.unnest().with_columns(cell=text, suspect=suspect)
    length = exponent.cast(pl.Int64) + 1
    written = mantissa.str.count_matches("[0-9]")
    in_full = (
        pl.when(cell.str.contains("^[1-9][0-9]*$")).then(cell.str.len_bytes()).when(written >= length).then(length)
    )
    longest = in_full.max().fill_null(0)
    trusted_length = (
        pl.when(written == 1).then(pl.max_horizontal(longest + 1, _SHORTEST_ROUNDED - 1)).otherwise(longest)
    )
    from_spreadsheet = cell.str.contains("E+", literal=True) & (length >= _SPREADSHEET_ROUNDS)
    zeros_only = ~exponent.str.starts_with("+") | ((length <= trusted_length) & ~from_spreadsheet)
    whole = pl.when(exponent.is_null()).then(~cell.str.contains("[eE]")).otherwise((written >= length) | zeros_only)
    exact = cell.str.replace(",", ".").cast(pl.Float64, strict=False) < _EXACT_IN_A_FLOAT
    return parts.select(pl.col("suspect") & ~(whole & exact).fill_null(False)).to_series()


def all_plain(text: pl.Series) -> bool:
    """Whether there are only letters, digits and dashes, and no exponent. Each id's key is then its lower case."""
    # One scan is quicker than one for each id.
    return not text.str.join("_").str.contains("[^A-Za-z0-9_-]|(?:^|_)[1-9][eE][0-9]{1,2}(?:_|$)").any()
