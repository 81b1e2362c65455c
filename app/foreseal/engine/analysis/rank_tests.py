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

_WITHIN = {"site": "within_sites", "batch": "within_batches"}
_SMALLEST_STRATA = 10
"""If most rows are in smaller sites or batches than this, little could be compared within them."""
_FEW_ZEROS, _COARSE = 0.01, 20
"""Among up to that many different predictions, 0 is a level like the others."""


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
    strata, reduced = _strata(rows), "excess" in rows.columns
    if not (censored or reduced or spec.scale == "value" or strata):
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
    zero = seen.prediction == 0
    if spec.scale == "value" and zero.mean() > _FEW_ZEROS and rows["prediction"].n_unique() > _COARSE:
        again = next(rank_tests(replace(cohort, rows=rows.filter(~zero)))).sample
        yield RankTest("without_zeros", "The same, without predictions of 0, which may fill gaps.", again)
    for column, stratum in strata.items():
        own = replace(ranked, prediction=rows[f"{column}_excess"].to_numpy()) if reduced else ranked
        yield RankTest(_WITHIN[column], f"The same, among the patients of one {column}.", _within(own, stratum))


def _within(sample: Sample, stratum: Indices) -> Sample:
    """Rounding keeps a prediction that is constant in each stratum at exactly 0."""
    totals, sizes = np.bincount(stratum, sample.prediction * sample.count), np.bincount(stratum, sample.count)
    return replace(sample, prediction=np.round(sample.prediction - (totals / np.maximum(sizes, 1))[stratum], 9))


def _ranks(values: pl.Series) -> Floats:
    return (values.rank() / len(values)).to_numpy()


def _strata(rows: pl.DataFrame) -> dict[str, Indices]:
    """A score that knows only a patient's site or batch follows the outcome wherever their risks differ."""

    def can_compare(stratum: Indices) -> bool:
        sizes = np.bincount(stratum)
        return bool(sizes.max() < len(stratum) <= 2 * sizes[sizes >= _SMALLEST_STRATA].sum())

    present = (name for name in _WITHIN if name in rows.columns)
    codes = {name: (rows[name].to_physical().cast(pl.Int64).fill_null(-1) + 1).to_numpy() for name in present}
    strata = {name: each for name, each in codes.items() if can_compare(each)}
    if len(strata) == 2 and can_compare(both := strata["site"] * (strata["batch"].max() + 1) + strata["batch"]):
        strata["batch"] = both
    return strata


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
