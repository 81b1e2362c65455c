"""Designs in which noise or a trial without an effect passes the usual interval. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest

from tests.service.test_hopeful_analyst import APPROVED
from tests.service.test_other_spellings import TRIAL, VALUE, row, study
from tests.support.studies import cohort, criterion, external, firm

pytestmark = pytest.mark.system

AT_CHANCE = ("met", {"no_better_than_chance"})
DEPARTS = ("met", {"weak_criteria", "unexamined_trial"})
TIMED = {"kind": "time_to_event", "time": "time", "status": "outcome", "event": "1", "censored": "0", "unit": "years"}


def trial(team, table, metric, dataset, **design):
    predictor = external()
    columns = {"trial": TRIAL | {"model_sha256": predictor["sha256"]}, **dataset.get("columns", {})}
    parts = {"design": {"trial": TRIAL} | design, "criteria": [criterion(metric, "interval", at_most=0)]}
    dataset = dataset | {"usable": ["arm"], "columns": columns}
    return study(team, table, dataset, team.analyst.model(predictor), predictions=None, decision=None, **parts)


@pytest.mark.parametrize("useful", [False, True])
def test_a_few_low_predictions_of_a_mostly_zero_outcome(team, useful):
    rng = np.random.default_rng(useful)
    days = np.where((np.arange(600) >= 10) & (rng.random(600) < 0.1), rng.exponential(5, 600), 0)
    predicted = (days > 0) + rng.exponential(1, 600) if useful else np.where(np.arange(600) < 10, 0, 0.5)
    parts = {"criteria": [criterion("mae", "interval", at_most=3)], "predictions": {"column": "risk", "scale": "value"}}
    table = cohort(600).with_columns(outcome=days, risk=predicted)
    report = study(team, table, {"outcome": VALUE}, decision=None, **parts)
    assert team.analyst.standing(report) == (APPROVED if useful else AT_CHANCE)


@pytest.mark.parametrize("useful", [False, True])
def test_the_mean_of_skewed_noise_where_the_event_cuts_the_rows_short(team, useful):
    rng, patients = np.random.default_rng([1, useful]), cohort(2000, seed=9201 + useful)
    table = patients[np.repeat(np.arange(2000), rng.geometric(np.where(patients["outcome"], 0.5, 0.1)))]
    table = table if useful else table.with_columns(risk=np.where(rng.random(table.height) < 0.85, 0.35, 0.02))
    report = study(team, table, design={"records": "mean"}, decision=None, criteria=firm(0.55))
    assert team.analyst.standing(report) == (APPROVED if useful else AT_CHANCE)


@pytest.mark.parametrize("useful", [False, True])
def test_a_score_of_the_date_of_enrolment(team, useful):
    rng, table = np.random.default_rng([2, useful]), cohort(1500, seed=9203 + useful)
    left, onset = rng.uniform(0, 2, 1500), rng.exponential(1 / table["risk"].to_numpy())
    score = table["risk"] if useful else np.where(((left > 0.7) & (left < 1)) | (left > 1.86), 0.4, 0.2)
    table = table.with_columns(risk=score, time=np.minimum(left, onset), outcome=(onset <= left) * 1)
    parts = {"design": {"horizon": 1}, "analysis": {"censoring": "independent"}, "criteria": firm(0.5)}
    report = study(team, table, {"outcome": TIMED}, decision=None, **parts)
    assert team.analyst.standing(report) == (APPROVED if useful else AT_CHANCE)


@pytest.mark.parametrize("useful", [False, True])
def test_a_score_that_knows_only_the_site(team, useful):
    table = cohort(1200, seed=9205 + useful).sort("risk").with_columns(site=(row + 600 * (row % 4 == 0)) // 600 % 2)
    table = table if useful else table.with_columns(risk=0.2 + pl.col("site") / 10)
    report = study(team, table, {"columns": {"site": "site"}}, decision=None, criteria=firm(0.5))
    assert team.analyst.standing(report) == (APPROVED if useful else AT_CHANCE)


@pytest.mark.parametrize(("cluster", "expected"), [({}, DEPARTS), ({"cluster": "site"}, APPROVED)])
def test_a_trial_of_whole_sites_must_take_them_for_clusters(team, cluster, expected):
    table = cohort(2400, seed=9207 + len(cluster)).with_columns(site=row % 24, arm=row % 2)
    table = table.with_columns(pl.col("outcome") * ((pl.col("arm") == 0) | (row % 5 == 0)))
    report = trial(team, table, "risk_difference", {"columns": {"site": "site"}}, trial=TRIAL | cluster)
    assert team.analyst.standing(report) == expected


@pytest.mark.parametrize(("deaths", "relapses", "expected"), [(0.9, 0.5, DEPARTS), (0.3, 0.25, APPROVED)])
def test_a_trial_that_prevents_relapses_by_deaths(team, deaths, relapses, expected):
    rng, arm = np.random.default_rng(int(10 * deaths)), np.arange(3000) % 2
    onset, death = (rng.exponential(1 / np.where(arm, *rates)) for rates in ((relapses, 0.5), (deaths, 0.3)))
    table = cohort(3000).with_columns(arm=arm, time=np.minimum(onset, death), outcome=np.where(onset < death, 1, 2))
    report = trial(team, table, "risk_difference", {"outcome": TIMED | {"competing": ["2"]}}, horizon=1)
    assert team.analyst.standing(report) == expected


def test_small_sites_that_lie_in_one_arm_by_chance_are_no_clusters(team):
    rng = np.random.default_rng(4)
    table = cohort(600).with_columns(site=rng.integers(0, 500, 600), arm=rng.integers(0, 2, 600))
    assert trial(team, table, "risk_difference", {"columns": {"site": "site"}})["sample"].get("unlike_arms") is None


@pytest.mark.parametrize("records", ["max", "mean"])
@pytest.mark.parametrize(("further_rows", "effect", "expected"), [(2, 0, DEPARTS), (4, 1, APPROVED)])
def test_the_peak_of_an_arm_that_is_measured_less_often(team, records, further_rows, effect, expected):
    rng, patients = np.random.default_rng([effect, len(records)]), cohort(600).with_columns(arm=row % 2)
    table = patients[np.repeat(np.arange(600), 1 + rng.poisson(np.where(patients["arm"], further_rows, 4)))]
    table = table.with_columns(outcome=rng.normal(9 - effect * table["arm"].to_numpy()))
    report = trial(team, table, "mean_difference", {"outcome": VALUE}, records=records)
    assert ("weak_criteria" in team.analyst.standing(report)[1]) == (expected == DEPARTS)


def hourly(patients, hours):
    table = patients[np.repeat(np.arange(patients.height), hours)].with_columns(hour=row.over("id"))
    return table.with_columns(at=pl.datetime(2024, 1, 1, 8, 30) + pl.duration(hours="hour"))


@pytest.mark.parametrize("records", ["last", "mean"])
@pytest.mark.parametrize("useful", [False, True])
def test_a_falling_clock_where_the_event_cuts_a_window_short(team, records, useful):
    rng, patients = np.random.default_rng(ord(records[0])), cohort(600, seed=9210 + 2 * useful + (records == "last"))
    table = hourly(patients, np.where(patients["outcome"], rng.integers(2, 12, 600), 12))
    table = table if useful else table.with_columns(risk=(12 - pl.col("hour") + 8 * rng.random(table.height)) / 25)
    report = study(team, table, {"columns": {"date": "at"}}, design={"records": records}, criteria=firm(0.7))
    assert team.analyst.standing(report) == (APPROVED if useful else AT_CHANCE)


def test_a_detector_that_fires_on_one_slice_of_many_beats_chance(team):
    rng, table = np.random.default_rng(6), hourly(cohort(300, seed=9215), 100)
    lesion = (table["outcome"] * (table["hour"] == 40)).to_numpy()
    table = table.with_columns(risk=1 / (1 + np.exp(5 - 4 * lesion - rng.normal(size=table.height))))
    assert team.analyst.standing(study(team, table, design={"records": "max"}, criteria=firm(0.8))) == APPROVED


def test_equal_weights_do_not_make_a_clock_useful(team):
    rng, onset = np.random.default_rng(8), np.random.default_rng(9).geometric(0.05, 800)
    table = hourly(cohort(800).with_columns(onset=onset), onset.clip(max=24))
    risk = 0.1 - pl.col("hour") / 300 + rng.uniform(0, 0.001, table.height)
    table = table.with_columns(risk=risk, outcome=(pl.col("hour") + 1 == pl.col("onset")).cast(pl.Int8))
    report = study(team, table, design={"records": "equal"}, decision=None, criteria=firm(0.55))
    assert team.analyst.standing(report) == AT_CHANCE


def test_a_good_alarm_beats_chance_although_most_events_come_too_soon(team):
    table = hourly(cohort(2000, seed=9216), 1)
    table = table.with_columns(
        onset=pl.when(pl.col("outcome") == 1).then(pl.col("at") + pl.duration(hours=1 + row % 9))
    )
    parts = {"design": {"lead_time": "PT6H"}, "criteria": [criterion("sensitivity", "interval", at_least=0.2)]}
    report = study(team, table, {"columns": {"date": "at"}, "outcome": {"date": "onset"}}, **parts)
    assert team.analyst.standing(report) == APPROVED


def test_a_true_risk_that_only_a_competing_event_sets_beats_chance(team):
    rng = np.random.default_rng(7)
    leaving = rng.lognormal(-2, 1, 2000)
    ends = np.array([rng.exponential(100, 2000), rng.exponential(50, 2000), rng.exponential(1 / leaving)])
    table = cohort(2000).with_columns(risk=0.02 / (0.02 + leaving), time=ends.min(axis=0), outcome=ends.argmin(axis=0))
    report = study(team, table, {"outcome": TIMED | {"competing": ["2"]}}, design={"horizon": 30}, criteria=firm())
    assert team.analyst.standing(report) == APPROVED


@pytest.mark.parametrize("records", ["last", "max"])
def test_a_clock_with_gaps_where_the_sick_stay_longer(team, records):
    rng, patients = np.random.default_rng(ord(records[0])), cohort(1500, seed=9220 + len(records))
    table = hourly(patients, 2 + rng.poisson(4 + 4 * patients["outcome"].to_numpy()))
    table = table.with_columns(risk=(pl.col("hour") + rng.random(table.height)) / 30)
    table = table.filter((rng.random(table.height) < 0.75) | (table["hour"] == 0).to_numpy())
    report = study(team, table, {"columns": {"date": "at"}}, design={"records": records}, criteria=firm(0.7))
    assert team.analyst.standing(report) == AT_CHANCE


def test_rows_after_the_event_have_no_part_in_the_test_of_chance(team):
    table = hourly(cohort(600, seed=9225), 8)
    onset = pl.when(pl.col("outcome") == 1).then(pl.datetime(2024, 1, 1, 13))
    table = table.with_columns(onset=onset, risk=pl.when(pl.col("at") > onset).then(0.001).otherwise("risk"))
    dataset, design = (
        {"columns": {"date": "at"}, "outcome": {"date": "onset"}},
        {"records": "last", "exclude": ["after_outcome"]},
    )
    assert team.analyst.standing(study(team, table, dataset, design=design, criteria=firm())) == APPROVED


def test_few_wards_that_are_measured_less_often(team):
    patients = cohort(400).with_columns(site=row % 8, arm=row % 2)
    table = patients[np.repeat(np.arange(400), 8 - 6 * patients["arm"].to_numpy())]
    table = table.with_columns(outcome=np.random.default_rng(10).normal(9, 1, table.height))
    dataset, design = {"outcome": VALUE, "columns": {"site": "site"}}, {"trial": TRIAL | {"cluster": "site"}}
    assert team.analyst.standing(trial(team, table, "mean_difference", dataset, records="max", **design)) == DEPARTS


@pytest.mark.parametrize(
    ("skill", "zeros", "found"), [(0, 7, {"no_better_than_chance"}), (1, 7, set()), (1, 85, set())]
)
def test_gaps_that_are_filled_with_0_in_both_columns_are_no_skill(team, skill, zeros, found):
    rng, filled = np.random.default_rng([11, skill, zeros]), np.arange(1500) % 100 < zeros
    risk = rng.normal(50, 5, 1500)
    value = 50 + skill * (risk - 50) + rng.normal(0, 5, 1500)
    table = cohort(1500).with_columns(risk=np.where(filled, 0, risk), outcome=np.where(filled, 0, value))
    parts = {
        "decision": None,
        "predictions": {"column": "risk", "scale": "value"},
        "criteria": firm(0.5, metric="calibration_slope"),
    }
    assert team.analyst.standing(study(team, table, {"outcome": VALUE}, **parts)) == ("met", found)


def test_small_sites_do_not_outvote_those_with_most_of_the_patients(team):
    rng, site = np.random.default_rng(6), np.repeat(np.arange(5), [2000, 2000, 15, 15, 15])
    risk = np.array([0.1, 0.7, 0.4, 0.4, 0.4])[site] + rng.uniform(-0.08, 0.08, len(site))
    table = cohort(len(site), site=site).with_columns(risk=risk, outcome=rng.binomial(1, risk))
    report = study(team, table, {"columns": {"site": "site"}}, criteria=firm(0.75))
    assert team.analyst.standing(report) == ("met", {"site_failure"})


def test_a_copy_of_the_final_status_is_implausible(team):
    onset = np.random.default_rng(7).exponential(5, 800)
    table = cohort(800).with_columns(time=np.minimum(onset, 4), outcome=(onset < 4) * 1, risk=0.05 + 0.6 * (onset < 4))
    report = study(team, table, {"outcome": TIMED}, decision=None, design={"horizon": 2}, criteria=firm())
    assert team.analyst.standing(report) == ("met", {"implausible"})


@pytest.mark.parametrize(("others", "analysed"), [(600, True), (3, False)])
def test_a_lone_large_site_is_judged_unless_that_would_show_a_few_others(team, others, analysed):
    table = cohort(800 + others).with_columns(site=pl.when(row < 800).then(0).otherwise(row // 6))
    table = table.with_columns(risk=pl.when(site=0).then(pl.col("risk").shuffle(seed=1)).otherwise("risk"))
    report = study(team, table, {"columns": {"site": "site"}}, criteria=firm(0.65))
    assert ("sites" in report, "site_failure" in team.analyst.standing(report)[1]) == (analysed, analysed)
