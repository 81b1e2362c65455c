"""Whether two files share more rows than the coarseness of their columns explains.

If both files sample one population, a value that exactly two patients have is as likely to fall on any pair of them.
So of those values, the number with one patient in each file is binomial, and the values that fall twice within
a file measure the coarseness. That needs no model of how the columns depend on each other.

It takes about twenty copied rows to show, where the files are of a size. Fewer show if the columns are fine enough:
then a Poisson tail is used, with the chance of a match multiplied over columns that the others do not predict.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import bdtrc, pdtrc

from foreseal.integrity.linkage.pseudonyms import Hashes
from foreseal.integrity.linkage.records import EMPTY, Columns, Mask, Records, among

TAIL = 1e-6
MANY = 3
_PREDICTED = 0.5  # rank R-squared above which a column, such as a risk or a BMI, adds nothing to the others
_MARGIN = 10  # on the expected matches, for the dependence that remains
_WIDTH = 50  # columns that the estimate of fineness looks at

Counts = NDArray[np.int64]


def patients_contents(content: Hashes, patients: Hashes | None) -> Hashes:
    """The contents that are not empty, in order. Give `patients` where they repeat, so that each has a content once."""
    if patients is not None:
        content = content[pl.Series(content + patients).is_first_distinct().to_numpy()]
    ordered = np.sort(content)
    return ordered[ordered.searchsorted(np.uint64(EMPTY), "right") :]


@dataclass(frozen=True)
class FrequencyTable:
    """The distinct row contents of a file, in order, with how many patients have each: 1, 2 or `MANY`."""

    hashes: Hashes
    counts: NDArray[np.uint8]
    size: int
    pairs: int
    """How many of the counts are 2."""

    @classmethod
    def of(cls, content: Hashes, patients: Hashes | None) -> Self:
        ordered = patients_contents(content, patients)
        again = ordered[1:] == ordered[:-1]
        counts = np.ones(len(ordered), np.uint8)
        if not again.any():
            return cls(ordered, counts, len(ordered), 0)
        counts[:-1] += again
        counts[:-2] += again[:-1] & again[1:]
        first = np.concatenate([[True], ~again])
        counts = counts[first]
        return cls(ordered[first], counts, len(ordered), int(np.count_nonzero(counts == 2)))

    def shared_with(self, other: "FrequencyTable") -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """This file's count and the other's, for each content that both have."""
        if len(self.hashes) > len(other.hashes):
            return other.shared_with(self)[::-1]
        at = other.hashes.searchsorted(self.hashes)
        shared = other.hashes.take(at, mode="clip") == self.hashes
        return self.counts[shared], other.counts[at[shared]]


@dataclass(frozen=True)
class MatchCounts:
    """Of the contents that exactly two patients have, how many fall across the files and how many within one.

    Each field has an item for every file that one file is compared with.
    """

    across: Counts
    within: Counts
    share: NDArray[np.float64]
    """Of all pairs of patients, those that lie across the files."""

    @classmethod
    def of(
        cls,
        mine: FrequencyTable,
        met: NDArray[np.uint8],
        theirs: NDArray[np.uint8],
        file: Counts,
        sizes: Counts,
        pairs: Counts,
    ) -> Self:
        """`met`, `theirs` and `file` have an item for each shared content: both sides' counts, and whose it is."""
        across = np.bincount(file[(met == 1) & (theirs == 1)], minlength=len(sizes))
        spoilt = np.bincount(np.concatenate([file[met == 2], file[theirs == 2]]), minlength=len(sizes))
        pooled = (sizes + mine.size).astype(float)
        return cls(across, mine.pairs + pairs - spoilt, 2.0 * sizes * mine.size / np.maximum(pooled * (pooled - 1), 1))

    @classmethod
    def between(
        cls, mine: FrequencyTable, other: FrequencyTable, met: NDArray[np.uint8], theirs: NDArray[np.uint8]
    ) -> Self:
        """For one other file. `met` and `theirs` are what `shared_with` gives."""
        return cls.of(mine, met, theirs, np.zeros(len(met), np.int64), np.array([other.size]), np.array([other.pairs]))

    def too_many(self) -> Mask:
        """The files that are worth comparing in full."""
        return self.certain() | self.suspect() if self.across.any() else self.across > 0

    def certain(self) -> Mask:
        return (self.across > 0) & (bdtrc(self.across - 1, self.across + self.within, self.share) < TAIL)

    def expected(self) -> NDArray[np.float64]:
        """Chance matches across the files. It is doubled, since a few pairs within them make a rough guide."""
        return 2 * self.within * self.share / np.maximum(1 - self.share, TAIL)

    def suspect(self) -> Mask:
        """Enough matches to count, if the columns prove to be fine."""
        return (self.across > 1) & (pdtrc(self.across - 1, self.expected()) < TAIL)


@dataclass(frozen=True)
class Side:
    """The rows of one file that take part in a comparison, on some columns."""

    records: Records
    content: Hashes
    census: FrequencyTable

    @classmethod
    def of(
        cls, records: Records, columns: Columns, ignoring: Mask | None = None, patients: Hashes | None = None
    ) -> Self:
        """`patients` says whose each row is, where the ids do not."""
        content = records.content(columns)
        if ignoring is not None:
            content = np.where(ignoring, np.uint64(EMPTY), content)
        patients = records.patients if patients is None and records.repeats else patients
        return cls(records, content, FrequencyTable.of(content, patients))

    def rows_in(self, content: Hashes) -> Mask:
        return among(self.content, content[content != EMPTY])


def beyond_chance(mine: Side, theirs: Side, columns: Columns) -> bool:
    ours, others = mine.census, theirs.census
    if not ours.size or not others.size:
        return False
    tally = MatchCounts.between(ours, others, *ours.shared_with(others))
    if tally.certain().item() or not tally.suspect().item():
        return bool(tally.certain().item())
    expected = _MARGIN * ours.size * others.size * chance_of_a_match([mine.records, theirs.records], columns)
    return bool(pdtrc(tally.across.item() - 1, max(expected, tally.expected().item())) < TAIL)


def chance_of_a_match(files: Sequence[Records], columns: Columns) -> float:
    """That two patients agree on every numeric column."""
    return chance_of_agreeing(
        [pl.concat([side.sampled_numbers(column) for side in files]) for column in sorted(columns)[:_WIDTH]]
    )


def chance_of_agreeing(columns: Sequence[pl.Series]) -> float:
    """That two rows agree in all of them, counting only those that coarser ones do not predict."""
    pooled = [each.fill_null(np.inf) for each in columns]
    chance, counted = 1.0, [np.ones(len(pooled[0]))]
    for agreement, values in sorted(((_agreement(values), values) for values in pooled), key=lambda item: -item[0]):
        ranks = values.rank().to_numpy()
        known = np.column_stack(counted)
        residuals = ranks - known @ np.linalg.lstsq(known, ranks)[0]
        if residuals.var() > (1 - _PREDICTED) * ranks.var():
            chance *= agreement
            counted.append(ranks)
    return chance


def _agreement(values: pl.Series) -> float:
    """The chance that two draws, with replacement, are equal. It is never below 1 / n, however fine the values."""
    return float(((values.unique_counts().to_numpy() / len(values)) ** 2).sum())
