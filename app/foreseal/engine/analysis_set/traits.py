"""The columns that describe the patients."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.column_summaries import ColumnSummaries
from foreseal.engine.analysis_set.counting import has_distinct
from foreseal.engine.analysis_set.covariates import NUMBERS_FROM
from foreseal.engine.rows import TRAIT
from foreseal.schema.errors import BadData
from foreseal.schema.matching import column_key
from foreseal.schema.study import Study
from foreseal.tables import Table

_MOST_COLUMNS, _MOST_LEVELS = 40, 20
_MOST_CELLS = 10_000_000
"""The traits are stored with the analysis set, so a very large cohort has fewer of them."""


def with_traits(
    study: Study, blind_set: BlindAnalysisSet, cohort: Table, development: Table | None
) -> BlindAnalysisSet:
    """Adds each usable column that holds numbers or a few levels, and its summary in the development list."""
    columns, listed = study.dataset.columns, study.model.development
    plan = study.plan
    labels = [*columns.ids, plan.design.unit, plan.design.trial.cluster if plan.design.trial else None]
    skipped = set(map(column_key, filter(None, [*labels, columns.date, *columns.recorded_at.values()])))
    names = {column_key(name): name for name in columns.usable if column_key(name) not in skipped}
    traits, developed, positions = {}, {}, blind_set.rows["position"]
    for name in list(names.values())[: min(_MOST_COLUMNS, _MOST_CELLS // cohort.height)]:
        if (values := _read(cohort, name)) is None:
            continue
        traits[TRAIT + name] = values if len(positions) == cohort.height else values.gather(positions)
        if development and listed and development.has(name):
            with suppress(BadData):  # words in place of numbers leave nothing to compare
                theirs = development.numbers(name) if values.dtype.is_float() else development.levels(name)
                summary = ColumnSummaries(study, development.codes(listed.patient_id), theirs).overall
                developed[name] = summary.model_dump(mode="json")
    return replace(blind_set, rows=blind_set.rows.with_columns(**traits), development=developed)


def _read(cohort: Table, column: str) -> pl.Series | None:
    with suppress(BadData):
        if has_distinct(numbers := cohort.numbers(column), NUMBERS_FROM):
            return numbers
    levels = cohort.levels(column)
    return None if has_distinct(levels, _MOST_LEVELS + 1) else levels
