"""Figures that show predictions to be a copy of the outcome. They use plain ranks, without weights or censoring."""

import numpy as np
import polars as pl
from scipy.special import comb, xlog1py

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
        outcomes = {name: _with_outcome(part, outcome) for name, part in parts.items()}
        fits = {name: _fit(part) for name, part in outcomes.items()}
        perfect = {name: pairs for name, (fit, pairs) in fits.items() if fit >= COPY}
        if sum(perfect.values()) >= FEWEST_FOR_A_COPY:
            rest = [outcomes[name] for name, (fit, pairs) in fits.items() if pairs and fit < COPY]
            errors, pairs = zip(*map(_errors, rest or [_with_outcome(rows, outcome)]), strict=True)
            found |= _beyond_luck(perfect, len(parts), sum(errors), sum(perfect.values()) + sum(pairs))
    return [name for name in parts if name in found]


def _beyond_luck(perfect: dict[str, int], parts: int, errors: float, total: int) -> set[str]:
    """The largest k of the perfect parts, for the k that is the least likely.

    If the errors fell on the pairs of patients at random, all would miss n of them with a chance under
    (1 - n / total) ** errors.
    """
    names = sorted(perfect, key=lambda name: -perfect[name])
    pairs = np.cumsum([perfect[name] for name in names])
    luck = np.log(comb(parts, np.arange(1, len(names) + 1))) + xlog1py(errors, -pairs / total)
    least = int(np.where(pairs >= FEWEST_FOR_A_COPY, luck, np.inf).argmin())
    return set(names[: least + 1]) if luck[least] < np.log(_BY_LUCK) else set()


def _forms_of_outcome(rows: pl.DataFrame, horizon: float | None) -> list[pl.Expr]:
    if horizon is None:
        return [pl.col("value" if "value" in rows.columns else "event")]
    ever, censored = pl.col("status") == 1, (pl.col("status") == 0) & (pl.col("time") < horizon)
    return [ever, pl.when(~censored).then(ever & (pl.col("time") <= horizon)), pl.when(ever).then("time")]


def _with_outcome(rows: pl.DataFrame, outcome: pl.Expr) -> pl.DataFrame:
    return rows.select("patient", "prediction", value=outcome).drop_nulls("value")


def _fit(rows: pl.DataFrame) -> tuple[float, int]:
    """The AUROC or the square of Spearman's correlation, and how many separate pairs of patients there are."""
    if rows["value"].dtype != pl.Boolean:
        return _spearman(rows) ** 2, count_patients(rows["patient"]) // 2
    pairs = min(count_patients(rows["patient"].filter(kind)) for kind in (rows["value"], ~rows["value"]))
    return _auroc(rows["prediction"], rows["value"]) if pairs else 0.5, pairs


def _errors(rows: pl.DataFrame) -> tuple[float, int]:
    """How many of those pairs are wrong, beyond the few that a copy may have, and how many there are."""
    fit, pairs = _fit(rows)
    wrong = 1 - _best_youden(rows) if rows["value"].dtype == pl.Boolean else min(1 - fit, 0.5)
    return pairs * max(wrong - (1 - COPY), 0), pairs


def _best_youden(rows: pl.DataFrame) -> float:
    """The highest sensitivity + specificity - 1 of any cutoff. Unlike a count of errors, it ignores the prevalence."""
    steps = rows.group_by("prediction").agg(events=pl.col("value").sum(), others=(~pl.col("value")).sum())
    reached = steps.sort("prediction", descending=True).select(pl.col("events", "others").cum_sum()).to_numpy()
    sensitivity, false_alarms = (reached / reached[-1]).T
    return float((sensitivity - false_alarms).max())


def _spearman(rows: pl.DataFrame) -> float:
    return float(rows.select(pl.corr("prediction", "value", method="spearman").fill_nan(0)).item() or 0)


def _auroc(predictions: pl.Series, events: pl.Series) -> float:
    ranks, has_event = predictions.rank().to_numpy(), events.to_numpy()
    return float(0.5 + (ranks[has_event].mean() - ranks[~has_event].mean()) / len(ranks))
