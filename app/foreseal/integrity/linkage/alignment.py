"""Columns that two files hold under other names, on other scales or to other decimals, as two extracts of a cohort do.

Such a column is known by its marks. Some stand for all its values together: as they are, as they would be rounded, and
by how often each one comes, which no change of scale alters. One of those is shared where both files have the same rows
in any order. A measurement that hardly ever repeats also has its lowest hashes as marks, and some of those are shared
where only some of the rows are. Marks only say which cohorts and columns to compare. Their rows must still agree beyond
chance.
"""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from foreseal.integrity.linkage.records import EMPTY, MOST_DECIMALS, Columns, Conversion, Records, among

Marks = dict[int, tuple[str, int]]
"""The column that has each mark, and the mark's weight."""

DATE = "\x00date"
"""The name under which the times of prediction are compared."""

_FEWEST_VALUES = 8
"""Two flags can have the same counts by chance."""
_FEWEST_COUNTS = 4
"""Different ones. Two studies of one design can have the same few."""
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
        if (fine := len(distinct) >= _DISTINCT * (len(hashes) - 1)) and _are_ranks(records, column):
            continue
        if len(distinct) >= _FEWEST_VALUES:
            marks |= dict.fromkeys([int(hashes.sum()), *_when_rounded(records, column)], (column, _ENOUGH))
        if not fine and _are_telling(counts := _counted(records, column)["count"]):
            marks[hash(counts.to_numpy().tobytes())] = column, _ENOUGH
        if fine:
            marks |= dict.fromkeys(distinct[:_LOWEST].tolist(), (column, 1))
    return marks


def _are_ranks(records: Records, column: str) -> bool:
    """Any two columns of percentiles have the same values, at equal steps."""
    steps = np.diff(np.sort(records.numbers(column, slice(None)).drop_nulls().to_numpy()))
    return bool(len(steps) and steps.std() < steps.mean() / 2)


def _counted(records: Records, column: str) -> pl.DataFrame:
    """Each of its numbers as `value`, from the lowest up, with its `count`."""
    values, counts = np.unique(records.numbers(column, slice(None)).drop_nulls().to_numpy(), return_counts=True)
    return pl.DataFrame({"value": values, "count": counts})


def _are_telling(counts: pl.Series) -> bool:
    return len(counts) >= _FEWEST_VALUES and counts.n_unique() >= _FEWEST_COUNTS


def _rounding(decimals: int) -> Conversion:
    return partial(pl.Series.round, decimals=decimals)


def _when_rounded(records: Records, column: str) -> list[int]:
    """The sum of its hashes at each number of decimals below its own."""
    finest = MOST_DECIMALS + 1 if (own := records.decimals(column)) is None else own
    sample = records.sampled_numbers(column)
    coarser = (each for each in range(finest) if sample.round(each).n_unique() > _FEWEST_VALUES)
    return [int(records.cell_hashes(column, named=False, convert=_rounding(each)).sum()) for each in coarser]


def with_dates(records: Records) -> Records:
    if records.date is None:
        return records
    return replace(records, columns=records.columns | {DATE}, aliases={**records.aliases, DATE: records.date})


def same_columns(mine: Marks, theirs: Marks) -> list[tuple[str, str]]:
    """Each pair of my column and theirs that share enough marks. The surest come first."""
    pairs = Counter[tuple[str, str]]()
    for mark in sorted(mine.keys() & theirs.keys()):
        (own, weight), (other, _) = mine[mark], theirs[mark]
        pairs[own, other] += weight
    return [pair for pair, weight in pairs.most_common() if weight >= _ENOUGH]


def aligned(mine: Records, theirs: Records) -> tuple[Records, Records]:
    """Both with each column that they share under my name for it, and on my scale or rounded as the coarser has it."""
    theirs = _under_names_of(mine, theirs)
    rescaled, rounded = _to_scales_of(mine, theirs), dict[str, Conversion]()
    for column in (mine.columns & theirs.columns) - rescaled.keys():
        if len(both := {mine.decimals(column), theirs.decimals(column)}) > 1:
            fewer = _rounding(min(each for each in both if each is not None))
            # A number that was saved in 32 bits only looks rounded, and matches best as it is.
            rounded |= {column: fewer} if _met(mine, theirs, column, fewer) > _met(mine, theirs, column, None) else {}
    return _converted(mine, rounded), _converted(theirs, rounded | rescaled)


def _converted(records: Records, conversions: dict[str, Conversion]) -> Records:
    return replace(records, conversions=conversions) if conversions else records


def _met(mine: Records, theirs: Records, column: str, convert: Conversion | None) -> int:
    return int(among(*(each.cell_hashes(column, convert=convert) for each in (mine, theirs))).sum())


def _to_scales_of(mine: Records, theirs: Records) -> dict[str, Conversion]:
    """What turns each of their numbers into mine of the same rank, if some column's counts show them to be the same."""
    shared = mine.informative_columns & theirs.columns if mine.cells.height == theirs.cells.height else frozenset()
    pairs = ((column, _counted(mine, column), _counted(theirs, column)) for column in shared)
    moved = [each for each in pairs if each[1]["count"].equals(each[2]["count"]) and not each[1].equals(each[2])]
    if not any(_are_telling(ours["count"]) for _, ours, _ in moved):
        return {}
    return {column: partial(pl.Series.replace, old=other["value"], new=ours["value"]) for column, ours, other in moved}


def _under_names_of(mine: Records, theirs: Records) -> Records:
    """A name that both files have is taken at its word."""
    if not may_be_renamed(mine.columns, theirs.columns):
        return theirs
    shared, aliases = mine.columns & theirs.columns, dict[str, str]()
    if not (their_marks := marks_of(theirs, shared)):  # a list of ids has none, and mine are slow to make
        return theirs
    for own, other in same_columns(marks_of(mine, shared), their_marks):
        if own not in aliases and other not in aliases.values():
            aliases[own] = other
    columns = theirs.columns.difference(aliases.values()).union(aliases)
    return replace(theirs, columns=columns, aliases=aliases) if aliases else theirs
