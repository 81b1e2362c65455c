"""Adding a batch of new patients to a cohort. The earlier rows keep their places, so earlier looks still fit."""

from dataclasses import replace

import polars as pl

from foreseal.schema.datasets import Dataset
from foreseal.schema.errors import BadData
from foreseal.schema.matching import level_key
from foreseal.tables.keys import without_zeros
from foreseal.tables.outcome_values import OutcomeValues
from foreseal.tables.outcomes import Outcomes
from foreseal.tables.raw import quote
from foreseal.tables.reading import Cohort, identifiers


def with_batch(cohort: Cohort, batch: Cohort, dataset: Dataset) -> Cohort:
    """Both need their outcomes. The result holds them row for row, as if all had come in one file."""
    columns = dataset.columns
    table = cohort.table.followed_by(batch.table, identifiers(columns))
    patients, first = table.codes(columns.patient_id), cohort.table.height
    batch.table.refuse(
        columns.patient_id,
        patients.slice(first).is_in(patients.head(first).implode()),
        "is a patient whom the dataset has already, and a batch adds only new ones",
    )
    loose = without_zeros(table.keys(columns.patient_id))
    if table.id_site:
        loose = table.site_keys(table.id_site).cast(pl.String) + "\x00" + loose
    batch.table.refuse(
        columns.patient_id,
        loose.slice(first).is_in(loose.head(first).implode()),
        "is, but for leading zeros, a patient whom the dataset has already. Leave them out or, if they are someone "
        "else, give them another id",
    )
    earlier, added = (_row_for_row(each, dataset) for each in (cohort, batch))
    known, found = earlier.index.non_event, added.index.non_event
    if known and found and level_key(known) != level_key(found):
        raise BadData(
            f"{batch.table.label}: its outcomes have {quote(found)} where the dataset's have {quote(known)} for no "
            "event. Write that level the same way, and leave the cell empty where the outcome is not known yet"
        )
    index = replace(
        added.index,
        missing=pl.concat([earlier.index.missing, added.index.missing]),
        below_limit=earlier.index.below_limit or added.index.below_limit,
        zoned=added.index.zoned if earlier.index.zoned is None else earlier.index.zoned,
        non_event=known or found,
    )
    values = OutcomeValues(pl.concat([earlier.values.rows, added.values.rows]))
    return Cohort(table, patients.n_unique(), Outcomes(index, values))


def _row_for_row(cohort: Cohort, dataset: Dataset) -> Outcomes:
    assert cohort.outcomes is not None
    index, rows = cohort.outcomes.index, cohort.outcomes.index.locate(cohort.table, dataset)
    values = pl.DataFrame([column.gather(rows) for column in cohort.outcomes.values.rows])
    return Outcomes(replace(index, ids=None, missing=rows.is_null(), only_events=False), OutcomeValues(values))
