"""Figures that show predictions to be a copy of the outcome. They use plain ranks, without weights or censoring."""

import numpy as np
import polars as pl
from scipy.special import comb

from foreseal.approval.model_faults import COPY, FEWEST_FOR_A_COPY
from foreseal.engine.analysis.estimates import round_significant
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis_set.counting import count_patients

_BY_LUCK = 1e-3
"""A bound on the chance that some parts of a cohort are perfect, if they are only as good as the rest."""


def rank_correlation(cohort: AnalysisSet) -> float | None:
    """A copy of a value, or of an event's time, keeps its order however it was shrunk, shifted or logged."""
    rows = cohort.rows
    if "time" in rows.columns:
        rows = rows.filter(status=1).with_columns(value="time")
    if not {"prediction", "value"} <= set(rows.columns) or rows.is_empty():
        return None
    return round_significant(_spearman(rows))


def final_auroc(cohort: AnalysisSet) -> float | None:
    """A copy of the status looks less than perfect at a horizon, since the later events count as controls there."""
    if not {"prediction", "status"} <= set(cohort.rows.columns):
        return None
    ever = cohort.rows["status"] == 1
    if min(ever.sum(), (~ever).sum()) < FEWEST_FOR_A_COPY:
        return None
    return round_significant(_auroc(cohort.rows["prediction"], ever))


def copied_parts(rows: pl.DataFrame, parts: dict[str, pl.DataFrame], horizon: float | None) -> list[str]:
    """Those of the `parts` of the rows whose predictions are a copy, if luck cannot explain them."""
    found: set[str] = set()
    for outcome in _forms_of_outcome(rows, horizon) if "prediction" in rows.columns else ():
        fits = {name: _fit(part, outcome) for name, part in parts.items()}
        perfect = {name: pairs for name, (fit, pairs) in fits.items() if fit >= COPY}
        if sum(perfect.values()) >= FEWEST_FOR_A_COPY:
            others = [(fit, pairs) for fit, pairs in fits.values() if pairs and fit < COPY] or [_fit(rows, outcome)]
            found |= _beyond_luck(perfect, len(parts), _chance_of_order(others, of_values="value" in rows.columns))
    return [name for name in parts if name in found]


def _chance_of_order(others: list[tuple[float, int]], *, of_values: bool) -> float:
    """For a pair of patients of one part. The others were chosen for having an error, so each is forgiven one."""
    fits, pairs = np.array(others).T
    in_order = (1 + np.sqrt(fits)) / 2 if of_values else np.maximum(fits, 0.5)
    return float(np.average(in_order + 0.5 / pairs, weights=pairs)) + 1 - COPY


def _beyond_luck(perfect: dict[str, int], parts: int, chance: float) -> set[str]:
    """The largest k of the perfect parts, for the k that is the least likely.

    If each of n separate pairs of patients is put in order with the chance c, all are so with the chance c ** n.
    """
    names = sorted(perfect, key=lambda name: -perfect[name])
    pairs = np.cumsum([perfect[name] for name in names])
    luck = np.log(comb(parts, np.arange(1, len(names) + 1))) + pairs * np.log(chance)
    least = int(np.where(pairs >= FEWEST_FOR_A_COPY, luck, np.inf).argmin())
    return set(names[: least + 1]) if luck[least] < np.log(_BY_LUCK) else set()


def _forms_of_outcome(rows: pl.DataFrame, horizon: float | None) -> list[pl.Expr]:
    if horizon is None:
        return [pl.col("value" if "value" in rows.columns else "event")]
    ever, censored = pl.col("status") == 1, (pl.col("status") == 0) & (pl.col("time") < horizon)
    return [ever, pl.when(~censored).then(ever & (pl.col("time") <= horizon))]


def _fit(rows: pl.DataFrame, outcome: pl.Expr) -> tuple[float, int]:
    """The AUROC or the square of Spearman's correlation, and how many separate pairs of patients there are."""
    rows = rows.select("patient", "prediction", value=outcome).drop_nulls("value")
    if rows["value"].dtype != pl.Boolean:
        return _spearman(rows) ** 2, count_patients(rows["patient"]) // 2
    pairs = min(count_patients(rows["patient"].filter(kind)) for kind in (rows["value"], ~rows["value"]))
    return _auroc(rows["prediction"], rows["value"]) if pairs else 0.5, pairs


def _spearman(rows: pl.DataFrame) -> float:
    return float(rows.select(pl.corr("prediction", "value", method="spearman").fill_nan(0)).item() or 0)


def _auroc(predictions: pl.Series, events: pl.Series) -> float:
    ranks, has_event = predictions.rank().to_numpy(), events.to_numpy()
    return float(0.5 + (ranks[has_event].mean() - ranks[~has_event].mean()) / len(ranks))
