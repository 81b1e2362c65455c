"""From an uploaded file to the table that its role calls for."""

from dataclasses import dataclass

from foreseal.schema.datasets import Dataset
from foreseal.schema.errors import BadData, TooLarge
from foreseal.schema.formats import Format
from foreseal.schema.models import Development
from foreseal.settings import Limits
from foreseal.tables.dates import parse_latest
from foreseal.tables.formats import read_grid
from foreseal.tables.grid import Source, Wanted, quote
from foreseal.tables.ids import check_ids, id_frame, repeats
from foreseal.tables.outcomes import Outcomes, extract_outcomes
from foreseal.tables.table import Table


@dataclass(frozen=True)
class Cohort:
    table: Table
    """The declared columns, less the outcome's."""
    patients: int
    outcomes: Outcomes | None


def read_cohort(source: Source, dataset: Dataset, limits: Limits) -> Cohort:
    columns, sealed = dataset.columns, dataset.outcome.columns
    wanted = Wanted(columns.declared, sealed) if dataset.outcomes_follow else Wanted([*columns.declared, *sealed])
    whole = _read(source, wanted, dataset.format, limits)
    table = whole.only(columns.declared)
    check_ids(table, columns.ids)
    for column in filter(None, (columns.date, *columns.recorded_at.values())):
        table.dates(column)
    patients = table.codes(columns.patient_id).n_unique()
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


def read_outcomes(source: Source, dataset: Dataset, limits: Limits) -> Outcomes:
    """A file of outcomes: one row a patient or, if it has the dataset's `record_id`, one a record."""
    patient, *record = dataset.columns.ids
    table = _read(source, Wanted([patient, *dataset.outcome.columns], record), dataset.format, limits)
    ids = _unique_ids(table, dataset, "outcome")
    return extract_outcomes(table, dataset.outcome, id_frame(table, ids))


def read_predictions(
    source: Source, dataset: Dataset, column: str, limits: Limits, form: Format | None = None
) -> Table:
    """The analyst's own file. The dataset's `format` describes the custodian's files, so it does not apply."""
    patient, *record = dataset.columns.ids
    table = _read(source, Wanted([patient, column], record), form or Format(), limits)
    _unique_ids(table, dataset, "prediction")
    table.numbers(column, ignoring=r"\s*%$")
    return table.withheld()  # It is scored again for whoever unblinds.


def read_development(source: Source, development: Development, limits: Limits) -> Table:
    declared = [name for name in (development.patient_id, development.site, development.date) if name]
    table = _read(source, Wanted(declared, others=True), development.format or Format(), limits)
    check_ids(table, [development.patient_id])
    if development.date:
        # Validation is known to follow development only if it follows the whole of the last day, month or year.
        table.read_dates(development.date, parse_latest)
    return table


def _read(source: Source, wanted: Wanted, form: Format, limits: Limits) -> Table:
    label = f"file {quote(source.name)}"
    try:
        grid = read_grid(source.content, wanted, form, limits)
        if grid.rows.is_empty():
            raise BadData("it has a header but no rows")
    except (BadData, TooLarge) as error:
        raise type(error)(f"{label}: {error}") from None
    return Table.from_grid(grid, form, label)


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
