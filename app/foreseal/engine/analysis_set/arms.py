"""Whether a trial's arms can be compared."""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import chdtrc, stdtrit

from foreseal.engine.analysis_set.counting import has_repeats
from foreseal.engine.analysis_set.repeated_records import varies_within
from foreseal.schema.errors import BadData
from foreseal.schema.plans import Trial
from foreseal.schema.results import Imbalance
from foreseal.schema.study import Study
from foreseal.stats.survival import martingale_residuals
from foreseal.tables import Table

_BY_CHANCE = 0.001
_ERRORS, _ERRORS_OF_A_HARM = 3, 2.5
_MOST_EXCESS_LOSS = 0.02
_NEARLY_WHOLE = 0.95
_FEWEST_IN_A_CLUSTER = 5
"""On average."""


def check_trial(trial: Trial, rows: pl.DataFrame) -> None:
    arms = rows.drop_nulls("outcome_row")["arm"]
    if arms.all() or not arms.any():
        empty = trial.comparator_arm if arms.all() else trial.model_arm
        raise BadData(f"design.trial: no row to analyse has '{empty}' in '{trial.column}'")
    if varies_within(rows, "arm", "patient"):
        raise BadData(f"design.trial: a patient is in both arms of '{trial.column}'; the arms must be parallel")
    if trial.cluster and varies_within(rows, "arm", "cluster"):
        raise BadData(
            f"design.trial.cluster: a level of '{trial.cluster}' is in both arms, so it was not assigned whole. "
            "Foreseal cannot compare the arms of a stepped wedge or a crossover, and leaving out the cluster would "
            "mistake a change over time for the model's effect. To validate the predictions alone, leave out "
            "design.trial, under a standard that accepts unexamined_trial"
        )
    if trial.cluster and varies_within(rows, "cluster", "patient"):
        raise BadData(f"design.trial.cluster: a patient is in two levels of '{trial.cluster}'")


def unlike_arms(study: Study, cohort: Table, rows: pl.DataFrame, chosen: pl.Series | None) -> list[Imbalance]:
    """The ways in which the arms clearly differ before any outcome is seen. `chosen` are the cohort's `chosen_rows`."""
    design, patients = study.plan.design, _patients_lost(rows, chosen)
    found: dict[Imbalance, bool] = {
        "rows": design.records in ("last", "max", "mean", "equal") and _differ_in_rows(rows.drop_nulls("outcome_row")),
        "sites": ("site" in rows.columns and _differ_in_shares(rows, "site"))
        or _has_hidden_clusters(study, cohort, rows),
        "batches": "batch" in rows.columns and _differ_in_shares(rows, "batch"),
        "dates": "date" in rows.columns and _differ_in_dates(rows),
        "predictions": "prediction" in rows.columns and _differ_in_predictions(rows),
        "losses": any(_differ_in_losses(patients, patients[each]) for each in ("wholly", "partly")),
    }
    return [name for name, differ in found.items() if differ]


def _has_hidden_clusters(study: Study, cohort: Table, rows: pl.DataFrame) -> bool:
    """Whether some usable column, such as the ward, has each level in one arm, but for a few transfers."""
    if "cluster" in rows.columns:
        return False
    for column in study.dataset.columns.usable:
        levels = rows.select("arm", "patient", level=cohort.text(column).gather(rows["position"])).drop_nulls()
        arms = levels.group_by("level").agg(pl.col("arm").mean(), pl.col("patient").n_unique())
        treated, control = (arms.filter(share >= _NEARLY_WHOLE) for share in (pl.col("arm"), 1 - pl.col("arm")))
        patients = int(arms["patient"].sum())
        whole = int(pl.concat([treated, control])["patient"].sum()) >= _NEARLY_WHOLE * patients
        if whole and min(treated.height, control.height) > 1 and patients >= _FEWEST_IN_A_CLUSTER * arms.height:
            return True
    return False


def unlike_follow_up(horizon: float, rows: pl.DataFrame) -> list[Imbalance]:
    """The ways in which the arms' times to an event end otherwise. Whoever dies can no longer have the event."""

    def excess(times: NDArray[np.float64], ended: NDArray[np.bool_]) -> pl.Series:
        return pl.Series(martingale_residuals(horizon, times, ended.astype(np.uint8)))

    time, status = rows["time"].to_numpy(), rows["status"].to_numpy()
    # Whoever has an event at a visit can no longer be censored at it.
    until_censorable = np.where(status == 0, time, np.nextafter(time, -np.inf))
    found: dict[Imbalance, bool] = {
        "losses": _differ_in_losses(rows, excess(until_censorable, (status == 0) & (time < horizon))),
        "competing_events": _standard_errors(rows, excess(time, status == 2)) > _ERRORS_OF_A_HARM,
    }
    return [name for name, differ in found.items() if differ]


