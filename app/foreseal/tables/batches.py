"""Adding a batch of new patients to a cohort. The earlier rows keep their places, so earlier looks still fit."""

from dataclasses import replace

import polars as pl

from foreseal.schema.datasets import Dataset
from foreseal.tables.outcome_values import OutcomeValues
from foreseal.tables.outcomes import OutcomeIndex, Outcomes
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
    earlier, added = (_row_for_row(each, dataset) for each in (cohort, batch))
    index = replace(
        added.index,
        missing=pl.concat([earlier.index.missing, added.index.missing]),
        below_limit=earlier.index.below_limit or added.index.below_limit,
        zoned=added.index.zoned if earlier.index.zoned is None else earlier.index.zoned,
    )
    values = OutcomeValues(pl.concat([earlier.values.rows, added.values.rows]))
    return Cohort(table, patients.n_unique(), Outcomes(index, values))


def _row_for_row(cohort: Cohort, dataset: Dataset) -> Outcomes:
    assert cohort.outcomes is not None
    index, rows = cohort.outcomes.index, cohort.outcomes.index.locate(cohort.table, dataset)
    values = pl.DataFrame([column.gather(rows) for column in cohort.outcomes.values.rows])
    return Outcomes(OutcomeIndex(None, rows.is_null(), index.below_limit, zoned=index.zoned), OutcomeValues(values))
