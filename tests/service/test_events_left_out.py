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


def test_censored_rows_need_their_times(team):
    with refused(422, naming="for which it was followed"):
        team.dataset(timed(pl.col("s") == 0), outcome=IN_DAYS)


@pytest.mark.parametrize(
    ("column", "level", "expected"),
    [("risk", None, {"missing_predictions"}), ("outcome", "b", {"missing_outcomes"}), ("risk", "a", set())],
)
def test_a_level_that_a_criterion_judges_may_not_be_thinned(team, column, level, expected):
    table = cohort(3000).with_columns(group=pl.when(row % 8 == 0).then(pl.lit("b")).otherwise(pl.lit("a")))
    table = table.with_columns(pl.when(row % 16 > 0).then(column).alias(column))
    scope = {"column": "group", **({"level": level} if level else {"every": True})}
    criteria = [*firm(), *firm(id="groups", subgroup=scope)]
    report = study(
        team, table, {"usable": ["risk", "group"]}, design=EXCLUDE | {"subgroups": ["group"]}, criteria=criteria
    )
    assert team.analyst.standing(report) == ("met", expected)


@pytest.mark.parametrize(("records", "expected"), [("all", ["weak_criteria"]), ("equal", [])])
def test_a_join_may_not_multiply_the_cases(team, records, expected):
    table = cohort(500)
    dataset = team.dataset(pl.concat([table, table.filter(outcome=1)]))
    preview = team.analyst.preview(team.analyst.model(), dataset, design={"records": records}, criteria=firm())
    assert [each["code"] for each in preview["shortfalls"]] == expected
