"""Results that were seen by another route: a nested outcome, a copy of a holdout, a correction or a rerun.

All the patients are simulated.
"""

import numpy as np
import polars as pl
import pytest

from tests.service.test_hopeful_analyst import APPROVED, OVERRIDDEN
from tests.service.test_mended_studies import TOO_LATE, shuffled
from tests.service.test_model_record import TAINTED
from tests.service.test_nested_outcomes import TIMED, followed
from tests.service.test_series import look
from tests.service.test_ways_on import plan, with_more_events
from tests.support.driver import check
from tests.support.studies import cohort, criterion, external, firm

pytestmark = pytest.mark.system


@pytest.mark.parametrize("own", [False, True])
def test_plans_that_are_withdrawn_after_a_look_at_a_nested_outcome_still_count(team, place, own):
    table = cohort(500)
    times = np.random.default_rng(int(own)).uniform(0, 1, 500) + np.where(table["outcome"], 0, 1.01)
    timed = team.dataset(table.hstack(followed(times, 9)), outcome={"name": "time to relapse", **TIMED}, **place)
    binary, model = team.dataset(table, **place), team.analyst.model()
    dropped, kept = plan(team, binary, model if own else None, criteria=firm(0.9)), plan(team, binary, model)
    team.analyst.evaluate(plan(team, timed, design={"horizon": 1}))
    team.analyst.withdraw(dropped)
    report = team.analyst.evaluate(kept)
    assert (report["look"]["rivals"], team.analyst.standing(report)) == ((1, OVERRIDDEN) if own else (2, APPROVED))


def test_a_holdouts_waiting_plans_are_rivals_after_a_look_elsewhere(team, place):
    table = cohort(400)
    holdout = team.dataset(table, attempts=2, **place)
    waiting = [plan(team, holdout) for _ in range(5)]
    team.analyst.evaluate(plan(team, team.dataset(table, **place)))
    assert look(team, waiting[-1])["look"]["rivals"] == 2 * 3


@pytest.mark.parametrize(("attempts", "expected"), [(1, OVERRIDDEN), (2, TOO_LATE)])
def test_a_version_that_its_holdout_cannot_score_is_waivable_until_a_result_is_told(team, place, attempts, expected):
    table = cohort(500)
    holdout = team.dataset(shuffled(table), attempts=2, **place)
    for _ in range(attempts):
        look(team, plan(team, holdout, criteria=firm(0.7)))
    report = team.analyst.evaluate(plan(team, team.dataset(table, **place)))
    assert (report["look"]["rivals"], team.analyst.standing(report)) == (2, expected)


def test_an_approved_attempt_is_no_miss(team, place):
    table, model = cohort(500), team.analyst.model()
    first = plan(team, team.dataset(table, outcome={"name": "death in 30 days"}, attempts=3, **place), model)
    late = team.dataset(table.drop("outcome"), outcome={"name": "death in 90 days"}, outcomes_follow=True, **place)
    second = plan(team, late, model)
    assert team.analyst.standing(team.analyst.evaluate(first)) == APPROVED
    team.custodian.supply(late, "outcomes", with_more_events(table).select("id", "outcome"))
    assert team.analyst.standing(team.analyst.evaluate(second)) == OVERRIDDEN


def test_outcomes_that_a_correction_showed_stay_seen_when_it_is_undone(team, place):
    table = cohort(500)
    sepsis = table.with_columns(outcome=np.random.default_rng(3).binomial(1, table["risk"]))
    first = team.analyst.evaluate(plan(team, team.dataset(table, **place)))
    team.custodian.correct(team.custodian.correct(first["evaluation"], sepsis)["evaluation"], table)
    report = team.analyst.evaluate(plan(team, team.dataset(sepsis.reverse(), outcome={"name": "sepsis"}, **place)))
    assert check(report, "prior_exposure")["status"] == "failed"


def test_a_plan_that_came_after_a_withheld_attempt_stays_waivable_once_another_is_told(team, place):
    table = cohort(500)
    holdout = team.dataset(table, attempts=3, **place)
    look(team, plan(team, holdout, criteria=firm(0.99)))
    elsewhere = plan(team, team.dataset(table, **place))
    assert look(team, plan(team, holdout))["verdict"] == "met"
    assert team.analyst.standing(team.analyst.evaluate(elsewhere)) == OVERRIDDEN


