"""Whether the rows that a plan left out were of one outcome. `values` are all the dataset's outcome values."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.omissions import is_clearly_too_many
from foreseal.engine.rows import has_event
from foreseal.schema.study import Study

AFTER_OUTCOME = (pl.col("outcome_date") < pl.col("date")).fill_null(False)
_FEWEST_TO_TELL, _LEAST_FACTOR = 10, 1.1
_CLEARLY = 3.29
"""Standard errors, for a p of 0.001."""


def beyond_follow_up(study: Study, blind_set: BlindAnalysisSet, values: pl.DataFrame) -> int:
    """The rows that `after_outcome` leaves out, although their patient had no event on that outcome's date."""
    if "after_outcome" not in study.plan.design.exclude or "event" not in values.columns:
        return 0
    rows = blind_set.observed.hstack(values[blind_set.observed["outcome_row"]])
    return int(rows.select((AFTER_OUTCOME & ~pl.col("event").any().over("patient", "outcome_date")).sum()).item())


def odds_with_excluded(
    study: Study, blind_set: BlindAnalysisSet, values: pl.DataFrame, analysed: pl.DataFrame
) -> float | None:
    """By what factor the odds of the event would change with the patients who were set aside, if they clearly would.

    A sample of cases and controls that was taken from the cohort leaves it with too few cases. Each patient is
    compared only with those of the same site and batch. A difference that their predictions explain does not count.
    """
    if blind_set.set_aside.is_empty() or analysed.is_empty() or (event := has_event(study)) is None:
        return None
    groups = [name for name in ("site", "batch") if name in analysed.columns]
    means = {
        name: pl.col(name).mean() if name in analysed.columns else pl.lit(1.0) for name in ("weight", "prediction")
    }
    patients = pl.concat(
        each.group_by("patient", *groups).agg(event=event.any(), **means).with_columns(seen=each is analysed)
        for each in (analysed, _with_outcomes(study, blind_set.set_aside, values))
    ).filter(pl.col("weight") > 0)
    tenth = (pl.col("prediction").rank("min") - 1) * 10 // pl.len()
    has_predictions = 2 * patients["prediction"].null_count() < (~patients["seen"]).sum()
    crude = _excess_events(study, patients, groups)
    adjusted = (
        _excess_events(study, patients.with_columns(tenth=tenth), [*groups, "tenth"]) if has_predictions else crude
    )
    seen = patients.filter("seen")
    total, events = seen["weight"].to_numpy().sum(), seen.filter("event")["weight"].to_numpy().sum()
    share, whole = events / total, (events - crude) / total
    if crude * adjusted <= 0 or not (0 < share < 1 and 0 < whole < 1):
        return None
    factor = float(whole / (1 - whole) * (1 - share) / share)
    return factor if max(factor, 1 / factor) > _LEAST_FACTOR else None


def _excess_events(study: Study, patients: pl.DataFrame, strata: Sequence[str]) -> float:
    """How many more the analysed patients have than their strata as a whole would give. 0 unless that is clear."""

    def centred(name: str) -> pl.Expr:
        mean = (pl.col(name) * pl.col("weight")).sum() / pl.col("weight").sum()
        return pl.col(name) - (mean.over(strata) if strata else mean)

    excess = patients.select(pl.col("weight") * centred("event") * centred("seen")).to_series().to_numpy()
    compared = patients.filter(~pl.col("seen"), centred("seen") < 0)["patient"].n_unique()
    enough = compared >= max(study.dataset.min_group_size, _FEWEST_TO_TELL)
    return float(excess.sum()) if enough and excess.sum() ** 2 > _CLEARLY**2 * (excess**2).sum() else 0


def _with_outcomes(study: Study, left_out: pl.DataFrame, values: pl.DataFrame) -> pl.DataFrame:
    """Without the rows that their outcomes would have excluded anyway."""
    rows = left_out.hstack(values[left_out["outcome_row"]])
    return rows.filter(~AFTER_OUTCOME) if "after_outcome" in study.plan.design.exclude else rows


def unscored_kind(
    study: Study, blind_set: BlindAnalysisSet, values: pl.DataFrame, analysed: pl.DataFrame
) -> Literal["with", "without"] | None:
    """A model that cannot score the sickest few is not tested on most of the events."""
    if blind_set.unscored.is_empty() or (event := has_event(study)) is None:
        return None
    lost = _with_outcomes(study, blind_set.unscored, values)
    if "time" in lost.columns:  # nobody can predict what has happened already
        lost = lost.filter(pl.col("time") > 0)
    rows = pl.concat(each.select("patient", event=event, seen=each is analysed) for each in (analysed, lost))
    telling = pl.col("event") == pl.col("event").any().over("patient")
    patients = rows.filter(telling).group_by("patient").agg(pl.col("event", "seen").any())

    # The outcomes of so few must not show, so each kind is tested as if they were all of it.
    few = (everyone := lost["patient"].n_unique()) < min(study.dataset.min_group_size, _FEWEST_TO_TELL)

    def clearly_too_many(*, with_event: bool) -> bool:
        seen = patients.filter(event=with_event)["seen"]
        unseen = everyone if few else int((~seen).sum())
        return is_clearly_too_many(unseen, int(seen.sum()) + unseen)

    if clearly_too_many(with_event=True):
        return "with"
    return "without" if clearly_too_many(with_event=False) else None
