"""One file's rows, as the checks see them. No outcome is among them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.integrity.linkage.pseudonyms import Hashes, pseudonyms
from foreseal.integrity.wording import Count
from foreseal.schema.matching import column_key

Mask = NDArray[np.bool_]
Columns = frozenset[str]

EMPTY = 0
"""The content hash of a row that has no value in any of the columns."""

_SAMPLE = 2_000
_FINE_COLUMNS = 4
_SPARE_BITS = 16  # of a float's 52; the other 36 hold about 11 digits, which survive a spreadsheet's rounding to 15


class Cells(Protocol):
    @property
    def columns(self) -> list[str]: ...
    def text(self, column: str) -> pl.Series: ...
    def dates(self, column: str) -> pl.Series: ...
    def latest(self, column: str) -> pl.Series: ...
    def comparable(self, column: str) -> tuple[pl.Series, pl.Series]: ...


def column_set(names: Iterable[str | None]) -> Columns:
    return frozenset(column_key(name) for name in names if name)


def among(hashes: Hashes, others: Hashes) -> Mask:
    return pl.Series(hashes).is_in(pl.Series(others).implode()).to_numpy()


def _numbers_rows(values: pl.Series) -> bool:
    """Whether the values rise in equal steps, or are distinct whole numbers with few gaps."""
    if values.has_nulls() or len(values) < 3:
        return False
    start = values.head(_SAMPLE).to_numpy()
    if start[0] != start[1] and np.allclose(np.diff(start), start[1] - start[0], atol=0):
        return True
    dense = (start % 1 == 0).all() and np.ptp(values.to_numpy()) < 2 * len(values)
    return bool(dense) and values.n_unique() == len(values)


def _fineness(values: pl.Series) -> float:
    """The share of distinct values. Whole numbers score 0, since they are so often codes."""
    sample = values.gather_every(-(-len(values) // _SAMPLE))
    return sample.n_unique() / len(sample) if (sample % 1 != 0).any() else 0


@dataclass(frozen=True)
class Records:
    cells: Cells
    patient_id: str
    date: str | None
    site: str | None
    columns: Columns
    """Those whose content can show that two rows are one."""
    namespace: str
    secret: bytes = field(repr=False)

    @cached_property
    def ids(self) -> pl.Series:
        return self.cells.text(self.patient_id)

    @cached_property
    def patients(self) -> Hashes:
        """A hash of each row's patient, equal for equal ids in one namespace."""
        return self.pseudonyms(self.namespace)

    def pseudonyms(self, namespace: str) -> Hashes:
        """The keyed hash of each row's patient that is stored when they are exposed."""
        return pseudonyms(self.ids, namespace, self.secret)

    def stored_pseudonyms(self, namespace: str) -> list[Hashes]:
        """Every hash under which this release or an earlier one may have stored each row's patient."""
        return [self.pseudonyms(namespace)]

    @cached_property
    def repeats(self) -> bool:
        ordered = np.sort(self.patients)
        return bool((ordered[1:] == ordered[:-1]).any())

    @cached_property
    def dates(self) -> pl.Series:
        if self.date is None:
            return pl.repeat(None, len(self.ids), dtype=pl.Datetime("us"), eager=True)
        return self.cells.dates(self.date)

    @cached_property
    def informative_columns(self) -> Columns:
        """`columns` less any that merely numbers the rows, on which unrelated files would agree."""
        return frozenset(column for column in self.columns if not _numbers_rows(self.cells.comparable(column)[0]))

    @cached_property
    def high_cardinality(self) -> Columns:
        """The few measurements in which patients differ most, if at least half of their values are distinct."""
        shares = {column: _fineness(self.cells.comparable(column)[0]) for column in sorted(self.informative_columns)}
        finest = sorted(shares, key=shares.__getitem__, reverse=True)[:_FINE_COLUMNS]
        return frozenset(column for column in finest if shares[column] >= 0.5)

    def count(self, rows: Mask) -> Count:
        """Patients are counted by their ids as written: `007` and `7` are two."""
        return Count(self.ids.filter(rows).n_unique() if self.repeats else int(rows.sum()), int(rows.sum()))

    def whole_patients(self, rows: Mask) -> Mask:
        """Every row of each patient who has one of these."""
        return among(self.patients, self.patients[rows]) if rows.any() else rows

    def content(self, columns: Columns) -> Hashes:
        """A hash of each row's values. It is never stored, since polars' hash changes between versions."""
        cells = {column: self._cell_hashes(column) for column in sorted(columns)}
        frame = pl.DataFrame(cells)
        empty = frame.select(pl.all_horizontal(pl.all().is_null())).to_series()
        return np.where(empty.to_numpy(), np.uint64(EMPTY), frame.hash_rows().to_numpy())

    def _cell_hashes(self, column: str) -> pl.Series:
        numbers, words = self.cells.comparable(column)
        bits = (numbers.fill_null(0).to_numpy() + 0.0).view(np.uint64)  # adding 0 turns -0 into 0
        rounded = pl.Series((bits + np.uint64(1 << _SPARE_BITS - 1)) >> np.uint64(_SPARE_BITS))
        if not numbers.has_nulls():
            return rounded
        return pl.select(
            pl.when(numbers.is_not_null()).then(rounded).when(words.is_not_null()).then(words.hash())
        ).to_series()
