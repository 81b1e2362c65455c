"""A parsed file. Cells are text until a declared role asks for numbers, dates or levels."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields
from functools import cached_property, partial

import polars as pl

from foreseal.schema.base import Record
from foreseal.schema.errors import BadData
from foreseal.schema.formats import FileReading, Format
from foreseal.schema.matching import column_key
from foreseal.tables.archive import Archive, pack
from foreseal.tables.cells import Cells
from foreseal.tables.dates import Order, parse_dates, parse_latest
from foreseal.tables.faults import CellError
from foreseal.tables.grid import Grid, quote
from foreseal.tables.levels import encode_levels, merge_spellings
from foreseal.tables.numbers import Mark, hundredths, marks_shown, parse_numbers, parse_typed, read_with

_SAMPLE = 1000
_DATE_LIKE = "[0-9][^0-9]+[0-9]{2}"


class _Facts(Record):
    names: dict[str, str]
    """The file's spelling of each column, by its key."""
    height: int
    first_row: int
    format: Format
    semicolons: bool
    typed: list[str]
    sheet: str | None


class Table:
    """Errors name the file, the column and the row. They quote the cell only while its uploader is the reader."""

    def __init__(self, facts: _Facts, parts: Mapping[str, pl.Series], label: str, *, uploaded: bool) -> None:
        self._facts = facts
        self._parts = parts
        self._derived: dict[str, pl.Series] = {}
        self._uploaded = uploaded
        self.label = label

    @classmethod
    def from_grid(cls, grid: Grid, form: Format, label: str) -> "Table":
        """Takes the grid's columns out of it, so that a large file is not held twice."""
        names = {column_key(name): name for name in grid.columns}
        parts: dict[str, pl.Series] = {}
        for key, name in names.items():
            cells = vars(Cells.compact(grid.columns.pop(name)))
            parts |= {f"{part}:{key}": series for part, series in cells.items() if series is not None}
        height, first_row = len(grid.rows), grid.rows[0]
        if grid.rows[-1] != first_row + height - 1:
            parts["rows:"] = grid.rows
        facts = _Facts(
            names=names,
            height=height,
            first_row=first_row,
            format=form,
            semicolons=grid.semicolons,
            typed=[*map(column_key, grid.typed)],
            sheet=grid.sheet,
        )
        return cls(facts, parts, label, uploaded=True)

    @classmethod
    def from_bytes(cls, data: bytes, label: str) -> "Table":
        archive = Archive(data)
        return cls(_Facts.model_validate(archive.facts), archive, label, uploaded=False)

    def to_bytes(self) -> bytes:
        """Dates and codes that were worked out are stored too, so that nobody parses them again."""
        return pack(self._facts.model_dump(mode="json"), {**self._parts, **self._derived})

    @property
    def sheet(self) -> str | None:
        return self._facts.sheet

    @property
    def reading(self) -> FileReading:
        return FileReading(format=self._facts.format, sheet=self._facts.sheet)

    @property
    def columns(self) -> list[str]:
        return list(self._facts.names.values())

    @property
    def height(self) -> int:
        return self._facts.height

    def has(self, column: str) -> bool:
        return column_key(column) in self._facts.names

    def only(self, columns: Iterable[str]) -> "Table":
        keys = {column_key(column) for column in columns}
        names = {key: name for key, name in self._facts.names.items() if key in keys}
        parts = {name: part for name, part in self._parts.items() if name.partition(":")[2] in {"", *keys}}
        return Table(self._facts.model_copy(update={"names": names}), parts, self.label, uploaded=self._uploaded)

    def withheld(self) -> "Table":
        """The same table for other readers than its uploader."""
        return Table(self._facts, {**self._parts, **self._derived}, self.label, uploaded=False)

    def missing(self, column: str) -> pl.Series:
        cells = self._cells(column)
        return cells.spread(cells.values.is_null()).fill_null(True).alias(column)

    def text(self, column: str) -> pl.Series:
        """Trimmed, and null where missing."""
        cells = self._cells(column)
        return cells.spread(cells.spellings).alias(column)

    def numbers(self, column: str, *, ignoring: str | None = None) -> pl.Series:
        """Finite Float64. `ignoring` is a pattern for a sign that cells may carry beside the number."""
        cells = self._cells(column)

        def parse(text: pl.Series) -> pl.Series:
            bare = text.str.replace(ignoring, "") if ignoring else text
            typed = column_key(column) in self._facts.typed
            return parse_typed(bare) if typed else parse_numbers(bare, partial(self._mark, text))

        with self._naming(column):
            numbers = cells.values if cells.values.dtype == pl.Float64 else cells.read(parse)
        self.refuse(column, numbers.is_infinite() | numbers.is_nan(), "is infinite")
        return numbers.alias(column)

    def percents(self, column: str) -> pl.Series:
        """Percentages, with or without their sign, as fractions."""
        return hundredths(self.numbers(column, ignoring=r"\s*%$"))

    def dates(self, column: str) -> pl.Series:
        """Microseconds in UTC, without a zone."""
        return self.read_dates(column, parse_dates)

    def latest(self, column: str) -> pl.Series:
        """The last instant that each of `dates` can mean."""
        return self.read_dates(column, parse_latest, "latest")

    def read_dates(
        self, column: str, parse: Callable[[pl.Series, Order | None], pl.Series], part: str = "dates"
    ) -> pl.Series:
        """Settles how the column's dates are read: the method named `part` gives the same from then on."""
        order = self._facts.format.date_order
        with self._naming(column):
            return self._once(part, column, lambda cells: cells.read(lambda text: parse(text, order)))

    def codes(self, column: str) -> pl.Series:
        """UInt32 from 0, equal exactly where the text is. The numbers themselves mean nothing."""
        return self._once("codes", column, _number_distinct)

    def levels(self, column: str) -> pl.Series:
        """An Enum of the levels, in sort order, each under the first of its spellings."""
        cells = self._cells(column)
        return cells.spread(merge_spellings(cells.spellings)).alias(column)

    def encode(self, column: str, codes: Mapping[str, int]) -> pl.Series:
        """The code that a document gives each row's level; null for a level that it does not name."""
        return encode_levels(self.levels(column), codes)

    def comparable(self, column: str) -> tuple[pl.Series, pl.Series]:
        """For matching across files: the cells that are numbers, and the others in lower case. Dates become ISO."""
        cells = self._cells(column)
        try:
            return self.numbers(column), pl.repeat(None, self.height, dtype=pl.String, eager=True).alias(column)
        except BadData:
            text = cells.spellings
        numbers = read_with(text, "point").fill_null(read_with(text, "comma"))
        if numbers.null_count() == len(numbers) and text.head(_SAMPLE).str.contains(_DATE_LIKE).all():
            with suppress(CellError):
                text = parse_dates(text, self._facts.format.date_order).dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        numbers = numbers.set(numbers.is_infinite().fill_null(False), None)
        others = text.str.to_lowercase().set(numbers.is_not_null(), None)
        return cells.spread(numbers).alias(column), cells.spread(others).alias(column)

    def refuse(self, column: str, at: pl.Series, problem: str) -> None:
        """Raises BadData if `at` marks any row. `problem` completes a sentence about the cell."""
        if not at.any():
            return
        marked = at.arg_true()
        cell = self.text(column)[marked[0]] if self._uploaded else None
        more = f" ({len(marked):,} rows in all)" if len(marked) > 1 else ""
        raise BadData(
            f"{self.label}, column '{column}', row {self.row_number(marked[0])}{more}: "
            f"{'the value' if cell is None else quote(cell)} {problem}"
        )

    def row_number(self, position: int) -> int:
        """As a spreadsheet shows the file."""
        rows = self._parts.get("rows:")
        return self._facts.first_row + position if rows is None else int(rows[position])

    def _cells(self, column: str) -> Cells:
        if not self.has(column):
            raise BadData(f"{self.label} has no column '{column}'")
        key = column_key(column)
        optional = (self._parts.get(f"{part.name}:{key}") for part in fields(Cells)[1:])
        return Cells(self._parts[f"values:{key}"], *optional)

    def _once(self, part: str, column: str, derive: Callable[[Cells], pl.Series]) -> pl.Series:
        name = f"{part}:{column_key(column)}"
        found = self._parts.get(name, self._derived.get(name))
        if found is None:
            found = self._derived[name] = derive(self._cells(column))
        return found.alias(column)

    @contextmanager
    def _naming(self, column: str) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            self.refuse(column, error.at, str(error))
            raise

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
    def _marks_shown(self) -> set[Mark]:
        return marks_shown(self._cells(key).spellings for key in self._facts.names if key not in self._facts.typed)


def _number_distinct(cells: Cells) -> pl.Series:
    text = cells.spellings
    # Most cohorts have one row a patient, which hashes show faster than a sort does.
    if not text.has_nulls() and text.hash().n_unique() == len(text):
        return cells.spread(pl.int_range(len(text), dtype=pl.UInt32, eager=True))
    return cells.spread((text.rank("dense") - 1).cast(pl.UInt32))