@pytest.mark.parametrize(
    ("bound", "mended", "expected"), [(0.3, True, TAINTED), (0.95, True, TAINTED), (0.95, False, APPROVED)]
)
def test_a_later_study_of_the_same_patients_counts_only_if_it_contradicts(team, place, bound, mended, expected):
    table, model = cohort(500), team.analyst.model()
    first = team.analyst.evaluate(plan(team, team.dataset(table, **place), model, criteria=firm(0.7)))
    other = team.dataset(shuffled(table) if mended else table, outcome={"name": "relapse (mended)"}, **place)
    second = team.analyst.evaluate(plan(team, other, model, criteria=firm(bound)))
    assert team.analyst.standing(first) == expected
    team.custodian.retract(second)
    assert team.analyst.standing(first) == APPROVED


def test_a_score_of_the_site_loses_its_approval_once_the_sites_are_declared(team, place):
    rng, model = np.random.default_rng(4), team.analyst.model()
    site = rng.integers(0, 4, 1200)
    risk = np.array([0.08, 0.2, 0.5, 0.8])[site]
    table = cohort(1200, site=site).with_columns(risk=risk + rng.uniform(0, 0.01, 1200), outcome=rng.binomial(1, risk))
    first = team.analyst.evaluate(plan(team, team.dataset(table, **place), model))
    assert team.analyst.standing(first) == APPROVED
    team.analyst.evaluate(plan(team, team.dataset(table.head(1000), columns={"site": "site"}, **place), model))
    assert team.analyst.standing(first) == TAINTED


def test_a_contradiction_reaches_the_models_other_reports_on_the_dataset(team, place):
    table, model = cohort(800), team.analyst.model()
    dataset, calibrated = team.dataset(table, **place), [criterion("oe_ratio", "interval", at_least=0.5, at_most=2)]
    plans = plan(team, dataset, model, criteria=firm(0.7)), plan(team, dataset, model, criteria=calibrated)
    second = [*map(team.analyst.evaluate, plans)][1]
    assert team.analyst.standing(second) == APPROVED
    team.analyst.evaluate(plan(team, team.dataset(shuffled(table).head(650), **place), model, criteria=firm(0.7)))
    assert team.analyst.standing(second) == TAINTED


@pytest.mark.parametrize(("same", "status"), [(True, "failed"), (False, "noted")])
def test_a_value_that_is_rounded_was_seen(team, place, same, status):
    rng, table = np.random.default_rng(int(same)), cohort(600)
    hours, others = rng.lognormal(3.7, 0.7, (2, 600))

    def evaluated(unit, values):
        outcome = {"name": f"stay in {unit}", "kind": "continuous", "column": "outcome", "unit": unit}
        dataset = team.dataset(table.with_columns(outcome=values), outcome=outcome, **place)
        parts = {
            "predictions": {"column": "risk", "scale": "value"},
            "criteria": [criterion("mae", "interval", at_most=99)],
        }
        return team.analyst.evaluate(plan(team, dataset, decision=None, **parts))

    evaluated("hours", hours)
    days = np.ceil((hours if same else 0.8 * hours + 0.3 * others) / 24)
    assert check(evaluated("days", days), "prior_exposure")["status"] == status


def test_a_failure_without_the_development_patients_contradicts_a_report_that_had_them(team):
    known, predictor = cohort(900), external()
    dataset = team.dataset(pl.concat([known, shuffled(cohort(400))]))
    first = team.analyst.evaluate(plan(team, dataset, team.analyst.model(predictor), criteria=firm(0.65)))
    assert team.analyst.standing(first) == APPROVED
    listed = team.analyst.model(predictor, known.select("id"))
    team.analyst.evaluate(plan(team, dataset, listed, criteria=firm(0.65), design={"exclude": ["development"]}))
    assert team.analyst.standing(first) == TAINTED


def test_another_cutoff_on_the_same_data_contradicts_nothing(team, place):
    table, model, criteria = cohort(600), team.analyst.model(), [criterion("sensitivity", "interval", at_least=0.6)]
    first = team.analyst.evaluate(plan(team, team.dataset(table, **place), model, criteria=criteria))
    decision = first["plan"]["decision"] | {"cutoff": 0.8}
    later = team.analyst.evaluate(plan(team, team.dataset(table, **place), model, criteria=criteria, decision=decision))
    assert (later["criteria_verdict"], team.analyst.standing(first)) == ("not_met", APPROVED)


def test_a_study_of_the_patients_at_high_risk_contradicts_nothing(team, place):
    table, model = cohort(2000), team.analyst.model()
    first = team.analyst.evaluate(plan(team, team.dataset(table, **place), model, criteria=firm(0.75)))
    narrow = team.dataset(table.filter(pl.col("risk").is_between(0.4, 0.7)), **place)
    later = team.analyst.evaluate(plan(team, narrow, model, criteria=firm(0.75)))
    assert (later["criteria_verdict"], team.analyst.standing(first)) == ("not_met", APPROVED)
