"""The id columns of a file, and joins on them.

Ids are compared by their keys. Where each site numbers its own patients, a patient's id includes the site.
"""

from collections.abc import Sequence

import polars as pl

from foreseal.schema.errors import BadData
from foreseal.tables.keys import id_keys, lost_digits, without_zeros
from foreseal.tables.table import Table

_SUMMARY = r"(?i)^(?:(?:grand |sub)?totals?|average|mean):?$"
_MOST_SHARED_BETWEEN_SITES = 0.2
_MOST_LEFT_OVER = 0.1


def check_ids(table: Table, columns: Sequence[str]) -> None:
    """Refuses ids that are missing or damaged, since either could hide an overlap."""
    for column in columns:
        table.refuse(column, table.missing(column), "is missing, and every row needs an id")
        text = table.text(column)
        if not text.str.contains("[0-9]").all():
            table.refuse(column, text.str.contains(_SUMMARY), "labels a summary row, not a patient; delete the row")
            table.refuse(
                column,
                ~text.str.contains(r"[\p{L}\p{N}]"),
                "has no letter or digit, so is no id; give the row its id, or delete it if it is not a patient",
            )
        if table.has_plain_ids(column):
            continue
        table.refuse(
            column,
            _footnote(table, text),
            "seems to be a note under the table; delete the row, or move it up if it is a patient",
        )
        table.refuse(
            column,
            lost_digits(text),
            "is an id that a spreadsheet or float may have rounded; export it again from its source, as text",
        )
        table.require_known_encoding(column)
    if site := table.id_site:
        table.refuse(site, table.missing(site), "is missing, and with columns.ids_per_site the site is part of the id")
        table.require_known_encoding(site)


def _footnote(table: Table, ids: pl.Series) -> pl.Series:
    """Marks a last row such as `(24 rows)`: words, where no other id has a space, and nothing in any other column."""
    if len(ids) > 1 and ids.tail(1).str.contains(r"\s\p{L}").any():
        spaced = ids.str.contains(r"\s")
        if spaced.sum() == 1 and sum(not table.missing(column)[-1] for column in table.columns) == 1:
            return spaced
    return pl.repeat(False, len(ids), eager=True)


def check_ids_span_sites(table: Table, patient_id: str, site: str) -> None:
    """Asks what it means if many of a site's ids are at another site too: transfers, or sites that count from 1."""
    pairs = pl.DataFrame({"patient": table.codes(patient_id), "site": table.codes(site)})
    shared = pairs.filter(~table.missing(site)).unique().with_columns(shared=pl.col("patient").is_duplicated())
    if (shared.group_by("site").agg(pl.col("shared").mean())["shared"] > _MOST_SHARED_BETWEEN_SITES).any():
        raise BadData(
            f"{table.label}: over a fifth of one site's ids in '{patient_id}' are also at another site. Set "
            "columns.ids_per_site to true if each site numbers its own patients, "
            "or to false if these are the same people"
        )


def repeats(table: Table, columns: Sequence[str]) -> pl.Series:
    """Marks the rows whose ids an earlier row has."""
    codes = pl.DataFrame({str(place): table.codes(column) for place, column in enumerate(columns)})
    return codes.select(~pl.struct(pl.all()).is_first_distinct()).to_series()


def id_frame(table: Table, columns: Sequence[str]) -> pl.DataFrame:
    """The patient's id, and the record's and the site where they are needed, under names that every file shares."""
    roles = dict(zip(("patient", "record"), columns, strict=False)) | ({"site": table.id_site} if table.id_site else {})
    return pl.DataFrame({role: table.text(name) for role, name in roles.items()})


def match_rows(cohort: Table, columns: Sequence[str], ids: pl.DataFrame, what: str) -> pl.Series:
    """For each cohort row, the row of `ids` that has its ids, or null. `ids` has no repeats."""
    columns = columns[: 2 if "record" in ids.columns else 1]
    own = id_frame(cohort, columns)
    if own.equals(ids):
        return pl.int_range(cohort.height, dtype=pl.UInt32, eager=True)
    names = " and ".join(f"'{column}'" for column in [*columns, cohort.id_site] if column)
    found = _join(own, ids) if cohort.exact_ids else _join_by_key(own, ids, f"{what} and the cohort", names)
    if found.null_count() == len(found):
        raise BadData(f"no row of {what} matches the cohort on {names}; write the ids alike in both files")
    return found


def _join(own: pl.DataFrame, ids: pl.DataFrame) -> pl.Series:
    return own.join(ids.with_row_index("row"), on=own.columns, how="left", maintain_order="left")["row"]


def _join_by_key(own: pl.DataFrame, ids: pl.DataFrame, files: str, names: str) -> pl.Series:
    own, ids = (pl.DataFrame([id_keys(column) for column in side.iter_columns()]) for side in (own, ids))
    found = _join(own, ids)
    if not found.has_nulls():
        return found
    if (restored := _join_despite_lost_zeros(own, ids)) is not None:
        return restored
    _check_left_over(own, ids, found, files, names)
    return found


def _join_despite_lost_zeros(own: pl.DataFrame, ids: pl.DataFrame) -> pl.Series | None:
    """Where only one file has leading zeros, and without them every cohort row finds exactly one partner."""
    ours, theirs = {}, {}
    for role in own.columns:
        keys = own[role], ids[role]
        padded = [side for side in keys if side.str.contains("^0.").any()]
        lost = len(padded) == 1 and without_zeros(padded[0]).n_unique() == padded[0].n_unique()
        ours[role], theirs[role] = map(without_zeros, keys) if lost else keys
    found = _join(pl.DataFrame(ours), pl.DataFrame(theirs))
    return None if found.has_nulls() else found


def _check_left_over(own: pl.DataFrame, ids: pl.DataFrame, found: pl.Series, files: str, names: str) -> None:
    """Ids without a partner in both files at once were probably respelt. They must not pass as missing values."""
    ours = own.filter(found.is_null()).unique()
    theirs = ids.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(found.drop_nulls().implode()))
    bare = pl.all().str.strip_chars_start("0")
    if ours.select(bare).join(theirs.select(bare), on=own.columns, how="semi").height:
        raise BadData(f"{files} have values of {names} that differ only in leading zeros; write them alike in both")
    if found.count() and min(ours.height, theirs.height) > max(1, _MOST_LEFT_OVER * own.n_unique()):
        raise BadData(
            f"{files} agree only in part on {names}: {ours.height:,} ids are in the cohort alone, and "
            f"{theirs.height:,} in the other file alone. Write the ids alike in both. If those in the cohort truly "
            "have no value, give each of them a row with an empty cell"
        )
