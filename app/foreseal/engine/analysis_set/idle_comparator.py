"""Any model beats a comparator that was switched off, as one is where its column is all 0 or in other units."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from foreseal.approval.metric_kinds import OVER_COMPARATOR
from foreseal.engine.analysis_set.covariates import actions
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.matching import column_key
from foreseal.schema.plans import ColumnComparator
from foreseal.schema.study import Study

_BY_CHANCE, _MOST_ROWS, _NEARLY_ALIKE, _SELDOM = 0.001, 0.1, 0.02, 0.003


def is_idle(spec: AnalysisSpec, rows: pl.DataFrame) -> bool:
    """Whether it acts on all or on none: at a cutoff that hardly parts the cohort, or in over a tenth of the rows."""
    if "comparator" not in rows.columns or "comparator" not in (acts := actions(spec, rows, spec.threshold)):
        return False
    rows = rows.with_columns(acts=acts["comparator"], differs=acts["comparator"] != acts["model"])
    return _has_idle_cutoff(spec, rows) or any(
        _share_idle(rows, part) > _MOST_ROWS for part in ("site", "batch") if part in rows.columns
    )


def lacks_an_input(study: Study, filled_in: Mapping[str, int], rows: int) -> bool:
    """Whether a model that is the comparator goes without a column, which the plan's own model does not need."""
    if study.comparator_model is None:
        return False
    own = set(map(column_key, study.model.predictor.inputs))
    inputs = (each for each in study.comparator_model.predictor.inputs if column_key(each) not in own)
    return any(filled_in.get(each, 0) > (1 - _MOST_ROWS) * rows for each in inputs)


def _has_idle_cutoff(spec: AnalysisSpec, rows: pl.DataFrame) -> bool:
    """A true rule may act on few, as in screening, but hardly ever on nearly all."""
    comparator = spec.plan.decision and spec.plan.decision.comparator
    by_decisions = any(each.metric in OVER_COMPARATOR - {"delta_auroc", "delta_brier"} for each in spec.plan.criteria)
    if not (by_decisions and isinstance(comparator, ColumnComparator) and comparator.cutoff is not None):
        return False
    acts, differs = rows.select(pl.col("acts", "differs").mean()).row(0)
    return bool(not _SELDOM <= acts <= 1 - _NEARLY_ALIKE and differs > min(acts, 1 - acts) + _NEARLY_ALIKE)


def _share_idle(rows: pl.DataFrame, part: str) -> float:
    """Where the model decides nearly alike, the patients may explain it, and the model gains little."""
    counts = rows.group_by(part).agg(pl.len(), pl.col("acts", "differs").sum(), pl.col("patient").n_unique())
    size, acts, differs, patients = counts.drop(part).to_numpy().astype(float).T
    if (idle := (acts == 0) | (acts == size)).all():
        return 0
    usual = acts[~idle].sum() / size[~idle].sum()
    chance = np.where(acts == 0, 1 - usual, usual) ** patients
    return float(size[idle & (chance < _BY_CHANCE) & (differs > _NEARLY_ALIKE * size)].sum() / size.sum())
