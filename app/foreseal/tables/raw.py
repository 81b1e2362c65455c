"""What the reader of each file format is asked for, and what it gives back."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import polars as pl
from propcache import cached_property

from foreseal.schema.errors import BadData, TooLarge
from foreseal.schema.formats import FileReading
from foreseal.schema.matching import column_key
from foreseal.settings import Limits

HEADER_ROWS = 100
"""How far down a file its header may be."""

_CELL_BYTES = 4
"""What a cell counts towards the limit on a file's unpacked size, even if it is empty."""


@dataclass(frozen=True)
class Source:
    """An uploaded file. Its name is used in messages, and says nothing about its format."""

    name: str
    content: bytes


@dataclass(frozen=True)
class RawTable:
    """The requested columns of a file, under their names in its header, before any cell is interpreted."""

    columns: dict[str, pl.Series]
    """Text or, from a format that has types, also numbers and dates."""
    rows: pl.Series
    """The number of each row as a spreadsheet shows it, counting titles, the header and blank rows."""
    reading: FileReading
    typed: Sequence[str] = ()
    """The columns that the file held as numbers, to which no decimal comma applies."""


@dataclass(frozen=True)
class ColumnRequest:
    """The columns to read. The required ones also tell the header from the lines above it."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    others: bool = False
    """Whether to read every other named column too."""
    identifiers: Sequence[str] = ()
    """The columns that name a patient, a record or a site. They are never taken for measurements."""

    def names(self, column: str) -> bool:
        """Whether the column is asked for by name."""
        return column_key(column) in map(column_key, (*self.required, *self.optional))

    def identifies(self, column: str) -> bool:
        return column_key(column) in map(column_key, self.identifiers)

    def score(self, row: Iterable[str]) -> int:
        """How many of the required columns a row names or, if none is known yet, how many words it has."""
        if not self.required:
            return len({cell for cell in row if any(map(str.isalpha, cell))})
        return len(self._required_keys.intersection(map(column_key, row)))

    @cached_property
    def _required_keys(self) -> frozenset[str]:
        return frozenset(map(column_key, self.required))

    def locate(self, header: Sequence[str], limits: Limits) -> dict[str, int]:
        """The position of each column to read, under its name in the header."""
        check_columns(len(header), limits)
        keys = [column_key(cell) for cell in header]
        counts = Counter(keys)
        for name in self.required:
            if column_key(name) not in counts:
                raise BadData(_describe_absence(name, header))
        declared = {column_key(name): name for name in (*self.required, *self.optional)}
        for key, name in declared.items():
            if counts[key] > 1:
                raise BadData(f"{counts[key]} columns are named '{name}'; rename all but one")
        return {
            header[position].strip(): position
            for position, key in enumerate(keys)
            if key in declared or (self.others and key and counts[key] == 1)
        }


def quote(cell: str) -> str:
    """A cell as a message shows it: short, and with control characters spelt out."""
    return repr(cell if len(cell) <= 40 else cell[:40] + "...")


def check_columns(columns: int, limits: Limits) -> None:
    if columns > limits.columns:
        raise TooLarge(f"it has {columns:,} columns, and the limit is {limits.columns:,}")


def check_rows(rows: int, limits: Limits) -> None:
    if rows > limits.rows:
        raise TooLarge(f"it has more than {limits.rows:,} rows, which is the limit")


def check_unpacked(size: int, limits: Limits) -> None:
    if size > limits.file_bytes:
        raise TooLarge(f"it unpacks to more than {limits.file_bytes:,} bytes, which is the limit")


def check_cells(cells: int, limits: Limits) -> None:
    check_unpacked(cells * _CELL_BYTES, limits)


def blank_rows(columns: Iterable[pl.Series], height: int) -> pl.Series:
    """The positions of the rows that have no value. It stops at the first column that leaves none in doubt."""
    blank = pl.int_range(height, dtype=pl.UInt32, eager=True)
    for column in columns:
        cells = column if len(blank) == height else column.gather(blank)
        if cells.dtype == pl.String:
            doubtful = ~cells.is_between(pl.lit("!"), pl.lit("~")).fill_null(False)  # Far quicker than trimming all.
            if not doubtful.any():
                return blank.clear()
            blank = blank.filter(doubtful).filter(cells.filter(doubtful).str.strip_chars().fill_null("") == "")
        else:
            blank = blank.filter(cells.is_null())
        if blank.is_empty():
            break
    return blank


def keep_rows(
    columns: dict[str, pl.Series], first_row: int, height: int, blank: pl.Series
) -> tuple[dict[str, pl.Series], pl.Series]:
    """The columns without their blank rows, and the numbers of the rows that are left."""
    rows = pl.int_range(first_row, first_row + height, dtype=pl.UInt32, eager=True)
    if blank.is_empty():
        return columns, rows
    kept = pl.repeat(True, height, eager=True).scatter(blank, False)
    return {name: column.filter(kept) for name, column in columns.items()}, rows.filter(kept)


def _describe_absence(name: str, header: Sequence[str]) -> str:
    names = {column_key(cell): cell.strip() for cell in header if cell.strip()}
    if near := get_close_matches(column_key(name), [key for key in names if len(key) < 400], n=1):
        return f"it has no column '{name}'; the nearest is {quote(names[near[0]])}"
    shown = ", ".join(map(quote, list(names.values())[:12])) + (", ..." if len(names) > 12 else "")
    return f"it has no column '{name}'" + (f"; its header seems to be {shown}" if names else "")
