"""Columns that two files hold under different names, as two extracts of one cohort do.

Such a column is known by its marks. One mark stands for all its values together, so it is shared where both files have
the same patients, in any order. A measurement that hardly ever repeats also has its lowest hashes as marks, and some of
those are shared where only some of the patients are. Marks only pair columns. Rows must still agree beyond chance.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from foreseal.integrity.linkage.records import EMPTY, Columns, Records

Marks = dict[int, tuple[str, int]]
"""The column that has each mark, and the mark's weight."""

_FEWEST_VALUES = 8
"""Two flags can have the same counts by chance."""
_DISTINCT = 0.99
_LOWEST, _ENOUGH = 64, 6
"""Two unrelated measurements that are so distinct share about one of their lowest hashes."""


def may_be_renamed(mine: Columns, theirs: Columns) -> bool:
    return bool(mine - theirs and theirs - mine)


def marks_of(records: Records, without: Columns = frozenset()) -> Marks:
    marks: Marks = {}
    for column in sorted(records.informative_columns - without):
        hashes = np.sort(records.cell_hashes(column, named=False))
        hashes = hashes[hashes.searchsorted(np.uint64(EMPTY), "right") :]
        distinct = hashes[1:][hashes[1:] != hashes[:-1]]
        if len(distinct) >= _FEWEST_VALUES:
            marks[int(hashes.sum())] = column, _ENOUGH
        if len(distinct) >= _DISTINCT * (len(hashes) - 1):
            marks |= dict.fromkeys(distinct[:_LOWEST].tolist(), (column, 1))
    return marks


def renamed(mine: Marks, theirs: Marks, shared: Columns) -> dict[str, str]:
    """For some of my columns, the one of theirs that it is. A name that both files have is taken at its word."""
    pairs, found = Counter[tuple[str, str]](), dict[str, str]()
    for mark in sorted(mine.keys() & theirs.keys()):
        (own, weight), (other, _) = mine[mark], theirs[mark]
        pairs[own, other] += weight
    for (own, other), weight in pairs.most_common():
        if weight >= _ENOUGH and shared.isdisjoint([own, other]) and own not in found and other not in found.values():
            found[own] = other
    return found


def under_names_of(mine: Records, theirs: Records) -> Records:
    """Their records, with each renamed column under my name for it."""
    if not may_be_renamed(mine.columns, theirs.columns):
        return theirs
    shared = mine.columns & theirs.columns
    if not (aliases := renamed(marks_of(mine, shared), marks_of(theirs, shared), shared)):
        return theirs
    return replace(theirs, columns=theirs.columns.difference(aliases.values()).union(aliases), aliases=aliases)
