"""Ids that two files write in different forms, such as `MRN12345678` and `1234-5678`, and that share their digits."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import pdtrc

from foreseal.integrity.linkage.chance_agreement import TAIL
from foreseal.integrity.linkage.id_forms import unpunctuated
from foreseal.integrity.linkage.records import Mask, Records, among

_SAMPLE, _MOST_DIGITS = 1_000, 18
_SHIFTS, _MARGIN = 10, 3
_IN_ORDER, _FIXED = 0.8, 0.99
_SUFFIX = "([0-9])[^0-9]+[0-9]{1,2}$"


def with_same_number(mine: pl.Series, theirs: pl.Series) -> Mask:
    """My rows whose id has the number of one of theirs, if far more have than would by chance.

    A suffix that only one file has, such as `.0` or a visit's number, is tried both as part of that number and not.
    """
    if _forms(mine) == _forms(theirs):
        return np.zeros(len(mine), bool)
    found = _beyond_chance(_digits(mine), _digits(theirs))
    if _sample(mine).str.contains("[0-9][a-zA-Z]+[0-9]").any():  # their digits alone may be too few to tell
        plain, known = (unpunctuated(each.str.to_lowercase()) for each in (mine, theirs))
        found = found | plain.is_in(known.implode()).to_numpy()
    ours, others = (_sample(each).str.contains(_SUFFIX) for each in (mine, theirs))
    if (ours.all() and not others.any()) or (others.all() and not ours.any()):
        found = found | _beyond_chance(*(_digits(each.str.replace(_SUFFIX, "$1")) for each in (mine, theirs)))
    return found


def share_ids(mine: Records, theirs: Records) -> bool:
    """Whether far more ids are equal than would be in two sources that each number their patients.

    A check digit makes equal ids look rarer than they are, so a last digit that the others seem to fix is left out.
    """
    if not (equal := among(mine.bare_ids, theirs.bare_ids)).any():
        return False
    ours, others = _digits(mine.ids), _digits(theirs.ids)
    both = pl.concat([ours, others]).unique()
    last = 10 if (both // 10).n_unique() > _FIXED * len(both) else 1
    return bool((equal & _beyond_chance(ours // last, others // last)).any())


def _digits(ids: pl.Series) -> pl.Series:
    """Of a long id, such as a UUID, the last ones."""
    return ids.str.replace_all("[^0-9]", "").str.tail(_MOST_DIGITS).cast(pl.Int64, strict=False)


def _beyond_chance(ours: pl.Series, others: pl.Series) -> Mask:
    """Two series that are both numbered in order meet just as often when one is shifted by its usual steps."""
    nobody = np.zeros(len(ours), bool)
    distinct, known = (np.sort(each.drop_nulls().unique().to_numpy()) for each in (ours, others))

    def met(shift: int) -> int:
        return int((known.take(known.searchsorted(distinct + shift), mode="clip") == distinct + shift).sum())

    if not len(known) or not (found := met(0)) or _have_check_digits(distinct):
        return nobody
    gaps, counts = np.unique(np.diff(distinct), return_counts=True)
    by_chance = max((met(shift) for shift in gaps[np.argsort(-counts)[:_SHIFTS]]), default=found)
    if pdtrc(found - 1, _MARGIN * by_chance + 0.1) >= TAIL:
        return nobody
    return ours.is_in(others.implode()).fill_null(False).to_numpy()


def _have_check_digits(distinct: NDArray[np.int64]) -> bool:
    """Whether they are numbered in order but for a last digit, which makes their steps uneven."""
    return bool((np.diff(distinct // 10) == 1).sum() > _IN_ORDER * len(distinct))


def _forms(ids: pl.Series) -> set[str]:
    return set(_sample(ids).str.replace_all("[0-9]+", "0").unique())


def _sample(ids: pl.Series) -> pl.Series:
    return ids.gather_every(-(-len(ids) // _SAMPLE))
