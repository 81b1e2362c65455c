"""What the blind rows show about a trial's arms."""

import math

import polars as pl

from foreseal.engine.analysis_set.repeated_records import varies_within
from foreseal.schema.errors import BadData
from foreseal.schema.plans import Trial

_BY_CHANCE = 1e-6
_ERRORS = 3


def check_trial(trial: Trial, rows: pl.DataFrame) -> None:
    arms = rows.drop_nulls("outcome_row")["arm"]
    if arms.all() or not arms.any():
        empty = trial.comparator_arm if arms.all() else trial.model_arm
        raise BadData(f"design.trial: no row to analyse has '{empty}' in '{trial.column}'")
    if varies_within(rows, "arm", "patient"):
        raise BadData(f"design.trial: a patient is in both arms of '{trial.column}'; the arms must be parallel")
    if trial.cluster and varies_within(rows, "arm", "cluster"):
        raise BadData(
            f"design.trial.cluster: a level of '{trial.cluster}' is in both arms, so it was not assigned whole"
        )
    if trial.cluster and varies_within(rows, "cluster", "patient"):
        raise BadData(f"design.trial.cluster: a patient is in two levels of '{trial.cluster}'")
    if trial.randomised and "site" in rows.columns and _follow_the_sites(rows):
        raise BadData(
            "design.trial.cluster: most sites lie wholly in one arm, so whole sites were assigned. Name the site column"
        )


def _follow_the_sites(rows: pl.DataFrame) -> bool:
    """Whether most of what is said to have been assigned is at sites with one arm, beyond chance."""
    assigned = rows.select("cluster" if "cluster" in rows.columns else "patient", "site", "arm").drop_nulls().unique()
    sites = assigned.group_by("site").agg(pl.len(), arms=pl.col("arm").n_unique())
    alike, share = sites.filter(arms=1)["len"].to_numpy(), int(assigned["arm"].sum()) / max(assigned.height, 1)
    if 2 * alike.sum() <= assigned.height:
        return False
    # Each site has two arms to choose from, or is not among these at all.
    return int(alike.sum() - len(alike)) * math.log(max(share, 1 - share)) + sites.height * math.log(2) < math.log(
        _BY_CHANCE
    )


def have_uneven_rows(rows: pl.DataFrame) -> bool:
    """Whether one arm's patients clearly have more rows. The highest of more measurements is higher."""
    counts = rows.drop_nulls("outcome_row").group_by("arm", "patient").len()
    arms = counts.group_by("arm").agg(mean=pl.col("len").mean(), variance=pl.col("len").var().fill_null(0) / pl.len())
    return bool(abs(arms["mean"][0] - arms["mean"][1]) > _ERRORS * math.sqrt(arms["variance"].sum()))
