"""Where the rows that were left out came from, and which values a model did without."""

import polars as pl

from foreseal.engine.analysis_set.counting import count_by
from foreseal.engine.analysis_set.predictions import scores_model
from foreseal.engine.analysis_set.subgroups import fits_a_report
from foreseal.engine.rows import GROUP
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Subgroup
from foreseal.schema.matching import column_key
from foreseal.schema.results import Omissions
from foreseal.schema.study import Study
from foreseal.tables import Table

_MOST_NAMED = 100
"""Of one column's levels."""


def describe_omissions(
    study: Study, cohort: Table, rows: pl.DataFrame, analysed: pl.Series, by_column: dict[str, int]
) -> Omissions:
    """`rows` are the whole cohort's, and `analysed` marks those that no exclusion removed."""
    models = [study.model if scores_model(study) else None, study.comparator_model]
    inputs = dict.fromkeys(column for model in models if model for column in model.predictor.inputs)
    filled = {column: int((cohort.missing(column) & analysed).sum()) for column in inputs}
    by_site, emptied = {}, []
    if not analysed.all():
        by_site = large_levels(study, rows.filter(~analysed), "site") if "site" in rows.columns else {}
        emptied = emptied_levels(study, rows, rows.filter(analysed))
    return Omissions(
        excluded_by_column=by_column or None,
        excluded_by_site=by_site or None,
        emptied=emptied or None,
        filled_in={column: count for column, count in filled.items() if count} or None,
    )


def emptied_levels(study: Study, before: pl.DataFrame, after: pl.DataFrame) -> list[Subgroup]:
    """The sites and subgroup levels that were large enough to name, and have no row left."""
    columns = {key: (name, GROUP + name) for key, name in AnalysisSpec(study).group_columns.items()}
    if (site := study.dataset.columns.site) and "site" in before.columns:
        columns.setdefault(column_key(site), (site, "site"))
    return [
        Subgroup(column=name, level=level)
        for name, column in columns.values()
        for level in large_levels(study, before.filter(~pl.col(column).is_in(after[column].unique().implode())), column)
    ]


def large_levels(study: Study, rows: pl.DataFrame, column: str) -> dict[str, int]:
    """The number of rows in each level that has enough patients to be named, in the levels' order."""
    large = count_by(rows, column).drop_nulls().filter(pl.col("patients") >= study.dataset.min_group_size)
    largest = large.sort("rows", "level", descending=True).head(_MOST_NAMED).sort("level")
    return {level: count for level, count, _ in largest.iter_rows() if fits_a_report(level)}
