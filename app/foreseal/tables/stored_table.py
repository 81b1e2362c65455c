"""A parsed file's cells, as they are stored. They are text until a role gives them a meaning."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import fields
from typing import Self

import polars as pl

from foreseal.schema.base import Record
from foreseal.schema.errors import BadData
from foreseal.schema.formats import FileReading, Format
from foreseal.schema.matching import column_key
from foreseal.tables.archive import Archive, pack
from foreseal.tables.columns import StoredColumn
from foreseal.tables.faults import CellError
from foreseal.tables.missing import SPREADSHEET_ERROR, MissingMarks
from foreseal.tables.raw import ColumnRequest, RawTable, quote


class _Facts(Record):
    """The stored header of a table. Release 0.1.0 wrote the fields that have no default."""

    names: dict[str, str]
    """The file's spelling of each column, by its key."""
    height: int
    first_row: int
    format: Format
    semicolons: bool
    """Spreadsheets separate cells with them where the decimal mark is a comma."""
    typed: list[str]
    sheet: str | None
    reading: FileReading | None = None
    numbered_by_site: tuple[str, str] | None = None
    """The columns of the patient's id and of the site, if each site numbers its own patients."""


class StoredTable:
    """Errors name the file, the column and the row. They quote the cell only while its uploader is the reader."""

    def __init__(self, facts: _Facts, parts: Mapping[str, pl.Series], label: str, *, uploaded: bool) -> None:
        self._facts = facts
        self._parts = parts
        self._derived: dict[str, pl.Series] = {}
        self._uploaded = uploaded
        self.label = label

    @classmethod
    def from_raw(
        cls, raw: RawTable, request: ColumnRequest, label: str, numbered_by_site: tuple[str, str] | None
    ) -> Self:
        """Takes the columns out of `raw`, so that a large file is not held twice."""

        def compact(name: str) -> dict[str, pl.Series]:
            identifier = request.identifies(name)
            marks = MissingMarks.of(raw.reading, identifier=identifier)
            stored = vars(StoredColumn.compact(raw.columns.pop(name), marks, identifier=identifier))
            return {f"{part}:{column_key(name)}": series for part, series in stored.items() if series is not None}

        names = {column_key(name): name for name in raw.columns}
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            parts = {name: part for column in pool.map(compact, names.values()) for name, part in column.items()}
        height, first_row = len(raw.rows), raw.rows[0]
        if raw.rows[-1] != first_row + height - 1:
            parts["rows:"] = raw.rows
        facts = _Facts(
            names=names,
            height=height,
            first_row=first_row,
            format=raw.reading.format,
            semicolons=raw.reading.separator == ";",
            typed=[*map(column_key, raw.typed)],
            sheet=raw.reading.sheet,
            reading=raw.reading,
            numbered_by_site=numbered_by_site,
        )
        table = cls(facts, parts, label, uploaded=True)
        for column in (*request.required, *filter(table.has, request.optional)):
            table._check_no_errors(column)
        return table

    @classmethod
    def from_bytes(cls, data: bytes, label: str) -> Self:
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
        return self._facts.reading or FileReading(format=self._facts.format, sheet=self._facts.sheet)

    @property
    def exact_ids(self) -> bool:
        """Whether release 0.1.0 stored the table. It counted and joined ids by their text, and that must not change."""
        return self._facts.reading is None

    @property
    def id_site(self) -> str | None:
        """The site column, if each site numbers its own patients."""
        return self._facts.numbered_by_site[1] if self._facts.numbered_by_site else None

    @property
    def columns(self) -> list[str]:
        return list(self._facts.names.values())

    @property
    def height(self) -> int:
        return self._facts.height

    def has(self, column: str) -> bool:
        return column_key(column) in self._facts.names

    def only(self, columns: Iterable[str]) -> Self:
        keys = {column_key(column) for column in columns}
        names = {key: name for key, name in self._facts.names.items() if key in keys}
        every = {**self._parts, **self._derived}
        parts = {name: part for name, part in every.items() if name.partition(":")[2] in {"", *keys}}
        return type(self)(self._facts.model_copy(update={"names": names}), parts, self.label, uploaded=self._uploaded)

    def withheld(self) -> Self:
        """The same table for other readers than its uploader."""
        return type(self)(self._facts, {**self._parts, **self._derived}, self.label, uploaded=False)

    def missing(self, column: str) -> pl.Series:
        stored = self._column(column)
        if not any(part is not None and part.has_nulls() for part in (stored.values, stored.index)):
            return pl.repeat(False, self.height, eager=True).alias(column)
        return stored.spread(stored.values.is_null()).fill_null(True).alias(column)

    def text(self, column: str) -> pl.Series:
        """Trimmed, and null where missing."""
        stored = self._column(column)
        return stored.spread(stored.spellings).alias(column)

    def written(self, column: str) -> pl.Series:
        """`text`, but with missing marks such as N/A as the file has them."""
        stored = self._column(column)
        text = stored.spellings
        return stored.spread(text if stored.marks is None else text.fill_null(stored.marks)).alias(column)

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

    def _check_no_errors(self, column: str) -> None:
        stored = self._column(column)
        if stored.values.dtype == pl.String and (errors := stored.values.str.contains(SPREADSHEET_ERROR)).any():
            self.refuse(
                column,
                stored.spread(errors),
                "is a spreadsheet's error; mend the cell or, if the value is unknown, list it in format.missing",
            )

    def _key(self, column: str) -> str:
        if (key := column_key(column)) not in self._facts.names:
            raise BadData(f"{self.label} has no column '{column}'")
        return key

    def _column(self, column: str) -> StoredColumn:
        key = self._key(column)
        optional = (self._parts.get(f"{part.name}:{key}") for part in fields(StoredColumn)[1:])
        return StoredColumn(self._parts[f"values:{key}"], *optional)

    def _once(self, part: str, column: str, derive: Callable[[StoredColumn], pl.Series]) -> pl.Series:
        name = f"{part}:{column_key(column)}"
        found = self._parts.get(name, self._derived.get(name))
        if found is None:
            found = self._derived[name] = derive(self._column(column))
        return found.alias(column)

    @contextmanager
    def _naming(self, column: str) -> Iterator[None]:
        """Turns an error about some of the stored values into one about their rows."""
        try:
            yield
        except CellError as error:
            self.refuse(column, self._column(column).spread(error.at), str(error))
            raise
