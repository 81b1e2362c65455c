"""Which rows of two cohorts may be the same patient: those with equal ids, and those with equal content."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Self

import numpy as np
import polars as pl

from foreseal.integrity.linkage.alignment import DATE
from foreseal.integrity.linkage.chance_agreement import Side, beyond_chance
from foreseal.integrity.linkage.pseudonyms import Hashes
from foreseal.integrity.linkage.records import EMPTY, Columns, Mask, Records, among
from foreseal.integrity.linkage.strangers import are_strangers

_EARLIEST, _LATEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
_NEARLY_ALL = 0.8


def column_choices(mine: Records, theirs: Columns, predictions: Columns) -> set[Columns]:
    """The sets of columns to compare rows on. A new model changes the predictions, and a new extract can change any."""
    if not mine.columns & theirs:
        return set()
    shared = mine.informative_columns & theirs
    alone = [frozenset([column]) for column in shared & mine.high_cardinality]
    return {columns for columns in (shared, shared - predictions, shared - mine.high_cardinality, *alone) if columns}


@dataclass(frozen=True)
class RowKeys:
    """One way to pair rows: a hash for each row on either side. Rows with equal hashes are paired."""

    mine: Hashes
    theirs: Hashes
    by_row: bool = False
    """Whether outcomes are compared row by row, and not summed up for each patient."""
    needs_proof: bool = False
    """Whether the pairs mean nothing unless their outcomes agree."""
    by_position: bool = False
    """Whether each row is paired with the one at its place in the other file."""

    def meeting(self, their_rows: Mask) -> Mask:
        """My rows that are paired with one of those."""
        keys = self.theirs[their_rows]
        return among(self.mine, keys[keys != EMPTY])

    def patient_pairs(self, my_patients: Hashes, their_patients: Hashes) -> pl.DataFrame:
        """The columns `patient` and `other`, from each key that exactly one patient has on either side."""
        sides = [
            pl.DataFrame({"key": keys, name: patients})
            .unique()
            .filter(pl.col("key") != EMPTY)
            .unique("key", keep="none")
            for name, keys, patients in (("patient", self.mine, my_patients), ("other", self.theirs, their_patients))
        ]
        return sides[0].join(sides[1], on="key").select("patient", "other").unique()


@dataclass(frozen=True)
class Periods:
    """The first and the last instant that each row's date can mean, in microseconds. No date can mean any time."""

    first: pl.Series
    last: pl.Series

    @classmethod
    def of(cls, records: Records) -> Self:
        return cls.between(records.dates, records.cells.latest(records.date) if records.date else records.dates)

    @classmethod
    def between(cls, first: pl.Series, last: pl.Series) -> Self:
        return cls(first.cast(pl.Int64).fill_null(_EARLIEST), last.cast(pl.Int64).fill_null(_LATEST))


@dataclass(frozen=True)
class Link:
    """The ways in which the rows of my cohort pair with those of another."""

    mine: Records
    their_patients: Hashes
    their_periods: Periods
    by_id: Sequence[RowKeys]
    """Equal ids, whatever the namespace. There are several where ids may have been spelt or numbered otherwise."""
    by_content: Sequence[RowKeys]
    """One for each set of columns on which more rows agree than chance explains, but for one namespace's ids."""
    unchanged: Callable[[], list[RowKeys]] = list
    """Works out the equal ids with equal content, if nearly all the rows that have equal ids have that too."""

    @classmethod
    def between(cls, mine: Records, theirs: Records, choices: set[Columns], *, same_namespace: bool) -> Self:
        """`choices` are the sets of columns on which to compare their content."""
        by_id = _pair_ids(mine, theirs)
        by_content = _pair_contents(mine, theirs, choices, by_id[0], same_namespace=same_namespace)
        unchanged = partial(_unchanged, mine, theirs, choices, by_id[0])
        in_order = []
        if choices and (rows := mine.cells.height) == theirs.cells.height:  # the ids may be new pseudonyms
            places = np.arange(1, rows + 1, dtype=np.uint64)
            in_order = [RowKeys(places, places, by_row=True, needs_proof=True, by_position=True)]
        if mine.repeats or theirs.repeats:  # one file may hold only some of each patient's rows
            by_id += _at_equal_dates(by_id, mine, theirs)
            by_content += [
                *(replace(each, by_row=True) for each in by_content),
                *_at_equal_dates(by_content, mine, theirs),
            ]
        return cls(mine, theirs.patients, Periods.of(theirs), [*by_id, *in_order], by_content, unchanged)

    @classmethod
    def to_stored(cls, mine: Records, namespace: str, patients: Hashes, last_dates: pl.Series) -> Self:
        """To patients of whom only the keyed hash of their id and their last date are left."""
        periods = Periods.between(last_dates.clear(len(last_dates)), last_dates)
        hashes = [*mine.stored_pseudonyms(namespace), _whatever_the_site(mine, namespace, patients)]
        return cls(mine, patients, periods, [RowKeys(ids, patients) for ids in hashes], [])

    def paired(self, keys: Sequence[RowKeys], their_rows: Mask) -> Mask:
        """Every row of each of my patients who is paired with one of those rows."""
        rows = np.zeros(self.mine.cells.height, bool)
        for each in keys:
            rows |= each.meeting(their_rows)
        return self.mine.whole_patients(rows)

    def order_by_id(self, their_rows: Mask) -> tuple[Mask, Mask]:
        """My rows whose patient's rows are all later than those under the same id, and those that are all earlier."""
        later, earlier = np.ones((2, self.mine.cells.height), bool)
        if self.mine.date is None:
            return ~later, ~earlier
        mine = Periods.of(self.mine)
        for keys in (each for each in self.by_id if not (each.by_row or each.needs_proof)):
            theirs = pl.DataFrame(
                {"key": keys.theirs, "start": self.their_periods.first, "end": self.their_periods.last}
            )
            spans = theirs.filter(their_rows).group_by("key").agg(pl.col("start").min(), pl.col("end").max())
            rows = pl.DataFrame({"key": keys.mine, "first": mine.first, "last": mine.last})
            rows = rows.join(spans, on="key", how="left", maintain_order="left")
            later &= (rows["first"] > rows["end"]).fill_null(True).to_numpy()
            earlier &= (rows["last"] < rows["start"]).fill_null(True).to_numpy()
        return ~self.mine.whole_patients(~later), ~self.mine.whole_patients(~earlier)


