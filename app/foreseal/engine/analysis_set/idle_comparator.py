"""Any model beats a comparator that was switched off, as one is where its column is all 0 or in other units."""

import numpy as np
import polars as pl

from foreseal.engine.analysis_set.covariates import actions
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.plans import ColumnComparator

_BY_CHANCE, _MOST_ROWS, _NEARLY_ALIKE = 0.001, 0.1, 0.02


def is_idle(spec: AnalysisSpec, rows: pl.DataFrame) -> bool:
    """Whether it acts on all or on none: at a cutoff that hardly parts the cohort, or in over a tenth of the rows."""
    if "comparator" not in rows.columns or "comparator" not in (acts := actions(spec, rows, spec.threshold)):
        return False
    rows = rows.with_columns(acts=acts["comparator"], differs=acts["comparator"] != acts["model"])
    fewer = min(acts["comparator"].mean(), 1 - acts["comparator"].mean())
    comparator = spec.plan.decision and spec.plan.decision.comparator
    has_cutoff = isinstance(comparator, ColumnComparator) and comparator.cutoff is not None
    if has_cutoff and fewer < _NEARLY_ALIKE < rows["differs"].sum() / rows.height - fewer:
        return True
    return any(_share_idle(rows, part) > _MOST_ROWS for part in ("site", "batch") if part in rows.columns)


def _share_idle(rows: pl.DataFrame, part: str) -> float:
    """Where the model decides nearly alike, the patients may explain it, and the model gains little."""
    counts = rows.group_by(part).agg(pl.len(), pl.col("acts", "differs").sum(), pl.col("patient").n_unique())
    size, acts, differs, patients = counts.drop(part).to_numpy().astype(float).T
    if (idle := (acts == 0) | (acts == size)).all():
        return 0
    usual = acts[~idle].sum() / size[~idle].sum()
    chance = np.where(acts == 0, 1 - usual, usual) ** patients
    return float(size[idle & (chance < _BY_CHANCE) & (differs > _NEARLY_ALIKE * size)].sum() / size.sum())
