"""Levels, which match regardless of case, outer spaces and a trailing `.0`."""

from collections.abc import Mapping

import polars as pl

from foreseal.schema.matching import level_key

_KEY = pl.first().str.to_lowercase().str.strip_suffix(".0")  # level_key, for trimmed text


def merge_spellings(text: pl.Series) -> pl.Series:
    spelt = text.to_frame().select(pl.first().min().over(_KEY)).to_series()
    return spelt.cast(pl.Enum(spelt.unique().drop_nulls().sort()))


def level_names(levels: pl.Series) -> pl.Series:
    assert isinstance(levels.dtype, pl.Enum)
    return levels.dtype.categories


def encode_levels(levels: pl.Series, codes: Mapping[str, int]) -> pl.Series:
    """The code that a document gives each row's level; null for a level that it does not name."""
    by_key = {level_key(level): code for level, code in codes.items()}
    coded = level_names(levels).to_frame().select(_KEY.replace_strict(by_key, default=None, return_dtype=pl.UInt32))
    return coded.to_series().gather(levels.to_physical())
