"""Figures that show predictions to be a copy of the outcome. They use plain ranks, without weights or censoring."""

import polars as pl

from foreseal.approval.model_faults import COPY, FEWEST_FOR_A_COPY
from foreseal.engine.analysis.estimates import round_significant
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis_set.counting import count_patients

_BY_LUCK = 1e-3
"""The chance of taking any site's predictions for a copy, if they are only as good as the other sites'."""


def rank_correlation(cohort: AnalysisSet) -> float | None:
    """A copy of a continuous outcome that was shrunk, shifted or logged has lost its R², but not its order."""
    if not {"prediction", "value"} <= set(cohort.rows.columns) or cohort.rows.is_empty():
        return None
    return round_significant(_spearman(cohort.rows))


def final_auroc(cohort: AnalysisSet) -> float | None:
    """A copy of the status looks less than perfect at a horizon, since the later events count as controls there."""
    if not {"prediction", "status"} <= set(cohort.rows.columns):
        return None
    ever = cohort.rows["status"] == 1
    if min(ever.sum(), (~ever).sum()) < FEWEST_FOR_A_COPY:
        return None
    return round_significant(_auroc(cohort.rows["prediction"], ever))


def copied_sites(cohort: AnalysisSet, sites: dict[str, pl.DataFrame]) -> list[str]:
    """Those whose predictions are a copy, and that are too large to be so by luck.

    If each of n separate pairs of patients is put in order with the chance c, a site is perfect with at most c ** n.
    """
    if "prediction" not in cohort.rows.columns:
        return []
    found: set[str] = set()
    for outcome in _forms_of_outcome(cohort):
        fits = ((site, *_concordance(rows, outcome)) for site, rows in sites.items())
        if perfect := {site: pairs for site, fit, pairs in fits if fit >= COPY and pairs >= FEWEST_FOR_A_COPY}:
            rest = cohort.rows.filter(~pl.col("site").is_in(list(perfect)).fill_null(False))
            chance = max(_concordance(rest, outcome)[0], 0.5)
            found |= {site for site, pairs in perfect.items() if len(sites) * chance**pairs < _BY_LUCK}
    return [site for site in sites if site in found]


def _forms_of_outcome(cohort: AnalysisSet) -> list[pl.Expr]:
    if "status" not in cohort.rows.columns:
        return [pl.col("value" if "value" in cohort.rows.columns else "event")]
    ever, early = pl.col("status") == 1, pl.col("time") <= cohort.spec.plan.design.horizon
    censored = (pl.col("status") == 0) & (pl.col("time") < cohort.spec.plan.design.horizon)
    return [ever, pl.when(~censored).then(ever & early)]


def _concordance(rows: pl.DataFrame, outcome: pl.Expr) -> tuple[float, int]:
    """About how often the predictions put two rows in order, and how many separate pairs of patients there are."""
    rows = rows.select("patient", "prediction", value=outcome).drop_nulls("value")
    if rows["value"].dtype != pl.Boolean:
        return (1 + abs(_spearman(rows))) / 2, count_patients(rows["patient"]) // 2
    pairs = min(count_patients(rows["patient"].filter(kind)) for kind in (rows["value"], ~rows["value"]))
    return _auroc(rows["prediction"], rows["value"]) if pairs else 0.5, pairs


def _spearman(rows: pl.DataFrame) -> float:
    return float(rows.select(pl.corr("prediction", "value", method="spearman").fill_nan(0)).item() or 0)


def _auroc(predictions: pl.Series, events: pl.Series) -> float:
    ranks, has_event = predictions.rank().to_numpy(), events.to_numpy()
    return float(0.5 + (ranks[has_event].mean() - ranks[~has_event].mean()) / len(ranks))
