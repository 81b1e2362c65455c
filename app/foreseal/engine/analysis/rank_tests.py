"""Further tests of chance, for designs in which noise can pass the usual one. Each is a slope on the prediction's rank.

They take no weights, and ranks keep a few far predictions from deciding them.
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

_SMALLEST_STRATA = 10
"""If most rows are in smaller sites or batches than this, little could be compared within them."""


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
    site, batch, reduced = _strata(rows, "site"), _strata(rows, "batch"), "excess" in rows.columns
    if not (censored or reduced or spec.scale == "value" or site is not None or batch is not None):
        return
    seen, rank = cohort.as_seen, rows["excess"].to_numpy() if reduced else _ranks(rows["prediction"])
    outcome = _ranks(rows["value"]) if spec.scale == "value" else seen.outcome
    if censored and (horizon := spec.plan.design.horizon):
        outcome = martingale_residuals(horizon, rows["time"].to_numpy(), rows["status"].to_numpy())
    ranked = Sample(rank, outcome, weight=np.ones(len(rank)), count=seen.count, patient=seen.patient)
    if reduced:
        yield RankTest(
            "beyond_row_count",
            "The same, beyond what a unit's number of rows explains.",
            _within(ranked, _stays(rows, seen.outcome, spec.plan.design.records)),
        )
    elif censored:
        yield RankTest("by_hazard", "The same, among the patients who are still followed at each time.", ranked)
    elif spec.scale == "value":
        yield RankTest("by_rank", "The same, by the ranks of both.", ranked)
    if batch is not None:
        yield RankTest("within_batches", "The same, among the patients of one batch.", _within(ranked, batch))
    if site is not None:
        ranked = replace(ranked, prediction=rows["site_excess"].to_numpy()) if reduced else ranked
        yield RankTest("within_sites", "The same, among the patients of one site.", _within(ranked, site))


def _within(sample: Sample, stratum: Indices) -> Sample:
    """Rounding keeps a prediction that is constant in each stratum at exactly 0."""
    totals, sizes = np.bincount(stratum, sample.prediction * sample.count), np.bincount(stratum, sample.count)
    return replace(sample, prediction=np.round(sample.prediction - (totals / np.maximum(sizes, 1))[stratum], 9))


def _ranks(values: pl.Series) -> Floats:
    return (values.rank() / len(values)).to_numpy()


def _strata(rows: pl.DataFrame, column: str) -> Indices | None:
    """A score that knows only a patient's site or batch follows the outcome wherever their risks differ."""
    if column not in rows.columns:
        return None
    stratum = (rows[column].to_physical().cast(pl.Int64).fill_null(-1) + 1).to_numpy()
    sizes = np.bincount(stratum)
    return stratum if sizes.max() < len(stratum) <= 2 * sizes[sizes >= _SMALLEST_STRATA].sum() else None


def _stays(rows: pl.DataFrame, outcome: Floats, records: str | None) -> Indices:
    """Strata in none of which the outcome rises with a unit's number of rows, or with the time that they cover.

    The rank of a mean of noise can also fall with the number of rows, which `excess` cannot see within one date.
    """
    trends = [("scores", True), ("span", True)]
    trends += [("scores", False)] if records == "mean" and (rows["scores"] > rows["steps"]).any() else []
    blocks = []
    for column, increasing in trends:
        _, place, counts = np.unique(rows[column].to_numpy(), return_inverse=True, return_counts=True)
        fit = isotonic_regression(np.bincount(place, outcome) / counts, weights=counts, increasing=increasing)
        blocks.append(np.searchsorted(fit.blocks, place, "right"))
    return np.unique(np.ravel_multi_index(blocks, [each.max() + 1 for each in blocks]), return_inverse=True)[1]
