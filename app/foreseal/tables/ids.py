"""The id columns of a file, and exact joins on them."""

from collections.abc import Sequence

import polars as pl

from foreseal.schema.errors import BadData
from foreseal.tables.table import Table

_NOT_IDS = {
    r"^[0-9][0-9.,]*[eE]\+[0-9]{2}$": "is an id that a spreadsheet or float may have rounded; export it again as text",
    r"^[0-9]{1,3}(?:,[0-9]{3})+$": "is an id with thousands separators; export the column again without them",
    r"(?i)^(?:(?:grand |sub)?totals?|average|mean):?$": "labels a summary row, not a patient; delete the row",
}


def check_ids(table: Table, columns: Sequence[str]) -> None:
    for column in columns:
        table.refuse(column, table.missing(column), "is missing, and every row needs an id")
        text = table.text(column)
        if text.str.contains("|".join(f"(?:{pattern})" for pattern in _NOT_IDS)).any():
            for pattern, problem in _NOT_IDS.items():
                table.refuse(column, text.str.contains(pattern), problem)


def repeats(table: Table, columns: Sequence[str]) -> pl.Series:
    """Marks the rows whose ids an earlier row has."""
    codes = pl.DataFrame({str(place): table.codes(column) for place, column in enumerate(columns)})
    return codes.select(~pl.struct(pl.all()).is_first_distinct()).to_series()


def id_frame(table: Table, columns: Sequence[str]) -> pl.DataFrame:
    """The patient's id and, if there is one, the record's, under names that every file shares."""
    return pl.DataFrame({role: table.text(name) for role, name in zip(("patient", "record"), columns, strict=False)})


def match_rows(cohort: Table, columns: Sequence[str], ids: pl.DataFrame, what: str) -> pl.Series:
    """For each cohort row, the row of `ids` that has its ids, or null. `ids` has no repeats."""
    own = id_frame(cohort, columns[: ids.width])
    if own.equals(ids):
        return pl.int_range(cohort.height, dtype=pl.UInt32, eager=True)
    found = own.join(ids.with_row_index("row"), on=own.columns, how="left", maintain_order="left")["row"]
    if found.null_count() == len(found):
        names = " and ".join(f"'{column}'" for column in columns[: ids.width])
        raise BadData(f"no row of {what} matches the cohort on {names}; ids must be equal as text, leading zeros too")
    return found
