"""What a model's attempts at a holdout ask of its next one. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest

from tests.service.test_hopeful_analyst import APPROVED
from tests.service.test_model_record import TAINTED
from tests.service.test_retests import (
    BY_SEX,
    CALIBRATED,
    DECISION,
    LOGIT,
    SITED,
    UNASKED,
    WITH_SEX,
    WOMEN,
    at_sites,
    by_sex,
    linear,
    remedies,
    scored,
    shifted,
)
from tests.support.studies import cohort, firm

pytestmark = pytest.mark.system


def attempt(team, model, dataset, **parts):
    return team.analyst.evaluate(team.analyst.plan(model, dataset, **parts))


@pytest.mark.parametrize(("same", "expected"), [(True, TAINTED), (False, APPROVED)])
def test_a_holdout_does_not_forgive_the_model_that_drops_a_criterion(team, same, expected):
    dataset, model = team.dataset(shifted(cohort(1500), 1.5), attempts=3), team.analyst.model()
    tried = attempt(team, model, dataset, criteria=CALIBRATED, decision=None)
    assert tried["verdict"] == "not_passed"
    report = attempt(team, model if same else team.analyst.model(), dataset, **UNASKED)
    assert team.analyst.standing(report) == expected


@pytest.mark.parametrize(("slope", "intercept", "expected"), [(0.93171, 1.4131, TAINTED), (0.92173, 0.0131, APPROVED)])
def test_another_intercept_on_a_holdout_is_held_to_the_bounds_of_the_first(team, slope, intercept, expected):
    dataset = team.dataset(cohort(1500).with_columns(x=LOGIT), usable=["x"], attempts=3)
    first, second = (linear(team, slope, each) for each in (1.5131, intercept))
    tried = team.analyst.plan(first, dataset, predictions=None, decision=None, criteria=CALIBRATED)
    assert team.analyst.evaluate(tried)["verdict"] == "not_passed"
    report = attempt(team, second, dataset, predictions=None, **UNASKED)
    assert team.analyst.standing(report) == expected


@pytest.mark.parametrize(("shift", "patients", "expected"), [(1.5, 4000, TAINTED), (0, 1600, APPROVED)])
def test_the_next_attempt_keeps_a_subgroup_and_is_held_to_its_first_bounds(team, shift, patients, expected):
    dataset, model = team.dataset(by_sex(cohort(patients), shift), attempts=3, **WITH_SEX), team.analyst.model()
    strict, lax = (firm() + firm(1 / each, metric="oe_ratio", at_most=each, **WOMEN) for each in (1.05, 10))
    assert attempt(team, model, dataset, criteria=strict, **BY_SEX)["verdict"] == "not_passed"
    (remedy,) = remedies(team, model, dataset, criteria=firm(), **BY_SEX)
    assert "oe_ratio where sex is 'f'" in remedy
    assert team.analyst.standing(attempt(team, model, dataset, criteria=lax, **BY_SEX)) == expected


def test_the_next_attempt_keeps_its_decision_and_may_move_its_threshold(team):
    dataset, model = team.dataset(cohort(3000), attempts=3), team.analyst.model()
    sensitive = firm(0.85, metric="sensitivity")
    assert attempt(team, model, dataset, criteria=sensitive)["verdict"] == "not_passed"
    assert remedies(team, model, dataset, **UNASKED)
    plan = team.analyst.plan(model, dataset, criteria=sensitive, decision=DECISION | {"threshold": 0.08})
    assert team.analyst.standing(team.analyst.evaluate(plan)) == APPROVED


def test_another_column_or_analysis_does_not_shed_an_attempts_bounds(team):
    dataset = team.dataset(shifted(cohort(1500), 1.5).with_columns(copy="risk"), usable=["risk", "copy"], attempts=3)
    model, further = team.analyst.model(), [{"id": "calibration", "decision": DECISION, "criteria": CALIBRATED}]
    tried = attempt(team, model, dataset, **UNASKED, analyses=further)
    assert tried["verdict"] == "not_passed"
    plan = team.analyst.plan(model, dataset, predictions={"column": "copy", "scale": "probability"}, **UNASKED)
    assert team.analyst.standing(team.analyst.evaluate(plan)) == TAINTED


def test_a_threshold_that_hardly_moves_is_held_to_the_first_attempts_bound(team):
    dataset, model = team.dataset(cohort(3000), attempts=3), team.analyst.model()
    assert attempt(team, model, dataset, criteria=firm(0.9, metric="sensitivity"))["verdict"] == "not_passed"
    moved = attempt(team, model, dataset, criteria=firm(), decision=DECISION | {"threshold": 0.24})
    assert team.analyst.standing(moved) == TAINTED


def test_the_next_attempt_keeps_its_comparator(team):
    table = cohort(3000).with_columns(current=pl.col("risk") * 0.99)
    dataset, model = team.dataset(table, usable=["risk", "current"], attempts=3), team.analyst.model()
    better = firm(0.01, metric="delta_net_benefit")
    current = DECISION | {"comparator": {"column": "current", "cutoff": 0.25}}
    assert attempt(team, model, dataset, criteria=better, decision=current)["verdict"] == "not_passed"
    assert remedies(team, model, dataset, criteria=better, decision=DECISION)
    assert not remedies(team, model, dataset, criteria=firm(), decision=current)


def test_a_failure_that_a_holdout_shows_needs_a_retest(team, admin):
    dataset = team.dataset(cohort(1500).with_columns(x=LOGIT), usable=["x"], attempts=3)
    first, second = (linear(team, 0.89377, each) for each in (1.5131, 0.0131))
    for criteria in (CALIBRATED, firm()):
        attempt(team, first, dataset, predictions=None, decision=None, criteria=criteria)
    assert team.analyst.standing(scored(team, second, cohort(600))) == TAINTED
    retest, freed = scored(team, second, cohort(1500), criteria=CALIBRATED), scored(team, second, cohort(600))
    assert team.analyst.standing(retest) == team.analyst.standing(freed) == APPROVED
    rejection = {"meaning": "reject", "text": "The cohort was not consecutive."}
    admin.principal("reviewer").post(f"/v1/evaluations/{retest['evaluation']}/signoffs", rejection)
    assert team.analyst.standing(freed) == TAINTED


def test_the_next_attempt_is_held_to_the_first_bounds_at_the_sites(team):
    dataset, model = team.dataset(at_sites(6000, 1.2, -1.2), attempts=3, **SITED), team.analyst.model()
    strict, lax = firm(0.7, metric="oe_ratio", at_most=0.93), firm(0.6)
    assert attempt(team, model, dataset, criteria=strict, decision=None)["verdict"] == "not_passed"
    report = attempt(team, model, dataset, criteria=lax, decision=None)
    (overall,) = (each for each in report["results"] if each["metric"] == "oe_ratio")
    assert 0.7 < overall["lower"] < 0.93
    assert "earlier_failure" in team.analyst.standing(report)[1]


def test_the_next_attempt_keeps_a_second_horizon_and_is_held_to_its_bounds(team):
    random = np.random.default_rng(5)
    rate = 0.1 * np.exp(random.normal(size=3000))
    time, columns = random.exponential(1 / rate), {"late": 1 - np.exp(-5 * rate), "soon": 1 - np.exp(-3 * rate)}
    table = cohort(3000, time=np.minimum(time, 8), status=(time < 8).astype(int), **columns).drop("outcome")
    outcome = {"kind": "time_to_event", "time": "time", "status": "status", "event": 1, "censored": 0, "unit": "years"}
    dataset, model = team.dataset(table, usable=[*columns], outcome=outcome, attempts=3), team.analyst.model()

    def at(horizon, column):
        return {"design": {"horizon": horizon}, "predictions": {"column": column, "scale": "probability"}}

    def also(criteria):
        return at(5, "late") | UNASKED | {"analyses": [{"id": "soon", "criteria": criteria, **at(1, "soon")}]}

    assert attempt(team, model, dataset, **also(CALIBRATED))["verdict"] == "not_passed"
    (remedy,) = remedies(team, model, dataset, **at(5, "late"), **UNASKED)
    assert "oe_ratio at a horizon of 1" in remedy
    assert team.analyst.standing(attempt(team, model, dataset, **also(firm(0.6, id="soon")))) == TAINTED