def _patients_lost(rows: pl.DataFrame, chosen: pl.Series | None) -> pl.DataFrame:
    """Of the rows that the plan uses, whether each patient's `wholly` lack an outcome, and the share that do."""
    lacking = pl.col("outcome_row").is_null()
    used = rows if chosen is None else rows.filter(chosen.gather(rows["position"]))
    patients = used.group_by("arm", "patient")
    return patients.agg(wholly=lacking.all().cast(float), partly=lacking.mean())


def _differ_in_losses(rows: pl.DataFrame, lost: pl.Series) -> bool:
    """An arm looks better than it is if those who do badly leave it, and no less so if a few clusters lost them all."""
    rows = rows.drop("cluster", strict=False)
    shares = rows.with_columns(lost=lost).group_by("arm").agg(pl.col("lost").mean())["lost"].to_numpy()
    return (
        len(shares) == 2
        and bool(np.ptp(shares) > _MOST_EXCESS_LOSS)
        and abs(_standard_errors(rows, lost)) > _limit(rows)
    )


def _differ_in_rows(rows: pl.DataFrame) -> bool:
    """A patient's highest or last outcome depends on how many there were. The reciprocal shows an uneven spread."""
    counts = rows.group_by(pl.selectors.by_name("arm", "patient", "cluster", require_all=False)).len()
    return any(abs(_standard_errors(counts, each)) > _ERRORS for each in (counts["len"], 1 / counts["len"]))


def _differ_in_dates(rows: pl.DataFrame) -> bool:
    """Whether one arm came later or, unless clusters were assigned, the arms came in spells."""
    entries = _first_rows(rows.drop_nulls("date"))
    return _differ_in(entries, "date") or ("cluster" not in rows.columns and _spells(entries) > _limit(entries))


def _differ_in_predictions(rows: pl.DataFrame) -> bool:
    """Only a patient's first prediction is sure to come before their arm can change it."""
    return ("date" in rows.columns or not has_repeats(rows)) and _differ_in(_first_rows(rows), "prediction")


def _first_rows(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("date", nulls_last=True).unique("patient", keep="first") if has_repeats(rows) else rows


def _differ_in(entries: pl.DataFrame, column: str) -> bool:
    ranks = entries[column].rank() / max(len(entries), 1)
    return entries["arm"].n_unique() == 2 and abs(_standard_errors(entries, ranks)) > _limit(entries)


def _limit(entries: pl.DataFrame) -> float:
    """The standard errors that chance seldom exceeds."""
    assigned = entries["cluster"].n_unique() if "cluster" in entries.columns else len(entries)
    return -float(stdtrit(max(assigned - 2, 1), _BY_CHANCE / 2))


def _spells(entries: pl.DataFrame) -> float:
    """By how many standard errors a site's successive patients share an arm too often.

    The file's own order within a date may follow the arms, so a fixed shuffle takes its place.
    """
    entries = entries if "site" in entries.columns else entries.with_columns(site=0)
    shuffle = np.random.default_rng(0).permutation(len(entries))
    ordered, arm = entries.sort("patient").with_columns(tie=shuffle).sort("date", "tie"), pl.col("arm").cast(float)
    centred = arm - arm.mean()
    products = ordered.select((centred * centred.shift()).over("site")).to_series().drop_nulls().to_numpy()
    return float(products.sum() / max(math.sqrt(products @ products), 1e-9))


def _standard_errors(rows: pl.DataFrame, values: pl.Series) -> float:
    """By how many the values are higher in the model's arm. Each cluster, or else each patient, is one observation."""
    value, total = pl.col("value"), pl.col("total")
    groups = rows.with_columns(value=values).group_by("arm", "cluster" if "cluster" in rows.columns else "patient")
    totals, size = groups.agg(total=value.sum(), size=pl.len()), pl.col("size")
    mean = total.sum() / size.sum()
    variance = ((total - mean * size) ** 2).sum() / size.sum() ** 2 * pl.len() / (pl.len() - 1).clip(1)
    arms = totals.group_by("arm").agg(mean=mean, variance=variance).sort("arm")
    return round(float(arms["mean"][-1] - arms["mean"][0]), 9) / max(math.sqrt(arms["variance"].sum()), 1e-9)


def _differ_in_shares(rows: pl.DataFrame, column: str) -> bool:
    """Whether the model's arm has another share at each level. By Pearson's test, on whatever was assigned."""
    assigned = rows.select("cluster" if "cluster" in rows.columns else "patient", column, "arm").drop_nulls().unique()
    levels = assigned.group_by(column).agg(size=pl.len(), treated=pl.col("arm").sum())
    size, treated = levels["size"].to_numpy(), levels["treated"].to_numpy()
    if len(size) < 2 or not 0 < (share := treated.sum() / size.sum()) < 1:
        return False
    return bool(
        chdtrc(len(size) - 1, ((treated - size * share) ** 2 / (size * share * (1 - share))).sum()) < _BY_CHANCE
    )