def _whatever_the_site(mine: Records, namespace: str, stored: Hashes) -> Hashes:
    """The hashes that meet those of a dataset whose sites numbered their own patients, and may have been renamed.

    No outcomes are left to show a renaming, so an equal id is presumed to be the same patient. That is not needed for
    a site that is found under its name, nor once every stored patient has been found so.
    """
    hashes = mine.at_any_site(namespace)
    if mine.cells.id_site is None:
        return hashes
    found = among(sited := mine.pseudonyms(namespace), stored)
    if among(stored, np.concatenate([sited[found], hashes[found]])).all():
        return np.zeros_like(hashes)
    return np.where(mine.at_sites_of(found), np.uint64(EMPTY), hashes)


def _pair_ids(mine: Records, theirs: Records) -> list[RowKeys]:
    """The site tells two patients apart only if both datasets say that each site numbers its own.

    If one alone says so, equal ids are paired with the site and also without it. Otherwise a second look could be
    hidden by setting `ids_per_site` and renaming the sites. Ids that differ in their letters may be of two series.
    """
    keys = [RowKeys(*mine.comparable_patients(theirs))]
    if mine.site and theirs.site and bool(mine.cells.id_site) != bool(theirs.cells.id_site):
        keys.append(RowKeys(mine.bare_ids, theirs.bare_ids))
    equal, forms = among(mine.bare_ids, theirs.bare_ids).sum(), product(mine.numbered_ids, theirs.numbered_ids)
    return keys + [RowKeys(*each, needs_proof=True) for each in forms if among(*each).sum() > equal]


def _at_equal_dates(keys: Sequence[RowKeys], mine: Records, theirs: Records) -> list[RowKeys]:
    def dated(hashes: Hashes, records: Records) -> Hashes:
        known = records.dates.is_not_null().to_numpy() & (hashes != EMPTY)
        return np.where(known, hashes + records.dates.cast(pl.Int64).hash().to_numpy(), np.uint64(EMPTY))

    if not (mine.date and theirs.date):
        return []
    return [replace(each, mine=dated(each.mine, mine), theirs=dated(each.theirs, theirs), by_row=True) for each in keys]


def _with_ids(keys: RowKeys, ids: RowKeys) -> RowKeys:
    mine, theirs = (
        np.where(content == EMPTY, content, content ^ patients)
        for content, patients in ((keys.mine, ids.mine), (keys.theirs, ids.theirs))
    )
    return replace(keys, mine=mine, theirs=theirs)


def _unchanged(mine: Records, theirs: Records, choices: set[Columns], ids: RowKeys) -> list[RowKeys]:
    """A genetic score never changes, so it takes all the columns, or all but one if two of the rest are fine."""
    widest, found = max((len(each) for each in choices if DATE not in each), default=0), []
    for columns in (each for each in choices if DATE not in each and len(each) >= widest - 1):
        if len(columns & mine.high_cardinality) > widest - len(columns):
            keys = _with_ids(RowKeys(mine.content(columns), theirs.content(columns)), ids)
            if among(keys.mine, keys.theirs).sum() > _NEARLY_ALL * among(ids.mine, ids.theirs).sum():
                found.append(keys)
    return found


def _pair_contents(
    mine: Records, theirs: Records, choices: set[Columns], ids: RowKeys, *, same_namespace: bool
) -> list[RowKeys]:
    """Strangers agree on coarse columns too, so those pair rows only if ids and further columns leave copies over."""
    found: dict[Columns, RowKeys] = {}
    for columns in sorted(choices, key=lambda columns: (-len(columns), sorted(columns))):
        sides = Side.of(mine, columns), Side.of(theirs, columns)
        if not (same_namespace or beyond_chance(*sides, columns)):
            continue
        keys = RowKeys(
            sides[0].content, sides[1].content, needs_proof=DATE in columns or are_strangers(*sides, columns)
        )
        finer = [each for more, each in found.items() if more > columns and not each.needs_proof]
        if beyond_chance(*_left_over(*sides, [named := _with_ids(keys, ids), *finer], columns), columns):
            found[columns] = keys
        elif not same_namespace and beyond_chance(*_left_over(*sides, finer, columns), columns):
            found[columns] = named
    return [*found.values()]


def _left_over(ours: Side, others: Side, paired: Sequence[RowKeys], columns: Columns) -> tuple[Side, Side]:
    """Both sides without the rows that are paired already, which say nothing about the others."""
    known = [among(each.mine, each.theirs) & (each.mine != EMPTY) for each in paired]
    if not any(map(np.any, known)):
        return ours, others
    met = [among(each.theirs, each.mine) & (each.theirs != EMPTY) for each in paired]
    return Side.of(ours.records, columns, np.any(known, axis=0)), Side.of(others.records, columns, np.any(met, axis=0))
