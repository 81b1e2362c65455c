"""Levels. Spellings with the same `level_key` are one level."""

from collections.abc import Mapping

import polars as pl

from foreseal.schema.matching import level_key
from foreseal.tables.keys import level_keys


def merge_spellings(text: pl.Series) -> pl.Series:
    """An Enum in which each level has the first of its spellings in sort order."""
    spelt = pl.DataFrame({"text": text, "key": level_keys(text)}).select(pl.col("text").min().over("key")).to_series()
    return spelt.cast(pl.Enum(spelt.unique().drop_nulls().sort()))


def level_names(levels: pl.Series) -> pl.Series:
    """The levels of an Enum, in order."""
    assert isinstance(levels.dtype, pl.Enum)
    return levels.dtype.categories


def encode_levels(levels: pl.Series, codes: Mapping[str, int]) -> pl.Series:
    """The code that a document gives each row's level; null for a level that it does not name."""
    by_key = {level_key(level): code for level, code in codes.items()}
    coded = level_keys(level_names(levels)).replace_strict(by_key, default=None, return_dtype=pl.UInt32)
    return coded.gather(levels.to_physical())
