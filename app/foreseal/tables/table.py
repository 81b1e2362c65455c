"""A parsed file's columns, read as the numbers, dates, ids or levels that their declared roles ask for."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl
from propcache import cached_property

from foreseal.schema.errors import BadData
from foreseal.schema.matching import column_key
from foreseal.tables.columns import StoredColumn
from foreseal.tables.dates import last_instants, parse_dates, parse_periods, shows_zone
from foreseal.tables.faults import CellError
from foreseal.tables.keys import all_plain, id_keys, level_keys, settle_thousands, without_zeros
from foreseal.tables.levels import encode_levels, merge_spellings
from foreseal.tables.missing import MissingMarks, placeholder_dates, undeclared_codes
from foreseal.tables.numbers import Mark, hundredths, marks_shown, parse_numbers, parse_typed, read_loosely, with_points
from foreseal.tables.stored_table import StoredTable

_SAMPLE = 1000
_DATE_LIKE = "[0-9][^0-9]+[0-9]{2}"
_LIKE_A_CODE = (
    "lies far from the column's other values, like a code for a missing one. If it is that, leave the cell empty. "
    "Listing the code in format.missing blanks it in every column, so do that only if none can truly hold it. If it is "
    "a measurement, write it with another digit, such as 999.01"
)
_LIKE_A_PLACEHOLDER = "looks like a placeholder for no date; leave the cell empty, or list it in format.missing"


class Table(StoredTable):
    def followed_by(self, later: "Table", identifiers: Collection[str]) -> "Table":
        """The rows of both, which have the same columns. Every cell keeps the meaning that it has in its own file."""
        parts: dict[str, pl.Series] = {}
        typed = []
        for key, name in self._facts.names.items():
            identifier, texts = key in map(column_key, identifiers), [self.text(name), later.text(name)]
            cells = pl.concat(map(settle_thousands, texts) if identifier else texts)
            if not identifier and cells.str.contains("[.,]").any():
                with suppress(BadData):  # each file has settled its own decimal mark
                    cells = with_points(cells, pl.concat([self.numbers(name), later.numbers(name)]))
                    typed.append(key)
            stored = vars(StoredColumn.compact(cells, MissingMarks(()), identifier=identifier))
            parts |= {f"{part}:{key}": series for part, series in stored.items() if series is not None}
            if f"dates:{key}" in (*self._parts, *self._derived):  # and its own order of day and month
                if {self.has_zone(name), later.has_zone(name)} == {True, False}:
                    raise BadData(f"{later.label}: '{name}' has a time zone in only one of the files")
                parts[f"dates:{key}"] = pl.concat([self.dates(name), later.dates(name)], rechunk=True)
                parts[f"latest:{key}"] = pl.concat([self.latest(name), later.latest(name)], rechunk=True)
        changes = {"height": self.height + later.height, "typed": typed, "reading": self.reading}
        return Table(self._facts.model_copy(update=changes), parts, self.label, uploaded=False)

    def numbers(self, column: str, *, ignoring: str | None = None) -> pl.Series:
        """Finite Float64. `ignoring` is a pattern for a sign that cells may carry beside the number."""
        with self._naming(column):
            return self._column(column).spread(self._numbers(column, ignoring)).alias(column)

    def measurements(self, column: str, *, ignoring: str | None = None, of_days: bool = False) -> pl.Series:
        """`numbers` whose size matters, so that a code for a missing one is refused."""
        numbers = self.numbers(column, ignoring=ignoring)
        self.refuse(column, undeclared_codes(numbers, of_days=of_days), _LIKE_A_CODE)
        return numbers

    def percents(self, column: str) -> pl.Series:
        """Percentages, with or without their sign, as fractions."""
        return hundredths(self.numbers(column, ignoring=r"\s*%$"))

    def dates(self, column: str) -> pl.Series:
        """Microseconds in UTC, without a zone."""
        return self._once("dates", column, lambda _: self._periods(column)[0])

    def latest(self, column: str) -> pl.Series:
        """The last instant that each of `dates` can mean."""
        return self._once("latest", column, lambda _: self._periods(column)[1])

    def last_instants(self, column: str) -> pl.Series:
        """`latest`, except that midnight among other times of day means just that."""
        return last_instants(self.dates(column), self.latest(column))

    def refuse_placeholder_dates(self, column: str) -> None:
        self.refuse(column, placeholder_dates(self.dates(column)), _LIKE_A_PLACEHOLDER)

    def date_by_period_ends(self, column: str) -> None:
        """From now on, `dates` gives the same as `latest` for this column."""
        self._derived[f"dates:{column_key(column)}"] = self.latest(column)

    def has_zone(self, column: str) -> bool | None:
        """Whether the column's dates are true instants, or else an unknown clock's. None if it has no dates."""

        def zoned(stored: StoredColumn) -> pl.Series:
            cells, declared = stored.for_dates, self._facts.format.time_zone is not None
            return pl.Series([(declared or shows_zone(cells)) if cells.count() else None], dtype=pl.Boolean)

        found: bool | None = self._once("zoned", column, zoned).item()
        return found

    def has_plain_ids(self, column: str) -> bool:
        """Whether the cells are only letters, digits and dashes, as most ids are. Those need far less work."""
        return self._once("plain", column, lambda stored: pl.Series([all_plain(stored.spellings)])).any()

    def keys(self, column: str) -> pl.Series:
        """The key of each id or site, which is equal for two spellings of it."""
        return self._column(column).spread(self._keys(column)).alias(column)

    def site_keys(self, column: str) -> pl.Series:
        """An Enum of `keys`, without the leading zeros that a spreadsheet drops from a code."""
        keys = without_zeros(self._keys(column))
        return self._column(column).spread(keys.cast(pl.Enum(keys.unique().drop_nulls()))).alias(column)

    def codes(self, column: str) -> pl.Series:
        """UInt32 from 0, equal exactly where the keys are. The numbers themselves mean nothing.

        Where each site numbers its own patients, one id at two sites has two codes.
        """

        def number(stored: StoredColumn) -> pl.Series:
            keys = stored.spellings if self.exact_ids else self._keys(column)
            codes = stored.spread(_number_distinct(keys))
            match self._facts.numbered_by_site:
                case (patient_id, site) if column_key(patient_id) == column_key(column):
                    return _number_distinct(codes.cast(pl.UInt64) * 2**32 + self.codes(site))
            return codes

        return self._once("codes", column, number)

    def count_ids(self, column: str) -> int:
        """How many distinct `codes` the column has."""
        return int(self.codes(column).to_numpy().max()) + 1

    def levels(self, column: str) -> pl.Series:
        """An Enum of the levels, in sort order, each under the first of its spellings."""
        stored = self._column(column)
        return stored.spread(merge_spellings(stored.spellings)).alias(column)

    def encode(self, column: str, codes: Mapping[str, int]) -> pl.Series:
        """The code that a document gives each row's level; null for a level that it does not name."""
        return encode_levels(self.levels(column), codes)

    def comparable(
        self, column: str, use: Callable[[pl.Series, pl.Series], pl.Series], rows: slice = slice(None)
    ) -> pl.Series:
        """For matching across files: what `use` makes of the cell of each of the rows. A missing cell may give null.

        It is given the distinct cells as two series: those that are numbers, and the keys of the others, with dates
        in ISO form.
        """
        if (key := column_key(column)) not in self._comparable:
            self._comparable[key] = self._numbers_and_words(column)
        made, index = use(*self._comparable[key]), self._parts.get(f"index:{key}")
        return (made[rows] if index is None else made.gather(index[rows])).alias(column)

    def guessed(self, column: str) -> pl.Series:
        """Marks the cells whose letters rest on a guess. Text that is not Unicode cannot show its encoding."""
        if self._facts.format.encoding or (self.reading.encoding or "utf").startswith("utf"):
            return pl.repeat(False, self.height, eager=True)
        return self.text(column).str.contains(r"[^\x00-\x7f]").fill_null(False)

    def require_known_encoding(self, column: str) -> None:
        """For a column that is compared with other files, where a wrong guess would hide an overlap."""
        self.refuse(
            column,
            self.guessed(column),
            "has a letter that depends on the encoding, and the file is not in UTF-8; "
            "give format.encoding, which is cp1252 for Windows in western Europe and the Americas",
        )

    def _keys(self, column: str) -> pl.Series:
        """Of each stored value, as are `_numbers` and `_numbers_and_words`."""
        return id_keys(self._column(column).spellings, known_plain=self.has_plain_ids(column))

    def _numbers(self, column: str, ignoring: str | None = None) -> pl.Series:
        numbers = self._parts[f"values:{self._key(column)}"]
        if numbers.dtype != pl.Float64:
            text = self._column(column).spellings
            bare = text.str.replace(ignoring, "") if ignoring else text
            typed = column_key(column) in self._facts.typed
            numbers = parse_typed(bare) if typed else parse_numbers(bare, partial(self._mark, text))
        if not (finite := numbers.is_finite()).all():
            raise CellError(~finite, "is infinite")
        return numbers

    def _numbers_and_words(self, column: str) -> tuple[pl.Series, pl.Series]:
        with suppress(CellError):
            return (numbers := self._numbers(column)), pl.Series(dtype=pl.Null).clear(len(numbers))
        text = self._column(column).spellings
        numbers = read_loosely(text)
        if numbers.null_count() == len(numbers) and text.head(_SAMPLE).str.contains(_DATE_LIKE).all():
            with suppress(CellError):
                text = parse_dates(text, self._facts.format).dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        numbers = numbers.set(numbers.is_infinite().fill_null(False), None)
        return numbers, level_keys(text).set(numbers.is_not_null(), None)

    def _periods(self, column: str) -> tuple[pl.Series, pl.Series]:
        """Both ends come from one reading, so both are kept."""
        stored, key = self._column(column), column_key(column)
        with self._naming(column):
            first, last = map(stored.spread, parse_periods(stored.for_dates, self._facts.format))
        self._derived |= {
            name: part for name, part in ((f"dates:{key}", first), (f"latest:{key}", last)) if name not in self._parts
        }
        return first, last

    def _mark(self, ambiguous: pl.Series) -> Mark | None:
        """The decimal mark that is declared, or else the one that the other columns or the separator show."""
        only_points = not ambiguous.str.contains(",", literal=True).any()
        if self._facts.format.decimal_mark:
            return self._facts.format.decimal_mark
        shown = self._marks_shown
        if only_points:
            return None if "comma" in shown else "point"
        if not shown and self._facts.semicolons:
            return "comma"
        return min(shown) if len(shown) == 1 else None

    @cached_property
    def _comparable(self) -> dict[str, tuple[pl.Series, pl.Series]]:
        return {}

    @cached_property
    def _marks_shown(self) -> set[Mark]:
        return marks_shown(self._column(key).spellings for key in self._facts.names if key not in self._facts.typed)


def _number_distinct(keys: pl.Series) -> pl.Series:
    # Most cohorts have one row a patient, which hashes show quickly.
    if not keys.has_nulls() and np.diff(np.sort(keys.hash().to_numpy())).all():
        return pl.int_range(len(keys), dtype=pl.UInt32, eager=True)
    row, key = pl.col("row"), pl.col("key")
    first = keys.to_frame("key").with_row_index("row").select(pl.when(key.is_not_null()).then(row.min().over(key)))
    begins = (first.to_series() == pl.int_range(len(keys), dtype=pl.UInt32, eager=True)).fill_null(False)
    return begins.cum_sum().gather(first.to_series()) - 1
