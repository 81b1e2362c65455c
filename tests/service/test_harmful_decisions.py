"""A model that ranks patients well can still act on the wrong ones. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest

from tests.service.test_hidden_harm import trial_of
from tests.service.test_model_record import APPROVED
from tests.service.test_other_spellings import FAILED_BEFORE, TRIAL, noise, row, study
from tests.service.test_overlooked_faults import shifted
from tests.service.test_recalibration import recalibrated
from tests.service.test_series import add, look, stages
from tests.support.studies import cohort, criterion, external, firm

pytestmark = pytest.mark.system
HARMFUL = ("met", {"harmful_decisions"})
CARE = {"column": "care", "cutoff": 0.3}


def at(threshold, **fields):
    decision = {"threshold": threshold, "comparator": "treat_all", "rationale": "The board's", **fields}
    return {"decision": decision, "criteria": firm()}


@pytest.mark.parametrize(
    ("parts", "shift", "expected"),
    [
        (at(0.6), 0, APPROVED),
        (at(0.6), 2.5, HARMFUL),
        (at(0.6) | {"analysis": {"confidence": 0.999}}, 2.5, HARMFUL),
        (at(0.1), -3, HARMFUL),
        (at(0.6) | {"design": {"prevalence": 0.8}}, 2.5, HARMFUL),
        (at(0.1, capacity=0.05), -3, APPROVED),
        (at(0.1, capacity=0.9), -3, HARMFUL),
        (at(0.6, capacity=0.1), 2.5, APPROVED),
        (
            at(0.25) | {"analyses": [at(0.6) | {"id": "acting", "criteria": firm(0.8, metric="sensitivity")}]},
            2.5,
            HARMFUL,
        ),
        (at(0.25) | {"criteria": firm(0.8, metric="sensitivity", threshold=0.6) + firm()}, 2.5, HARMFUL),
    ],
)
def test_a_good_ranking_does_not_make_up_for_harm(team, parts, shift, expected):
    assert team.analyst.standing(study(team, shifted(cohort(1500), shift), **parts)) == expected


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({}, HARMFUL),
        ({"analysis": {"confidence": 0.999}}, HARMFUL),
        (
            {
                "decision": None,
                "analyses": [at(0.3, comparator=CARE) | {"id": "acting", "criteria": firm(0.3, metric="ppv")}],
            },
            HARMFUL,
        ),
        (
            at(0.3)
            | {
                "criteria": firm(0, metric="delta_net_benefit"),
                "analyses": [at(0.3, comparator=CARE) | {"id": "care"}],
            },
            HARMFUL,
        ),
        (at(0.3, comparator=CARE, capacity=0.9) | {"criteria": firm(0, metric="net_benefit_at_capacity")}, HARMFUL),
        ({"criteria": firm() + firm(-0.1, metric="delta_net_benefit")}, APPROVED),
    ],
)
def test_nor_for_acting_worse_than_the_comparator(team, parts, expected):
    table = shifted(cohort(2500).with_columns(care=pl.col("risk")), -1.1)
    parts = at(0.3, comparator=CARE) | parts
    assert team.analyst.standing(study(team, table, {"usable": ["risk", "care"]}, **parts)) == expected


def test_a_few_false_alarms_are_not_clearly_worse_than_treating_none(team):
    risk = pl.when(row < 6).then(0.11).otherwise(pl.col("risk") / 10)
    table = cohort(1000).with_columns(risk=risk, outcome=pl.col("outcome") * (row >= 6))
    assert [each["against"] for each in study(team, table, **at(0.1))["harms"]] == ["treat_all"]


def test_the_wide_intervals_of_an_early_stage_hide_none(team):
    dataset, parts = team.dataset(shifted(cohort(700), 2.2)), at(0.6) | stages(0.6, patients=3500, looks=5)
    assert team.analyst.standing(look(team, team.analyst.plan(team.analyst.model(), dataset, **parts))) == HARMFUL


@pytest.mark.parametrize("parts", [at(0.6), at(0.6, capacity=0.9)])
def test_one_site_does_not_make_up_for_the_others(team, parts):
    site = np.maximum(np.arange(6000) % 30 - 25, 0)
    table = shifted(cohort(6000, site=site), np.where(site > 0, 2.5, 0))
    report = study(team, table, {"columns": {"site": "site"}}, **parts)
    assert team.analyst.standing(report) == HARMFUL
    assert next(each for each in report["results"] if each["metric"] == "net_benefit")["upper"] > 0


def test_nor_for_those_at_which_treating_all_is_better(team):
    site = np.maximum(np.arange(9000) % 30 - 25, 0)
    table = shifted(cohort(9000, site=site), np.where(site > 0, -4, 0))
    report = study(team, table, {"columns": {"site": "site"}}, **at(0.25))
    assert report["harms"] == [{"against": "treat_all", "threshold": 0.25, "scope": "sites"}]
    assert team.analyst.standing(report) == HARMFUL


@pytest.mark.parametrize(("threshold", "expected"), [(0.25, APPROVED), (0.6, ("met", {"missing_outcomes"}))])
def test_missing_outcomes_may_hide_none(team, threshold, expected):
    lost = (pl.col("risk") > 0.6) & (row % 2 == 0) | (pl.col("risk").is_between(0.25, 0.35) & (row % 2 == 0))
    table = cohort(6000).with_columns(outcome=pl.when(~lost).then("outcome"))
    report = study(team, table, design={"missing": "exclude"}, **at(threshold) | {"criteria": firm(0.55)})
    assert "harms" not in report and team.analyst.standing(report) == expected


@pytest.mark.parametrize(("late", "shift", "expected"), [(0, -3, HARMFUL), (4, 0, APPROVED)])
def test_treating_all_gets_no_credit_for_events_that_come_too_soon(team, late, shift, expected):
    on = pl.when(row % 10 < late).then(pl.lit("2024-03-01 09:00")).otherwise(pl.lit("2024-03-02 09:00"))
    table = shifted(cohort(2000, at=["2024-03-01 08:00"] * 2000), shift).with_columns(on=pl.when(outcome=1).then(on))
    dated = {"columns": {"date": "at"}, "outcome": {"date": "on"}}
    parts = at(0.1) | {"design": {"lead_time": "PT6H"}, "criteria": firm(0.1, metric="specificity")}
    assert team.analyst.standing(study(team, table, dated, **parts)) == expected


def test_it_is_a_failure_on_the_record_until_the_model_is_recalibrated(team):
    model = team.analyst.model()
    pilot = study(team, shifted(cohort(400), 2.5), None, model, decision=None, criteria=firm())
    harmful = study(team, shifted(cohort(1500), 2.5), None, model, **at(0.6))
    assert team.analyst.standing(pilot) == FAILED_BEFORE
    child = recalibrated(team.analyst, harmful)["id"]
    assert team.analyst.standing(study(team, shifted(cohort(1500), 2.5), None, child, **at(0.6))) == APPROVED


def test_an_interval_for_new_sites_hides_none(team):
    site = np.arange(3000) % 3
    table = shifted(cohort(3000, site=site), np.array([-1.5, -3, -4.5])[site])
    parts = at(0.1) | {"design": {"sites": "new"}, "criteria": firm(0.2, metric="specificity")}
    report = study(team, table, {"columns": {"site": "site"}}, **parts)
    assert {each["id"]: each["status"] for each in report["baseline"]}["beats_treat_all"] == "inconclusive"
    assert report["harms"][0] == {"against": "treat_all", "threshold": 0.1}


def test_a_missed_point_criterion_does_not_keep_it_off_the_record(team):
    model, parts = team.analyst.model(), at(0.6) | {"criteria": [criterion("ppv", at_least=0.9)]}
    assert team.analyst.standing(study(team, shifted(cohort(1500), 2.5), None, model, **parts))[0] == "not_met"
    assert team.analyst.standing(study(team, cohort(400), None, model, criteria=firm())) == FAILED_BEFORE


@pytest.mark.parametrize("slip", [{"cutoff": 0.02}, {"cost": 0.5}])
def test_a_plans_own_slip_is_not_held_against_the_model(team, slip):
    model = team.analyst.model()
    parts = at(0.6, **slip)
    if "cost" in slip:
        parts["decision"] = {"benefit": 2, "harm": 3, "comparator": "treat_all", "rationale": "The board's", **slip}
    assert team.analyst.standing(study(team, cohort(1500), None, model, **parts)) == HARMFUL
    assert team.analyst.standing(study(team, cohort(1500), None, model, **at(0.6))) == APPROVED
    assert "earlier_failure" in team.analyst.standing(study(team, cohort(100), None, model, **parts))[1]


def test_events_that_a_model_prevented_are_no_false_alarms(team):
    rng, table, predictor = np.random.default_rng(9460), cohort(6000), external()
    arm, risk = rng.random(6000) < 0.7, table["risk"].to_numpy()
    table = table.with_columns(arm=arm * 1, outcome=rng.binomial(1, np.where(arm & (risk >= 0.5), 0.4 * risk, risk)))
    report = study(team, table, trial_of(predictor), team.analyst.model(predictor), design={"trial": TRIAL}, **at(0.5))
    assert report["harms"] and team.analyst.standing(report) == APPROVED


def test_a_first_batch_does_not_make_up_for_the_later_ones(team):
    add(team, dataset := team.dataset(cohort(2000)), shifted(cohort(2200), 1.6))
    report = team.analyst.evaluate(team.analyst.plan(team.analyst.model(), dataset, **at(0.6)))
    assert report["harms"] == [{"against": "treat_none", "threshold": 0.6, "scope": "batches"}]
    assert team.analyst.standing(report) == HARMFUL


def test_a_recalibrated_model_can_repeat_a_plan_that_did_harm_at_a_criterions_threshold(team):
    parts = at(0.25) | {"criteria": firm(0.2, metric="sensitivity", threshold=0.6) + firm()}
    child = recalibrated(team.analyst, study(team, shifted(cohort(1500), 2.5), **parts))["id"]
    assert team.analyst.standing(study(team, shifted(cohort(1500), 2.5), None, child, **parts)) == APPROVED


@pytest.mark.parametrize("capacity", [0.05, 0.07])
def test_the_places_may_not_go_to_worse_patients_than_a_lottery_would_pick(team, capacity):
    artefact, table = row % 50 < 3, cohort(6000)
    table = table.with_columns(
        risk=pl.when(artefact).then(0.9).otherwise(pl.col("risk") / 20),
        outcome=pl.when(artefact).then((row % 350 < 50).cast(int)).otherwise("outcome"),
    )
    report = study(team, table, **at(0.1, capacity=capacity))
    assert report["harms"] == [{"against": "treat_all", "threshold": 0.1, "scope": "capacity"}]


def test_harm_goes_on_the_record_although_the_model_was_also_no_better_than_chance(team):
    model, parts = team.analyst.model(), at(0.6) | {"criteria": firm(0.4, metric="sensitivity")}
    report = study(team, shifted(noise(1500), 2.5), None, model, **parts)
    assert team.analyst.standing(report) == ("met", {"no_better_than_chance"})
    assert team.analyst.standing(study(team, cohort(400), None, model, criteria=firm())) == FAILED_BEFORE


def test_accepting_one_shortfall_hides_no_other(team):
    lenient = {"standard": {"name": "Ours", "accept": ["no_better_than_chance"]}}
    parts = at(0.6) | {"criteria": firm(0.4, metric="sensitivity")}
    assert team.analyst.standing(study(team, shifted(noise(1500), 2.5), lenient, **parts)) == HARMFUL
