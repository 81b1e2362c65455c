"""Ways in which the outcome, or a fault of the model, could get past the baseline. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

from tests.service.test_other_spellings import FAILED_BEFORE, study
from tests.service.test_shifted_samples import IN_DAYS
from tests.support.driver import check
from tests.support.studies import cohort, criterion, firm


def test_a_copy_of_the_time_to_an_event_is_implausible(team):
    rng = np.random.default_rng(61)
    time, status = np.ceil(rng.exponential(600, 1000)), np.where(rng.random(1000) < 0.1, 2, 1)
    table = cohort(1000, t=time, s=status).drop("outcome").with_columns(risk=np.exp(-time / 300))
    report = study(
        team, table, {"outcome": IN_DAYS | {"competing": ["2"]}}, design={"horizon": 365}, criteria=firm(0.8)
    )
    assert team.analyst.standing(report) == ("met", {"implausible"})


def test_so_is_a_copy_in_a_further_analysis(team):
    table = cohort(500).with_columns(second=0.05 + 0.9 * pl.col("outcome"))
    further = {
        "id": "b",
        "title": "B",
        "predictions": {"column": "second", "scale": "probability"},
        "criteria": firm(id="b"),
    }
    report = study(team, table, {"usable": ["risk", "second"]}, criteria=firm(), analyses=[further])
    assert team.analyst.standing(report) == ("met", {"implausible"})


def test_a_criterion_that_fails_at_the_sites_does_so_in_a_further_analysis_too(team):
    table, site, model = cohort(3000, seed=9200), np.arange(3000) % 2, team.analyst.model()
    table = table.with_columns(site=site, risk=expit(logit(table["risk"].to_numpy()) + np.where(site, 1.2, -1.3)))
    calibrated = [criterion("oe_ratio", "interval", at_least=0.8, at_most=1.25)]
    further = {"id": "b", "title": "B", "decision": {"threshold": 0.3}, "criteria": calibrated}
    report = study(team, table, {"columns": {"site": "site"}}, model, criteria=firm(), analyses=[further])
    assert team.analyst.standing(report) == ("met", {"site_failure"})
    assert team.analyst.standing(study(team, cohort(400), model=model, criteria=firm())) == FAILED_BEFORE


@pytest.mark.parametrize(
    ("decision", "status"),
    [
        ({"threshold": 0.3, "comparator": {"column": "late"}}, "passed"),
        ({"threshold": 0.3, "comparator": {"column": "late"}, "combine": "or"}, "failed"),
        ({"benefit": {"column": "late"}, "harm": 1, "comparator": "treat_all"}, "failed"),
    ],
)
def test_whatever_decides_on_an_action_has_to_be_known_in_time(admin, decision, status):
    late = np.arange(200) % 2 + ("benefit" in decision)
    table = cohort(200, x=np.arange(200) % 7, late=late, at=["2024-03-01 08:00"] * 200, then=["2024-03-20 08:00"] * 200)
    dataset = admin.dataset(
        table, usable=["x", "late"], columns={"date": "at", "recorded_at": {"x": "at", "late": "then"}}
    )
    model = admin.model({"kind": "regression", "link": "logit", "intercept": -1, "coefficients": {"x": 0.1}})
    preview = admin.preview(model, dataset, predictions=None, decision=decision | {"rationale": "As asked"})
    assert check(preview, "future_information")["status"] == status


@pytest.mark.parametrize(
    ("at", "then", "status"),
    [("2024", "2024", "not_checked"), ("2024-03", "2024-03", "not_checked"), ("2024-03", "2024-02", "passed")],
)
def test_the_same_month_does_not_say_which_came_first(admin, at, then, status):
    table = cohort(100, at=[at] * 100, then=[then] * 100)
    dataset = admin.dataset(table, columns={"date": "at", "recorded_at": {"risk": "then"}})
    assert check(admin.preview(admin.model(), dataset), "future_information")["status"] == status


def test_old_cases_with_new_controls_are_a_second_look(team, place):
    study(team, table := cohort(1200), place)
    cases = table.filter(outcome=1)
    again = pl.concat([cases, cohort(800).filter(outcome=0)]).sample(fraction=1, shuffle=True, seed=2)
    found = check(study(team, again, place | {"outcome": {"name": "recurrence"}}, criteria=firm()), "prior_exposure")
    assert (found["status"], found["patients"]) == ("failed", cases.height)


def test_the_cases_of_one_disease_may_be_among_the_deaths_of_a_larger_study(team, place):
    study(team, table := cohort(200), place)
    later = pl.concat([table.filter(outcome=1), cohort(2000)]).sample(fraction=1, shuffle=True, seed=2)
    assert check(study(team, later, place | {"outcome": {"name": "death"}}), "prior_exposure")["status"] != "failed"


def test_many_small_clinics_do_not_hide_a_copy_at_the_main_hospital(team):
    rng, site = np.random.default_rng(9230), np.r_[np.zeros(1500, int), np.arange(1500) % 70 + 1]
    outcome, noise = (rng.random(3000) < 0.05).astype(int), rng.uniform(0.01, 0.4, 3000)
    table = cohort(3000, site=site).with_columns(outcome=outcome, risk=noise + 0.5 * outcome * (site == 0))
    report = study(team, table, {"columns": {"site": "site"}}, criteria=firm(), decision=None)
    assert (report["copied_at"], team.analyst.standing(report)[1]) == (["0"], {"implausible"})


def test_a_lead_time_does_not_hide_a_copy_at_one_site(team):
    soon, leaks = pl.int_range(1200) % 10 == 0, pl.col("site") == 0
    on = pl.when(soon).then(pl.lit("2024-03-01 08:30")).otherwise(pl.lit("2024-03-09 08:30"))
    table = cohort(1200, site=np.arange(1200) // 900, at=["2024-03-01 08:00"] * 1200).with_columns(
        on=pl.when(outcome=1).then(on),
        risk=pl.when(leaks).then((pl.col("risk") + pl.col("outcome")) / 2).otherwise(pl.col("risk").shuffle(seed=1)),
    )
    described = {"columns": {"site": "site", "date": "at"}, "outcome": {"date": "on"}}
    report = study(team, table, described, design={"lead_time": "PT1H"}, criteria=firm(0.5))
    assert (report["copied_at"], team.analyst.standing(report)[1]) == (["0"], {"implausible"})


@pytest.mark.parametrize(
    ("fewest", "failed"), [(10, ["0", "1"]), (1000, ["unnamed site 1", "unnamed site 2"]), (1700, None)]
)
def test_sites_that_are_too_small_to_name_can_still_fail(team, fewest, failed):
    table, site = cohort(2400), np.arange(2400) % 3
    table = table.with_columns(site=site, risk=expit(logit(table["risk"].to_numpy()) + np.array([1.2, -1.3, 0])[site]))
    calibrated = [criterion("oe_ratio", "interval", at_least=0.8, at_most=1.25)]
    report = study(team, table, {"columns": {"site": "site"}, "min_group_size": fewest}, criteria=calibrated)
    assert next((each["failed"] for each in report.get("site_failures", [])), None) == failed
    assert ("sites" in report) == (fewest == 10)
    assert team.analyst.standing(report) == ("met", {"site_failure"} if failed else set())
