"""Any model beats a comparator that was switched off, as one is where its column is all 0 or in other units."""

import numpy as np
import polars as pl

from foreseal.engine.analysis_set.covariates import actions
from foreseal.engine.spec import AnalysisSpec

_BY_CHANCE, _MOST_ROWS, _NEARLY_ALIKE = 0.001, 0.1, 0.02


def is_idle_in_part(spec: AnalysisSpec, rows: pl.DataFrame) -> bool:
    """Whether it acts on all or on none in over a tenth of the rows, taken by site or by batch, beyond chance."""
    parts = [name for name in ("site", "batch") if name in rows.columns]
    if (
        not parts
        or "comparator" not in rows.columns
        or "comparator" not in (acts := actions(spec, rows, spec.threshold))
    ):
        return False
    rows = rows.with_columns(acts=acts["comparator"], differs=acts["comparator"] != acts["model"])
    return any(_share_idle(rows, part) > _MOST_ROWS for part in parts)


def _share_idle(rows: pl.DataFrame, part: str) -> float:
    """Where the model decides nearly alike, the patients may explain it, and the model gains little."""
    counts = rows.group_by(part).agg(pl.len(), pl.col("acts", "differs").sum(), pl.col("patient").n_unique())
    size, acts, differs, patients = counts.drop(part).to_numpy().astype(float).T
    if (idle := (acts == 0) | (acts == size)).all():
        return 0
    usual = acts[~idle].sum() / size[~idle].sum()
    chance = np.where(acts == 0, 1 - usual, usual) ** patients
    return float(size[idle & (chance < _BY_CHANCE) & (differs > _NEARLY_ALIKE * size)].sum() / size.sum())
