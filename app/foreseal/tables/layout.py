"""Where the header of a delimited file is, and how its cells are separated. The requested columns show both."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from foreseal.schema.errors import BadData
from foreseal.settings import MIB
from foreseal.tables.raw import HEADER_ROWS, ColumnRequest

_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    """It begins with an empty name if the rows begin with R's row names, for which the header has no cell."""
    header_row: int
    lines: int
    """Up to the header's end. A quoted cell can span several."""
    trailing_separator: bool = False
    """Whether rows end in a separator that the header lacks, as some exports write them."""


def find_layout(text: bytes, request: ColumnRequest) -> Layout:
    """The header is the first row that names most of the required columns, split so as to give the most cells."""
    head = text[:MIB].decode(errors="ignore")
    rank, layout = max((_best_header(head, mark, request) for mark in _SEPARATORS), key=lambda found: found[0])
    # Names and titles hold spaces too, so spaces are the separator only where no other will do.
    if rank[0] < len(request.required) or (not request.required and len(layout.header) == 1):
        spaced_rank, spaced = _best_header(head, " ", request)
        layout = spaced if spaced_rank[0] > rank[0] else layout
    return layout


def explain_fault(text: bytes, layout: Layout) -> BadData:
    """Finds the row at which the parser gave up, since its own error does not say."""
    lines = islice(io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="\n"), layout.lines, None)
    rows = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
    width, number = len(layout.header), layout.header_row
    try:
        for number, row in enumerate(rows, layout.header_row + 1):
            if any(row[width:]) or (len(row) > width + layout.trailing_separator and any(row)):
                first = number == layout.header_row + 1 and len(row) == width + 1
                return BadData(
                    f"row {number} has {len(row)} cells, but the header has {width}; "
                    f"a cell that holds {layout.separator!r} must be in double quotes"
                    + (", and a column of row names needs a cell in the header" if first else "")
                )
    except csv.Error:
        return BadData(f"row {number + 1} has a cell that opens with a double quote and does not end with one")
    return BadData("its double quotes do not pair up; save it again as CSV")


def _best_header(head: str, separator: str, request: ColumnRequest) -> tuple[tuple[int, int, int], Layout]:
    rows = list(islice(_leading_rows(head, separator), HEADER_ROWS)) or [([], 0)]
    ranks = []
    for index, (row, _) in enumerate(rows):
        score = request.score(row)
        ranks.append((score, -index if score else 0, len(row)))
        if request.required and score == len(request.required):
            break
    index = ranks.index(max(ranks))
    header, lines = rows[index]
    # The last of the leading rows may have been cut short.
    below = [row for row, _ in rows[index + 1 : -1] or rows[index + 1 :] if any(row)]
    one_longer = bool(below) and all(len(row) == len(header) + 1 for row in below)
    trailing = one_longer and not any(row[-1] for row in below)
    if one_longer and not trailing and _are_row_names(below, head.split("\n", lines)[-1], separator):
        header = ["", *header]
    return ranks[index], Layout(separator, header, index + 1, lines, trailing)


def _are_row_names(rows: list[list[str]], body: str, separator: str) -> bool:
    """R quotes its row names, or else they are row numbers. Between commas, a decimal comma would look the same."""
    names = [row[0] for row in rows]
    numbered = separator != "," and all(map(str.isdigit, names))
    quoted = body.startswith('"') and (separator != "," or names == [str(n + 1) for n in range(len(names))])
    return len(set(names)) == len(names) and (numbered or quoted)


def _leading_rows(head: str, separator: str) -> Iterator[tuple[list[str], int]]:
    head = re.sub("(?m)(?<! ) +$", "", head) if separator == " " else head
    reader = csv.reader((line[0] for line in re.finditer(r".*\n|.+", head)), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield row, reader.line_num
    except csv.Error:
        return
