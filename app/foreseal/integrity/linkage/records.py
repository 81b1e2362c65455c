"""One file's rows, as the checks see them. No outcome is among them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.integrity.linkage.old_spellings import old_spellings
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


class ReadTable(Protocol):
    """What the checks need of `tables.Table`, which explains each method."""

    @property
    def columns(self) -> list[str]: ...
    @property
    def id_site(self) -> str | None: ...
    def text(self, column: str) -> pl.Series: ...
    def keys(self, column: str) -> pl.Series: ...
    def codes(self, column: str) -> pl.Series: ...
    def guessed(self, column: str) -> pl.Series: ...
    def has_zone(self, column: str) -> bool | None: ...
    def dates(self, column: str) -> pl.Series: ...
    def latest(self, column: str) -> pl.Series: ...
    def comparable(self, column: str) -> tuple[pl.Series, pl.Series]: ...


def column_set(names: Iterable[str | None]) -> Columns:
    return frozenset(column_key(name) for name in names if name)


def among(hashes: Hashes, others: Hashes) -> Mask:
    """Marks the hashes that are also in `others`."""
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
    """A cohort or a development list, with the columns that say who each row is."""

    cells: ReadTable
    patient_id: str
    date: str | None
    site: str | None
    columns: Columns
    """Those whose content can show that two rows are one."""
    namespace: str
    secret: bytes = field(repr=False)

    @cached_property
    def ids(self) -> pl.Series:
        """Each row's id as the file spells it."""
        return self.cells.text(self.patient_id)

    @cached_property
    def sites(self) -> pl.Series | None:
        """The key of each row's site, without the leading zeros that a spreadsheet drops from a code."""
        return None if self.site is None else self.cells.keys(self.site).str.strip_chars_start("0")

    @cached_property
    def patients(self) -> Hashes:
        """A hash of each row's patient, equal for the same patient in one namespace."""
        return self.pseudonyms(self.namespace)

    def pseudonyms(self, namespace: str) -> Hashes:
        """The keyed hash of each row's patient that is stored when they are exposed."""
        return self._hashes(namespace, with_site=self.cells.id_site is not None)

    def stored_pseudonyms(self, namespace: str) -> list[Hashes]:
        """Every hash under which this release or an earlier one may have stored each row's patient.

        `namespace` is the earlier dataset's, as it wrote it. That dataset may have spelt the id otherwise, and said
        otherwise about `ids_per_site`.
        """
        current = [self._hashes(namespace, with_site=with_site) for with_site in {False, self.site is not None}]
        if self.cells.id_site is None:
            current.append(self.at_any_site(namespace))
        old = old_spellings(self.ids, self._id_keys)
        return [*current, *(pseudonyms(spelling, namespace, self.secret) for spelling in old)]

    def at_any_site(self, namespace: str) -> Hashes:
        """What is also stored where ids are per site, so that a cohort whose ids are not can still be matched."""
        return pseudonyms("@\x00" + self._id_keys.str.strip_chars_start("0"), namespace, self.secret)

    def comparable_patients(self, other: "Records") -> tuple[Hashes, Hashes]:
        """A hash of each row's patient here and in `other`, whatever the two namespaces are.

        The site counts if either file numbers its patients by site, and both say where their patients are from.
        """
        with_site = bool((self.cells.id_site or other.cells.id_site) and self.site and other.site)
        return self._hashes(self.namespace, with_site=with_site), other._hashes(self.namespace, with_site=with_site)

    def bare_ids(self, namespace: str) -> Hashes:
        """A hash of each row's id without its site."""
        return self._hashes(namespace, with_site=False)

    def shares_id_with(self, other: "Records") -> Mask:
        """The rows whose patient is in `other` too. A row of `other` that has no site may be from any."""
        shared = among(*self.comparable_patients(other))
        if self.cells.id_site and other.sites is not None and other.sites.has_nulls():
            ours, theirs = (records.bare_ids(self.namespace) for records in (self, other))
            return shared | among(ours, theirs[other.sites.is_null().to_numpy()])
        return shared

    @cached_property
    def _id_keys(self) -> pl.Series:
        return self.cells.keys(self.patient_id)

    @cached_property
    def _hashed(self) -> dict[tuple[str, bool], Hashes]:
        return {}

    def _hashes(self, namespace: str, *, with_site: bool) -> Hashes:
        if (which := (namespace.casefold(), with_site)) not in self._hashed:
            keys = self._id_keys
            if with_site and self.sites is not None:
                keys = "@" + self.sites.fill_null("") + "\x00" + keys.str.strip_chars_start("0")
            self._hashed[which] = pseudonyms(keys, namespace, self.secret)
        return self._hashed[which]

    @cached_property
    def repeats(self) -> bool:
        """Whether any patient has more than one row."""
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
        """Patients are counted as the analysis counts them: in one file, `007` and `7` are two."""
        patients = self.cells.codes(self.patient_id).filter(rows).n_unique() if self.repeats else int(rows.sum())
        return Count(patients, int(rows.sum()))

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
