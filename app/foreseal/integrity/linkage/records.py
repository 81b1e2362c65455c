"""One file's rows, as the checks see them. No outcome is among them."""

import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray
from propcache import cached_property

from foreseal.integrity.linkage.id_forms import cores
from foreseal.integrity.linkage.old_spellings import old_spellings
from foreseal.integrity.linkage.pseudonyms import Hashes, keyed_hashes, loosened, pseudonyms
from foreseal.integrity.wording import Count
from foreseal.schema.matching import column_key

Mask = NDArray[np.bool_]
Columns = frozenset[str]
Conversion = Callable[[pl.Series], pl.Series]

EMPTY = 0
"""The content hash of a row that has no value in any of the columns."""

_SAMPLE = 2_000
_FINE_COLUMNS = 4
MOST_DECIMALS = 6
"""A column with more is taken not to have been rounded."""


class ReadTable(Protocol):
    """What the checks need of `tables.Table`, which explains each method."""

    @property
    def columns(self) -> list[str]: ...
    @property
    def id_site(self) -> str | None: ...
    @property
    def height(self) -> int: ...
    def missing(self, column: str) -> pl.Series: ...
    def text(self, column: str) -> pl.Series: ...
    def keys(self, column: str) -> pl.Series: ...
    def site_keys(self, column: str) -> pl.Series: ...
    def has_plain_ids(self, column: str) -> bool: ...
    def codes(self, column: str) -> pl.Series: ...
    def guessed(self, column: str) -> pl.Series: ...
    def has_zone(self, column: str) -> bool | None: ...
    def dates(self, column: str) -> pl.Series: ...
    def latest(self, column: str) -> pl.Series: ...
    def last_instants(self, column: str) -> pl.Series: ...
    def comparable(
        self, column: str, use: Callable[[pl.Series, pl.Series], pl.Series], rows: slice = ...
    ) -> pl.Series: ...


def column_set(names: Iterable[str | None]) -> Columns:
    return frozenset(column_key(name) for name in names if name)


def among(hashes: Hashes, others: Hashes) -> Mask:
    """Marks the hashes that are also in `others`."""
    return pl.Series(hashes).is_in(pl.Series(others).implode()).to_numpy()


def _numbers_rows(numbers: Callable[[slice], pl.Series]) -> bool:
    """Whether a column's values rise in equal steps, or are distinct whole numbers with few gaps."""
    start = numbers(slice(_SAMPLE)).to_numpy()
    if len(start) < 3:
        return False
    steady = start[0] != start[1] and np.allclose(np.diff(start), start[1] - start[0], atol=0)
    if not (steady or ((start % 1 == 0).all() and len(np.unique(start)) == len(start))):
        return False
    if (values := numbers(slice(None))).has_nulls():
        return False
    return bool(steady or (np.ptp(values.to_numpy()) < 2 * len(values) and values.n_unique() == len(values)))


def _fineness(sample: pl.Series) -> float:
    """The share of distinct values. Whole numbers score 0, since they are so often codes."""
    return sample.n_unique() / len(sample) if (sample % 1 != 0).any() else 0


def _hash_cells(numbers: pl.Series, words: pl.Series, seed: int, convert: Conversion | None) -> pl.Series:
    """A fraction counts in 32 bits, as many programs save it. Those survive a spreadsheet's rounding too."""
    exact = (convert(numbers) if convert else numbers).to_numpy()
    with np.errstate(over="ignore"):
        kept = np.where(exact == np.trunc(exact), exact, exact.astype(np.float32)) + 0.0  # adding 0 turns -0 into 0
    hashes = pl.Series(kept.view(np.uint64)).hash(seed)
    if not numbers.has_nulls():
        return hashes
    return pl.select(
        pl.when(numbers.is_not_null()).then(hashes).when(words.is_not_null()).then(words.cast(pl.String).hash(seed))
    ).to_series()


