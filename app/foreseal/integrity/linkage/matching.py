"""Which rows of two cohorts are the same patient: by id or, where ids changed, by content."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from foreseal.integrity.linkage.chance_agreement import TAIL, Side, beyond_chance
from foreseal.integrity.linkage.pseudonyms import Hashes
from foreseal.integrity.linkage.records import EMPTY, Columns, Mask, Records, among

_DAY = 86_400 * 10**6  # microseconds
SAME_PREDICTION = 1e-6  # the gap that saving a number, or scoring in single precision, can open


def column_choices(mine: Records, theirs: Columns, predictions: Columns) -> set[Columns]:
    """The sets of columns to compare rows on. A new model changes the predictions, and a new extract can change any."""
    if not mine.columns & theirs:
        return set()
    shared = mine.informative_columns & theirs
    alone = [frozenset([column]) for column in shared & mine.high_cardinality]
    return {columns for columns in (shared, shared - predictions, shared - mine.high_cardinality, *alone) if columns}


@dataclass(frozen=True)
class Keys:
    """One way to recognise a row: a hash for each row on either side."""

    mine: Hashes
    theirs: Hashes

    def meeting(self, their_rows: Mask) -> Mask:
        keys = self.theirs[their_rows]
        return among(self.mine, keys[keys != EMPTY])


@dataclass(frozen=True)
class Link:
    mine: Records
    their_patients: Hashes
    their_dates: pl.Series
    keys: list[Keys]
    """By id first, then by each set of columns on which the files agree beyond chance."""
    copies: list[Keys]
    """Keys that are equal where a row of mine repeats the content of one of theirs."""

    @classmethod
    def between(cls, mine: Records, theirs: Records, predictions: Columns) -> Self:
        keys, copies = [Keys(mine.patients, theirs.patients)], []
        shared = mine.informative_columns & theirs.informative_columns
        for columns in sorted(column_choices(mine, theirs.informative_columns, predictions), key=sorted):
            ours, others = Side.of(mine, columns), Side.of(theirs, columns)
            if columns == shared:
                copies.append(Keys(_with_patient(ours), _with_patient(others)))
            if beyond_chance(*_strangers(ours, others, columns), columns):
                keys.append(Keys(ours.content, others.content))
                if columns == shared:
                    copies.append(keys[-1])
        return cls(mine, theirs.patients, theirs.dates, keys, copies)

    @classmethod
    def within(cls, records: Records) -> Self:
        """A cohort's link to itself, within which nobody counts as returning."""
        by_id = Keys(records.patients, records.patients)
        return cls(records, records.patients, records.dates, [by_id], [by_id])

    @classmethod
    def by_id(cls, mine: Records, patients: Hashes, last_dates: pl.Series) -> Self:
        """To patients of whom nothing else is left."""
        return cls(mine, patients, last_dates, [Keys(mine.patients, patients)], [])

    def shared(self, their_rows: Mask | None = None) -> Mask:
        """My rows whose patient has one of those rows, or any row of theirs."""
        rows = np.ones(len(self.their_patients), bool) if their_rows is None else their_rows
        return self.mine.whole_patients(np.logical_or.reduce([keys.meeting(rows) for keys in self.keys]))

    def returning(self, my_rows: Mask, their_rows: Mask) -> Mask:
        """Of `my_rows`, those of patients whose rows all come after, and do not repeat, theirs."""
        theirs = pl.DataFrame({"patient": self.their_patients, "date": self.their_dates})
        # A date without a time could be of any time that day, and a row without a date of any time at all.
        instant = pl.col("date").cast(pl.Int64)
        latest = pl.when(instant % _DAY == 0).then(instant + _DAY - 1).otherwise(instant)
        last = latest.fill_null(np.iinfo(np.int64).max).max().over("patient")
        until = theirs.filter(their_rows).select(last).to_series()
        limit = np.full(len(my_rows), np.iinfo(np.int64).min)
        for keys in self.keys:
            by_key = pl.DataFrame({"key": keys.theirs[their_rows], "until": until}).filter(pl.col("key") != EMPTY)
            by_key = by_key.group_by("key").max()
            found = pl.DataFrame({"key": keys.mine}).join(by_key, on="key", how="left", maintain_order="left")
            limit = np.maximum(limit, found["until"].fill_null(np.iinfo(np.int64).min).to_numpy())
        mine = pl.DataFrame({"patient": self.mine.patients, "date": self.mine.dates.cast(pl.Int64), "limit": limit})
        later = mine.select(pl.col("date") > pl.col("limit").max().over("patient")).to_series().fill_null(False)
        old = np.logical_or.reduce([~later.to_numpy(), *(keys.meeting(their_rows) for keys in self.copies)])
        return my_rows & ~self.mine.whole_patients(old & my_rows)

    def same_predictions(self, mine: pl.Series, theirs: pl.Series) -> bool:
        """Whether, by some key, the predictions are equal on every shared row, and not by chance."""
        return any(_agree(_predictions(keys.mine, mine), _predictions(keys.theirs, theirs)) for keys in self.keys)


def _with_patient(side: Side) -> Hashes:
    return np.where(side.content == EMPTY, side.content, side.content ^ side.records.patients)


def _strangers(ours: Side, others: Side, columns: Columns) -> tuple[Side, Side]:
    """Without the rows that agree under one id: they say nothing about rows under other ids."""
    ours_known, others_known = _with_patient(ours), _with_patient(others)
    known = among(ours_known, others_known)
    if not known.any():
        return ours, others
    return Side.of(ours.records, columns, known), Side.of(others.records, columns, among(others_known, ours_known))


def _predictions(keys: Hashes, values: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"key": keys, "value": values}).drop_nulls().filter(pl.col("key") != EMPTY)


def _agree(mine: pl.DataFrame, theirs: pl.DataFrame) -> bool:
    """Under each key, every row of the side that has fewer must have its equal; with as many, the sums must agree."""
    totals = [side.group_by("key").agg(rows=pl.len(), total=pl.col("value").sum()) for side in (mine, theirs)]
    shared = totals[0].join(totals[1], on="key")
    mine, theirs = (side.join(shared, on="key", how="semi").sort("value") for side in (mine, theirs))
    nearest = mine.join_asof(
        theirs.with_columns(equal=True),
        on="value",
        by="key",
        strategy="nearest",
        tolerance=SAME_PREDICTION,
        check_sortedness=False,
    )
    shared = shared.join(nearest.group_by("key").agg(pl.col("equal").sum()), on="key")
    rows, their_rows = shared["rows"].to_numpy(), shared["rows_right"].to_numpy()
    sums_agree = np.abs((shared["total"] - shared["total_right"]).to_numpy()) <= SAME_PREDICTION * rows
    agreed = (shared["equal"].to_numpy() >= np.minimum(rows, their_rows)) & (sums_agree | (rows != their_rows))
    if shared.is_empty() or not agreed.all():
        return False
    collision = ((mine["value"].round(6).unique_counts().to_numpy() / mine.height) ** 2).sum()
    tries = np.where(rows == their_rows, 1, np.maximum(rows, their_rows))
    return bool(np.prod(np.minimum(collision * tries, 1)) < TAIL)
