"""A cohort's ids and cells as small hashes, from which its rows can be hashed on any set of columns without its file.

Sketches only propose which cohorts to compare in full. They live in memory, and are never stored.
"""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foreseal.integrity.linkage.chance_agreement import FrequencyTable, MatchCounts
from foreseal.integrity.linkage.pseudonyms import Hashes
from foreseal.integrity.linkage.records import EMPTY, Columns, Records


@dataclass(frozen=True)
class Sketch:
    rows: int
    ids: Hashes
    """Without the site, and in every form in which another cohort may have the same patients."""
    patients: Hashes | None
    """None where every row is another patient."""
    cells: dict[str, NDArray[np.uint32]] = field(default_factory=dict)

    @classmethod
    def of(cls, records: Records) -> Self:
        return cls(
            records.cells.height, np.concatenate(records.numbered_ids), records.patients if records.repeats else None
        )

    def add(self, records: Records, columns: Columns) -> None:
        for column in columns - self.cells.keys():
            hashes = records.cell_hashes(column)
            self.cells[column] = hashes.astype(np.uint32) | (hashes != EMPTY)

    def frequencies(self, columns: Columns) -> FrequencyTable:
        """A row's hash is the sum of its cells', each times an odd number that stands for the column."""
        content = np.zeros(self.rows, np.uint64)
        for column in columns:
            factor = zlib.crc32(column.encode()) * 0x9E3779B97F4A7C15 % 2**64 | 1
            content += self.cells[column] * np.uint64(factor)
        return FrequencyTable.of(content, self.patients)

    @property
    def size(self) -> int:
        """In bytes."""
        return self.ids.nbytes + self.rows * (8 * (self.patients is not None) + 4 * len(self.cells))


class Comparison:
    """Compares one cohort with each of some others, on the same sets of columns and without an index."""

    def __init__(self, mine: Sketch, choices: Iterable[Columns]) -> None:
        tables = {columns: mine.frequencies(columns) for columns in sorted(choices, key=len)}
        # Only a content that one patient has can count as a copy.
        self._tables = {columns: table for columns, table in tables.items() if (table.counts == 1).any()}
        self._never_missing = {column for column in frozenset().union(*self._tables) if mine.cells[column].all()}

    def columns_needed(self, unmatched: Iterable[Columns]) -> Columns:
        """The columns that `shares_too_many` may read. It is empty if no row can match."""
        return frozenset().union(*self._open(list(unmatched)))

    def shares_too_many(self, theirs: Sketch, unmatched: Iterable[Columns]) -> bool:
        """`unmatched` are sets of columns on which the two are known to have no row in common."""
        known = list(unmatched)
        for columns in self._open(known):
            mine, other = self._tables[columns], theirs.frequencies(columns)
            met, their_counts = mine.shared_with(other)
            if not len(met):
                known.append(columns)
            elif MatchCounts.between(mine, other, met, their_counts).too_many().item():
                return True
        return False

    def _open(self, unmatched: list[Columns]) -> Iterator[Columns]:
        """Rows that differ on some columns differ on more too. Rows that lack all of those were never compared."""
        for columns in self._tables:
            if not any(fewer <= columns and fewer & self._never_missing for fewer in unmatched):
                yield columns
