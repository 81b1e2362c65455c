"""A few rows that are left out can hold most of the events. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest

from tests.service.test_other_spellings import row, study
from tests.service.test_shifted_samples import IN_DAYS
from tests.support.driver import refused
from tests.support.studies import cohort, firm

EXCLUDE = {"missing": "exclude"}


@pytest.mark.parametrize(
    ("unscored", "event", "expected"),
    [("the sickest", "1", {"missing_predictions"}), ("the sickest", "0", {"missing_predictions"}), ("any", "1", set())],
)
def test_a_model_has_to_score_the_patients_of_the_rarer_kind(team, unscored, event, expected):
    table, lost = cohort(3000).with_columns(pl.col("risk") / 4), row % 13 == 0
    rng = np.random.default_rng(table["outcome"].sum())
    table = table.with_columns(outcome=rng.binomial(1, table["risk"]))
    if unscored == "the sickest":
        table = table.with_columns(outcome=pl.when(lost).then(row % 4 > 0).otherwise("outcome"))
    table = table.with_columns(risk=pl.when(~lost).then("risk" if event == "1" else 1 - pl.col("risk")))
    report = study(team, table, {"outcome": {"event": event}}, design=EXCLUDE, criteria=firm())
    assert team.analyst.standing(report) == ("met", expected)


def test_patients_who_were_ill_already_need_no_prediction(team):
    ill = row % 12 == 0
    table = cohort(3000, at=["2024-03-01"] * 3000).with_columns(
        risk=pl.when(~ill).then("risk"),
        outcome=pl.when(ill).then(1).otherwise("outcome"),
        on=pl.when(ill).then(pl.lit("2023-11-05")).when(outcome=1).then(pl.lit("2024-06-01")),
    )
    dated, design = {"columns": {"date": "at"}, "outcome": {"date": "on"}}, EXCLUDE | {"exclude": ["after_outcome"]}
    assert team.analyst.standing(study(team, table, dated, design=design, criteria=firm())) == ("met", set())


def timed(undated):
    table = cohort(2000).rename({"outcome": "s"})
    return table.with_columns(t=pl.when(~undated).then(pl.when(s=1).then(20 + row % 300).otherwise(400)))


def test_events_need_their_times(team):
    with refused(422, naming="best known time"):
        team.dataset(timed((pl.col("s") == 1) & (row % 10 == 0)), outcome=IN_DAYS)


def test_times_that_are_missing_at_random_are_missing_outcomes(team):
    report = study(team, timed(row % 20 == 0), {"outcome": IN_DAYS}, design=EXCLUDE | {"horizon": 365}, criteria=firm())
    assert (report["sample"]["rows"], team.analyst.standing(report)) == (1900, ("met", set()))