@dataclass(frozen=True)
class Records:
    """A cohort or a development list, with the columns that say who each row is.

    Only the pseudonyms may be stored. Every other hash is polars' own, which is quicker but changes between versions.
    """

    cells: ReadTable
    patient_id: str
    date: str | None
    site: str | None
    columns: Columns
    """Those whose content can show that two rows are one."""
    namespace: str
    secret: bytes = field(repr=False)
    aliases: Mapping[str, str] = field(default_factory=dict)
    """The file's own names for those of `columns` that it calls otherwise."""
    conversions: Mapping[str, Conversion] = field(default_factory=dict)
    """What is done to the numbers of some of `columns` before they are compared."""

    @cached_property
    def ids(self) -> pl.Series:
        """Each row's id as the file spells it."""
        return self.cells.text(self.patient_id)

    @cached_property
    def sites(self) -> pl.Series | None:
        """An Enum of the key of each row's site."""
        return None if self.site is None else self.cells.site_keys(self.site)

    @property
    def patients(self) -> Hashes:
        """A hash of each row's patient. It ignores the namespace, so that a mistyped one hides nobody."""
        return self._sited_ids if self.cells.id_site else self.bare_ids

    @cached_property
    def bare_ids(self) -> Hashes:
        """A hash of each row's id without its site."""
        return self._loose_ids.hash().to_numpy()

    @cached_property
    def numbered_ids(self) -> list[Hashes]:
        """A hash of each of the ids' `cores`. Strangers can share one."""
        return [
            np.where(each.str.len_bytes().to_numpy() > 0, each.hash().to_numpy(), self.bare_ids)
            for each in cores(self._loose_ids)
        ]

    def pseudonyms(self, namespace: str) -> Hashes:
        """The keyed hash of each row's patient that is stored when they are exposed."""
        return self._pseudonyms(namespace, with_site=self.cells.id_site is not None)

    def stored_pseudonyms(self, namespace: str) -> list[Hashes]:
        """Every hash but `at_any_site` under which this release or an earlier one may have stored each row's patient.

        `namespace` is the earlier dataset's, as it wrote it. That dataset may have spelt the id otherwise, and said
        otherwise about `ids_per_site`.
        """
        current = [self._pseudonyms(namespace, with_site=with_site) for with_site in {False, self.site is not None}]
        old = old_spellings(self.ids, self._id_keys)
        return [*current, *(pseudonyms(spelling, namespace, self.secret) for spelling in old)]

    def at_any_site(self, namespace: str) -> Hashes:
        """What is also stored where ids are per site, so that a cohort can be matched whatever it calls the sites."""
        return pseudonyms("@\x00" + self._id_keys.str.strip_chars_start("0"), namespace, self.secret)

    def comparable_patients(self, other: "Records") -> tuple[Hashes, Hashes]:
        """A hash of each row's patient here and in `other`, whatever the two namespaces are.

        The site counts if either file numbers its patients by site, and both say where their patients are from.
        """
        if (self.cells.id_site or other.cells.id_site) and self.site and other.site:
            return self._sited_ids, other._sited_ids
        return self.bare_ids, other.bare_ids

    def shares_id_with(self, other: "Records") -> Mask:
        """The rows whose patient is in `other` too. A row of `other` that has no site may be from any."""
        shared = among(*self.comparable_patients(other))
        if self.cells.id_site and other.sites is not None and other.sites.has_nulls():
            return shared | among(self.bare_ids, other.bare_ids[other.sites.is_null().to_numpy()])
        return shared

    def at_sites_of(self, rows: Mask) -> Mask:
        """Every row from the site of one of these rows."""
        assert self.sites is not None
        return self.sites.is_in(self.sites.filter(rows).unique().implode()).fill_null(False).to_numpy()

    def at_sites_unknown_to(self, other: "Records") -> Mask:
        """The rows from a site whose name `other` does not have."""
        assert self.sites is not None and other.sites is not None
        known = other.sites.unique().drop_nulls().cast(pl.String).cast(self.sites.dtype, strict=False).drop_nulls()
        return (~self.sites.is_in(known.implode())).fill_null(False).to_numpy()

    @cached_property
    def _id_keys(self) -> pl.Series:
        return self.cells.keys(self.patient_id)

    @cached_property
    def _loose_ids(self) -> pl.Series:
        keys = self._id_keys
        if not self.cells.has_plain_ids(self.patient_id):
            return loosened(keys)
        return keys.str.strip_chars_start("0") if keys.str.starts_with("0").any() else keys

    @cached_property
    def _sited_ids(self) -> Hashes:
        return self.ids_at(self._site_names)

    def ids_at(self, sites: pl.Series) -> Hashes:
        """What `patients` would be if the rows' sites had these keys."""
        return pl.DataFrame({"site": sites, "id": self.bare_ids}).hash_rows().to_numpy()

    @property
    def _site_names(self) -> pl.Series:
        assert self.sites is not None
        return self.sites.cast(pl.String).fill_null("")

    def _pseudonyms(self, namespace: str, *, with_site: bool) -> Hashes:
        if not with_site:
            return keyed_hashes(self._loose_ids, namespace, self.secret)
        sited = "@" + self._site_names + "\x00" + self._id_keys.str.strip_chars_start("0")
        return pseudonyms(sited, namespace, self.secret)

    @cached_property
    def repeats(self) -> bool:
        """Whether any patient has more than one row."""
        ordered = np.sort(self.patients)
        return bool((ordered[1:] == ordered[:-1]).any())

    @cached_property
    def dates(self) -> pl.Series:
        if self.date is None:
            return pl.repeat(None, self.cells.height, dtype=pl.Datetime("us"), eager=True)
        return self.cells.dates(self.date)

    @cached_property
    def informative_columns(self) -> Columns:
        """`columns` less any that merely numbers the rows, on which unrelated files would agree."""
        return frozenset(filter(self.is_informative, self.columns))

    def is_informative(self, column: str) -> bool:
        return not _numbers_rows(partial(self.numbers, column))

    @cached_property
    def high_cardinality(self) -> Columns:
        """The few measurements in which patients differ most, if at least half of their values are distinct."""
        shares = {column: _fineness(self.sampled_numbers(column)) for column in sorted(self.informative_columns)}
        finest = sorted(shares, key=shares.__getitem__, reverse=True)[:_FINE_COLUMNS]
        return frozenset(column for column in finest if shares[column] >= 0.5)

    def numbers(self, column: str, rows: slice) -> pl.Series:
        """The cell of each of those rows as a number, however it is written, or null."""
        numbers = self.cells.comparable(self.aliases.get(column, column), lambda numbers, _: numbers, rows)
        return self.conversions[column](numbers) if column in self.conversions else numbers

    def measurements(self, rows: pl.Series, columns: Columns | None = None) -> list[pl.Series]:
        """The `numbers` of those columns, or of every informative one, in the rows at those positions."""
        wanted = self.informative_columns if columns is None else columns
        return [self.numbers(column, slice(None)).gather(rows) for column in sorted(wanted)]

    def decimals(self, column: str) -> int | None:
        """To how many the column's numbers are given, or None if they are not rounded or there are none."""
        if not len(sample := self.sampled_numbers(column).drop_nulls().to_numpy()):
            return None
        unchanged = (np.allclose(sample.round(each), sample, rtol=1e-13, atol=0) for each in range(MOST_DECIMALS + 1))
        return next((each for each, same in enumerate(unchanged) if same), None)

    def is_empty(self, column: str) -> bool:
        return self.cells.missing(self.aliases.get(column, column)).all()

    def sampled_numbers(self, column: str) -> pl.Series:
        """Of some rows, at equal distances."""
        return self.numbers(column, slice(None, None, -(-self.cells.height // _SAMPLE)))

    def count(self, rows: Mask) -> Count:
        """Patients are counted as the analysis counts them: in one file, `007` and `7` are two."""
        count = int(np.count_nonzero(rows))
        if not count or not self.repeats:
            return Count(count, count)
        return Count(int(np.count_nonzero(np.bincount(self.cells.codes(self.patient_id).to_numpy()[rows]))), count)

    def whole_patients(self, rows: Mask) -> Mask:
        """Every row of each patient who has one of these."""
        return among(self.patients, self.patients[rows]) if rows.any() else rows

    def content(self, columns: Columns) -> Hashes:
        """A hash of each row's values: the sum of its cells' hashes, to which a missing cell adds nothing."""
        content = np.zeros(self.cells.height, np.uint64)
        for column in columns:
            content += self.cell_hashes(column)
        return content

    def cell_hashes(self, column: str, *, named: bool = True, convert: Conversion | None = None) -> Hashes:
        """Unless they are `named`, a value has the same hash in any column."""
        seed = zlib.crc32(column.encode()) if named else 0
        hashed = partial(_hash_cells, seed=seed, convert=self.conversions.get(column, convert))
        hashes = self.cells.comparable(self.aliases.get(column, column), hashed)
        return (hashes.fill_null(EMPTY) if hashes.has_nulls() else hashes).to_numpy()
