"""Ids that two files write in different forms, such as `MRN12345678` and `1234-5678`, and that share their digits."""

from itertools import product

import numpy as np
import polars as pl
from scipy.special import pdtrc

from foreseal.integrity.linkage.chance_agreement import TAIL
from foreseal.integrity.linkage.records import Mask, Records

_SAMPLE = 1_000
_SHIFTS, _MARGIN = 10, 3


def with_same_number(mine: Records, theirs: Records) -> Mask:
    """My rows whose id has the number of one of theirs, if far more have than would by chance."""
    found = np.zeros(len(mine.ids), bool)
    if _forms(mine.ids) != _forms(theirs.ids):
        for ours, others in product(_numbers(mine.ids), _numbers(theirs.ids)):
            found |= _beyond_chance(ours, others)
    return found


def _numbers(ids: pl.Series) -> list[pl.Series]:
    """All of an id's digits and, where it may have a suffix, those before that."""
    has_parts = _sample(ids).str.contains("[0-9][^0-9]+[0-9]").any()
    stems = [ids, *([ids.str.replace("[^0-9]+[0-9]{1,2}$", "")] if has_parts else [])]
    return [each.str.replace_all("[^0-9]", "").cast(pl.Int64, strict=False) for each in stems]


def _beyond_chance(ours: pl.Series, others: pl.Series) -> Mask:
    """Two series that are both numbered in order meet just as often when one is shifted by its usual steps."""
    nobody = np.zeros(len(ours), bool)
    distinct, known = (np.sort(each.drop_nulls().unique().to_numpy()) for each in (ours, others))

    def met(shift: int) -> int:
        return int((known.take(known.searchsorted(distinct + shift), mode="clip") == distinct + shift).sum())

    if not len(known) or not (found := met(0)):
        return nobody
    gaps, counts = np.unique(np.diff(distinct), return_counts=True)
    by_chance = max((met(shift) for shift in gaps[np.argsort(-counts)[:_SHIFTS]]), default=found)
    if pdtrc(found - 1, _MARGIN * by_chance + 0.1) >= TAIL:
        return nobody
    return ours.is_in(others.implode()).fill_null(False).to_numpy()


def _forms(ids: pl.Series) -> set[str]:
    return set(_sample(ids).str.replace_all("[0-9]+", "0").unique())


def _sample(ids: pl.Series) -> pl.Series:
    return ids.gather_every(-(-len(ids) // _SAMPLE))
