"""Further tests of chance, for designs in which noise can pass the usual one. Each is a slope on the prediction's rank.

They take no weights, and are valid whatever the distribution of the predictions.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.optimize import isotonic_regression

from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.stats.estimate import Floats, Indices
from foreseal.stats.sample import Sample
from foreseal.stats.survival import CENSORED, martingale_residuals

_SMALLEST_SITES = 10
"""If most rows are at smaller sites than this, little could be compared within them."""


@dataclass(frozen=True)
class RankTest:
    id: str
    rationale: str
    sample: Sample
    """Its outcome must rise with its prediction."""


def rank_tests(cohort: AnalysisSet) -> Iterator[RankTest]:
    spec, rows = cohort.spec, cohort.rows
    if rows.is_empty():
        return
    follow_up = cohort.as_seen.follow_up
    censored = follow_up is not None and follow_up.ended(CENSORED).any()
    strata = [
        ("within_sites", "The same, among the patients of one site.", _sites(rows)),
        ("beyond_row_count", "The same, beyond what a unit's number of rows explains.", _row_counts(cohort)),
    ]
    if not (censored or spec.scale == "value" or any(each is not None for _, _, each in strata)):
        return
    seen, rank = cohort.as_seen, _ranks(rows["prediction"])
    outcome = _ranks(rows["value"]) if spec.scale == "value" else seen.outcome
    if censored and (horizon := spec.plan.design.horizon):
        outcome = martingale_residuals(horizon, rows["time"].to_numpy(), rows["status"].to_numpy())
    ranked = Sample(rank, outcome, weight=np.ones(len(rank)), count=seen.count, patient=seen.patient)
    if spec.scale == "value":
        yield RankTest("by_rank", "The same, by the ranks of both.", ranked)
    if censored:
        yield RankTest("by_hazard", "The same, among the patients who are still followed at each time.", ranked)
    for id, rationale, stratum in strata:
        if stratum is not None:
            means = np.bincount(stratum, rank * seen.count) / np.maximum(np.bincount(stratum, seen.count), 1)
            # Rounding keeps a prediction that is constant in each stratum at exactly 0.
            yield RankTest(id, rationale, replace(ranked, prediction=np.round(rank - means[stratum], 9)))


def _ranks(values: pl.Series) -> Floats:
    return (values.rank() / len(values)).to_numpy()


def _sites(rows: pl.DataFrame) -> Indices | None:
    """A score that knows only a patient's site follows the outcome wherever the sites' risks differ."""
    if "site" not in rows.columns:
        return None
    site = (rows["site"].to_physical().cast(pl.Int64).fill_null(-1) + 1).to_numpy()
    sizes = np.bincount(site)
    return site if sizes.max() < len(site) <= 2 * sizes[sizes >= _SMALLEST_SITES].sum() else None


def _row_counts(cohort: AnalysisSet) -> Indices | None:
    """The highest of many random numbers rises with their number, and the rank of their mean can rise or fall.

    The strata are the blocks of isotonic regressions of the outcome on that number, so it has no such trend in any.
    """
    if "scores" not in cohort.rows.columns:
        return None
    _, place, counts = np.unique(cohort.rows["scores"].to_numpy(), return_inverse=True, return_counts=True)
    means = np.bincount(place, cohort.as_seen.outcome) / counts
    directions = (True, False) if cohort.spec.plan.design.records == "mean" else (True,)
    starts = np.unique(
        [at for each in directions for at in isotonic_regression(means, weights=counts, increasing=each).blocks]
    )
    return np.searchsorted(starts, place, "right") if len(starts) > 2 else None
