"""Where the rows that were left out came from, and which values a model did without."""

import polars as pl
from scipy.special import bdtrc

from foreseal.approval.row_counts import MOST_MISSING
from foreseal.engine.analysis_set.counting import count_by, has_repeats
from foreseal.engine.analysis_set.predictions import scores_model
from foreseal.engine.analysis_set.subgroups import UNKNOWN, fits_a_report
from foreseal.engine.rows import GROUP
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Subgroup
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.results import Omissions
from foreseal.schema.study import Study
from foreseal.tables import Table

_MOST_NAMED = 100
"""Of one column's levels."""
_BY_CHANCE, _FEW_COPIES, _FINE = 0.001, 0.02, 1000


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


def is_clearly_too_many(lost: int, total: int) -> bool:
    """Whether over a tenth are lost, beyond chance."""
    return lost > 0 and bool(bdtrc(lost - 1, total, MOST_MISSING) < _BY_CHANCE)


def thinned_levels(study: Study, rows: pl.DataFrame, lost: pl.Series) -> list[Subgroup]:
    """The levels that a criterion judges, of whose `rows` clearly over a tenth are `lost`."""
    found, columns = dict[tuple[str, str], Subgroup](), AnalysisSpec(study).group_columns
    for scope in (each.scope for each in study.plan.criteria if each.scope and lost.any()):
        name = columns[column_key(scope.column)]
        named = {level_key(getattr(scope, each)) for each in ("level", "versus") if hasattr(scope, each)}
        gaps = dict(count_by(rows.filter(lost), GROUP + name).select("level", "rows").iter_rows())
        for level, size in large_levels(study, rows, GROUP + name).items():
            judged = level in gaps and level != UNKNOWN and (not named or level_key(level) in named)
            if judged and is_clearly_too_many(gaps[level], size):
                found[name, level] = Subgroup.model_construct(column=name, level=level)
    return list(found.values())


def copied_rows(study: Study, rows: pl.DataFrame) -> int:
    """A join to a table of diagnoses repeats the cases. Only fine predictions show that rows are copies."""
    design, columns = study.plan.design, study.dataset.columns
    if (
        design.records != "all"
        or design.unit
        or columns.record_id
        or "prediction" not in rows.columns
        or not has_repeats(rows)
    ):
        return 0
    alike = rows.group_by(pl.selectors.by_name("patient", "date", "prediction", "comparator", require_all=False)).len()
    copies, fine = rows.height - alike.height, 2 * alike["prediction"].n_unique() >= min(alike.height, _FINE)
    return copies if fine and alike["len"].n_unique() > 1 and copies > _FEW_COPIES * rows.height else 0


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
