"""Which rows of two cohorts are the same patient: by id or, where ids changed, by content."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from foreseal.integrity.coincidence import TAIL, Side, beyond_chance
from foreseal.integrity.pseudonyms import Hashes
from foreseal.integrity.records import EMPTY, Columns, Mask, Records, among

SAME_PREDICTION = 1e-6  # the gap that saving a number, or scoring in single precision, can open


def column_choices(shared: Columns, predictions: Columns) -> set[Columns]:
    """The sets of columns to compare rows on. A new model changes the predictions; a new extract, the rest."""
    return {columns for columns in (shared, shared - predictions, shared & predictions) if columns}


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
        shared = mine.telling & theirs.telling
        for columns in sorted(column_choices(shared, predictions), key=sorted):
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
        # A row without a date could be of any time, so it counts as the latest.
        last = pl.col("date").cast(pl.Int64).fill_null(np.iinfo(np.int64).max).max().over("patient")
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
        """Whether, by some key, every shared patient or row has an equal prediction, and not by chance."""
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
    mine, theirs = (
        mine.join(theirs, on="key", how="semi").sort("value"),
        theirs.join(mine, on="key", how="semi").sort("value"),
    )
    nearest = mine.join_asof(
        theirs.with_columns(equal=True),
        on="value",
        by="key",
        strategy="nearest",
        tolerance=SAME_PREDICTION,
        check_sortedness=False,
    )
    agreed = nearest.group_by("key").agg(pl.col("equal").any())["equal"]
    if agreed.is_empty() or not agreed.all():
        return False
    shares = mine["value"].round(6).unique_counts().to_numpy() / mine.height
    return bool(float((shares**2).sum()) ** len(agreed) < TAIL)
