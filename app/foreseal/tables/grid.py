"""What each file format is asked for and gives back: the declared columns, as text, under their header."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import polars as pl

from foreseal.schema.errors import BadData, TooLarge
from foreseal.schema.matching import column_key
from foreseal.settings import Limits

HEADER_ROWS = 100
"""How far down a file its header may be."""

_CELL_BYTES = 4
"""What a cell counts towards the limit on a file's unpacked size, even if it is empty."""


@dataclass(frozen=True)
class Source:
    name: str
    content: bytes


@dataclass(frozen=True)
class Grid:
    columns: dict[str, pl.Series]
    rows: pl.Series
    """The number of each row as a spreadsheet shows it, counting titles, the header and blank rows."""
    semicolons: bool = False
    """Spreadsheets separate cells with them where the decimal mark is a comma."""
    typed: Sequence[str] = ()
    """The columns with fractions that the file held as numbers. They are written here with points."""
    sheet: str | None = None
    """The one that was read, if the file is a workbook."""


@dataclass(frozen=True)
class Wanted:
    """The columns to read. The required ones also tell the header from the lines above it."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    others: bool = False
    """Whether to read every other named column too."""

    def score(self, row: Iterable[str]) -> int:
        """How many of the required columns a row names or, if none is known yet, how many words it has."""
        if not self.required:
            return len({cell for cell in row if any(map(str.isalpha, cell))})
        return len({column_key(name) for name in self.required} & {column_key(cell) for cell in row})

    def locate(self, header: Sequence[str], limits: Limits) -> dict[str, int]:
        """The position of each column to read, under its name in the header."""
        if len(header) > limits.columns:
            raise TooLarge(f"it has {len(header):,} columns, and the limit is {limits.columns:,}")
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


def check_rows(rows: int, limits: Limits) -> None:
    if rows > limits.rows:
        raise TooLarge(f"it has more than {limits.rows:,} rows, which is the limit")


def check_unpacked(size: int, limits: Limits) -> None:
    if size > limits.file_bytes:
        raise TooLarge(f"it unpacks to more than {limits.file_bytes:,} bytes, which is the limit")


def check_cells(cells: int, limits: Limits) -> None:
    check_unpacked(cells * _CELL_BYTES, limits)


def gather_rows(cells: pl.LazyFrame, positions: dict[str, int], first_row: int, limits: Limits) -> Grid:
    """The located columns of the rows that are not blank. The columns of `cells` are named by position."""
    filled = pl.any_horizontal(pl.exclude("row").str.strip_chars_start() != "")
    kept = (
        cells.with_row_index("row", first_row)
        .filter(filled)
        .select("row", *map(str, positions.values()))
        .head(limits.rows + 1)
        .collect(engine="streaming")
    )
    check_rows(kept.height, limits)
    return Grid({name: kept[str(position)] for name, position in positions.items()}, kept["row"])


def _describe_absence(name: str, header: Sequence[str]) -> str:
    names = {column_key(cell): cell.strip() for cell in header if cell.strip()}
    if near := get_close_matches(column_key(name), [key for key in names if len(key) < 400], n=1):
        return f"it has no column '{name}'; the nearest is {quote(names[near[0]])}"
    shown = ", ".join(map(quote, list(names.values())[:12])) + (", ..." if len(names) > 12 else "")
    return f"it has no column '{name}'" + (f"; its header seems to be {shown}" if names else "")
