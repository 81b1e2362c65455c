"""From an uploaded file to the table that its role calls for."""

from dataclasses import dataclass

from foreseal.schema.datasets import Columns, Dataset
from foreseal.schema.errors import BadData, TooLarge
from foreseal.schema.formats import Format
from foreseal.schema.matching import column_key
from foreseal.schema.models import Development
from foreseal.settings import Limits
from foreseal.tables.formats import read_raw
from foreseal.tables.ids import check_ids, check_ids_span_sites, id_frame, repeats
from foreseal.tables.outcomes import Outcomes, check_same_clock, extract_outcomes
from foreseal.tables.raw import ColumnRequest, Source, quote
from foreseal.tables.table import Table


@dataclass(frozen=True)
class Cohort:
    table: Table
    """The declared columns, less the outcome's."""
    patients: int
    outcomes: Outcomes | None


def read_cohort(source: Source, dataset: Dataset, limits: Limits) -> Cohort:
    """The cohort's declared columns and, unless they are to follow, its outcomes."""
    columns, sealed = dataset.columns, dataset.outcome.columns
    required, optional = (columns.declared, sealed) if dataset.outcomes_follow else ([*columns.declared, *sealed], [])
    request = ColumnRequest(required, optional, identifiers=identifiers(columns))
    whole = _read(source, request, dataset.format, limits, _numbered_by_site(columns))
    check_ids(whole, columns.ids)
    table = whole.only(columns.declared)
    patients = table.count_ids(columns.patient_id)
    if columns.site and columns.ids_per_site is None and patients < table.height:
        check_ids_span_sites(table, columns.patient_id, columns.site)
    if columns.date:
        table.refuse_placeholder_dates(columns.date)
        table.has_zone(columns.date)  # stored with the table, so that the server need not decode the text
        for column in columns.recorded_at.values():
            table.refuse_placeholder_dates(column)
            check_same_clock(table, columns.date, table.has_zone(column), f"'{column}'")
    if not dataset.outcomes_follow:
        return Cohort(table, patients, extract_outcomes(whole, dataset.outcome, None))
    # Otherwise the report would say that outcomes arrived after the plan, though they were here before it.
    for column in filter(whole.has, sealed):
        whole.refuse(
            column,
            ~whole.missing(column),
            "is an outcome, but the dataset says outcomes_follow; remove the column, or that option",
        )
    return Cohort(table, patients, None)


def read_outcomes(source: Source, dataset: Dataset, limits: Limits, *, to_seal: bool = True) -> Outcomes:
    """A file of outcomes: one row a patient or, if it has the dataset's `record_id`, one a record."""
    table = _read_joined(source, dataset.columns, dataset.outcome.columns, dataset.format, limits)
    ids = _unique_ids(table, dataset, "outcome")
    return extract_outcomes(table, dataset.outcome, id_frame(table, ids), to_seal=to_seal)


def read_predictions(
    source: Source, dataset: Dataset, column: str, limits: Limits, form: Format | None = None
) -> Table:
    """The analyst's own file. The dataset's `format` describes the custodian's files, so it does not apply."""
    table = _read_joined(source, dataset.columns, [column], form or Format(), limits)
    _unique_ids(table, dataset, "prediction")
    table.numbers(column, ignoring=r"\s*%$")
    return table.withheld()  # It is scored again for whoever unblinds.


def read_development(source: Source, development: Development, limits: Limits) -> Table:
    """A model's development list, with every named column, since any may reveal a copied row."""
    naming = [name for name in (development.patient_id, development.site) if name]
    required = [*naming, development.date] if development.date else naming
    request = ColumnRequest(required, others=True, identifiers=naming)
    table = _read(source, request, development.format or Format(), limits)
    check_ids(table, [development.patient_id])
    if development.site:
        table.require_known_encoding(development.site)
    if development.date:
        table.refuse_placeholder_dates(development.date)
        # Validation is known to follow development only if it follows the whole of the last day, month or year.
        table.date_by_period_ends(development.date)
    return table


def identifiers(columns: Columns) -> list[str]:
    """The columns that name a patient, a record or a site."""
    return [*columns.ids, columns.site] if columns.site else columns.ids


def _numbered_by_site(columns: Columns) -> tuple[str, str] | None:
    if not columns.ids_per_site:
        return None
    if columns.site is None or column_key(columns.site) == column_key(columns.patient_id):
        raise BadData("columns.ids_per_site needs columns.site, the column that says where each patient was numbered")
    return columns.patient_id, columns.site


def _read_joined(source: Source, columns: Columns, values: list[str], form: Format, limits: Limits) -> Table:
    """A file whose rows are joined to the cohort's. It needs the site too, if that is part of a patient's id."""
    by_site = _numbered_by_site(columns)
    required = [*(by_site or [columns.patient_id]), *values]
    request = ColumnRequest(required, columns.ids[1:], identifiers=identifiers(columns))
    return _read(source, request, form, limits, by_site)


def _read(
    source: Source, request: ColumnRequest, form: Format, limits: Limits, by_site: tuple[str, str] | None = None
) -> Table:
    label = f"file {quote(source.name)}"
    try:
        raw = read_raw(source.content, request, form, limits)
        if raw.rows.is_empty():
            raise BadData("it has a header but no rows")
    except (BadData, TooLarge) as error:
        raise type(error)(f"{label}: {error}") from None
    return Table.from_raw(raw, request, label, by_site)


def _unique_ids(table: Table, dataset: Dataset, thing: str) -> list[str]:
    ids = [column for column in dataset.columns.ids if table.has(column)]
    check_ids(table, ids)
    record = dataset.columns.record_id
    if len(ids) > 1:
        advice = f"with the same '{record}'; keep one of them"
    else:
        advice = "and no record is named; " + (f"add the column '{record}'" if record else "declare columns.record_id")
    table.refuse(ids[0], repeats(table, ids), f"has a second {thing} here, {advice}")
    return ids
