"""A fault that a report shows costs the approval, though no criterion asks about it. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from foreseal.schema.model_keys import has_same_calibration
from foreseal.schema.predictors import Cox
from foreseal.schema.report import FrozenModel
from tests.service.test_model_record import APPROVED
from tests.service.test_other_spellings import FAILED_BEFORE, VALUE, study, with_log_odds
from tests.support.driver import check, refused
from tests.support.studies import cohort, criterion, external, firm

pytestmark = pytest.mark.system
WEAK = ("met", {"weak_criteria"})
WINDOW = {
    "predictions": {"column": "risk", "scale": "value"},
    "decision": {"flag_below": 10, "flag_at_or_above": 20, "rationale": "The window"},
}
BOUNDS = {"at_least": 0.8, "at_most": 1.25}


def shifted(table, by):
    return table.with_columns(risk=expit(logit(table["risk"].to_numpy()) + by))


def test_an_auroc_does_not_excuse_a_sensitivity_that_comes_of_acting_on_everyone(team):
    table = cohort(600).with_columns(risk=0.5 + pl.col("risk") / 2)
    assert team.analyst.standing(study(team, table, criteria=firm() + firm(0.9, metric="sensitivity"))) == WEAK


@pytest.mark.parametrize(("joined", "expected"), [(True, APPROVED), (False, WEAK)])
def test_a_comparator_that_belongs_to_other_rows(team, joined, expected):
    table = cohort(1500, seed=9400 + joined)
    score = table["risk"] + np.random.default_rng(3).normal(0, 0.6, 1500)
    table = table.with_columns(score=score if joined else score.shuffle(seed=1))
    decision = {"threshold": 0.25, "comparator": {"column": "score", "cutoff": 0.3}, "rationale": "Current care"}
    report = study(
        team, table, {"usable": ["risk", "score"]}, decision=decision, criteria=firm(0, metric="delta_auroc")
    )
    assert team.analyst.standing(report) == expected


def test_small_sites_do_not_dilute_a_failure_at_half_of_the_named_ones(team):
    site = np.r_[np.arange(2400) % 4, np.arange(200) % 10 + 4]
    table = shifted(cohort(2600, site=site), np.r_[1.1, -1.2, np.zeros(12)][site])
    calibrated = [criterion("oe_ratio", "interval", **BOUNDS)]
    report = study(team, table, {"columns": {"site": "site"}, "min_group_size": 30}, criteria=calibrated)
    assert [(each["failed"], each["sites"]) for each in report["site_failures"]] == [(["0", "1"], 4)]
    assert team.analyst.standing(report) == ("met", {"site_failure"})


@pytest.mark.parametrize(("own", "of_site", "expected"), [(1.4, 0, APPROVED), (0.4, 1.3, ("met", {"site_failure"}))])
def test_an_auroc_that_lies_between_many_small_sites(team, own, of_site, expected):
    rng, site = np.random.default_rng(9410), np.arange(3000) % 120
    risk = expit(rng.normal(-1, own, 3000) + rng.normal(0, of_site, 120)[site])
    table = cohort(3000, site=site).with_columns(risk=risk, outcome=rng.binomial(1, risk))
    assert team.analyst.standing(study(team, table, {"columns": {"site": "site"}}, criteria=firm(0.72))) == expected


@pytest.mark.parametrize("way", ["none", "exclusion", "own list"])
def test_a_new_version_that_forgets_the_development_list(team, way):
    table, analyst = cohort(900), team.analyst

    def register(version, listed):
        model = {"name": table["id"][0], "version": version, "predictor": external()}
        return model | ({"development": {"file": analyst.upload(listed), "patient_id": "id"}} if len(listed) else {})

    analyst.post("/v1/models", register("1", table.head(300).select("id")))
    second = register("2", cohort(300).select("id") if way == "own list" else [])
    parts = {"criteria": firm(), "design": {"exclude": ["development"] if way == "exclusion" else []}}
    dataset, expected = team.dataset(table), {"overridden"} if way == "none" else set()
    assert {each["code"] for each in analyst.preview(second, dataset, **parts)["shortfalls"]} == expected
    report = analyst.evaluate(analyst.plan(analyst.post("/v1/models", second)["id"], dataset, **parts))
    assert analyst.standing(report)[1] == expected
    assert report["sample"]["rows"] == (600 if way == "exclusion" else 900)
    assert ("earlier version" in check(report, "patient_overlap")["detail"]) == (way != "own list")


@pytest.mark.parametrize(("act", "expected"), [("withdrawal", set()), ("erasure", {"overridden"})])
def test_dropping_the_earlier_version_does_not_bring_its_patients_back(team, act, expected):
    table, analyst = cohort(900), team.analyst
    first = analyst.model(development=table.head(300).select("id"))
    second = {"name": analyst.get(f"/v1/models/{first}")["name"], "version": "2", "predictor": external()}
    parts = {"criteria": firm(), "design": {"exclude": ["development"]}}
    plan = analyst.plan(analyst.post("/v1/models", second)["id"], team.dataset(table), **parts)
    analyst.post(f"/v1/models/{first}/{act}", {"reason": "Replaced"})
    report = analyst.evaluate(plan)
    assert analyst.standing(report)[1] == expected
    assert expected or report["sample"]["rows"] == 600


def test_a_withdrawn_version_does_not_hide_the_list_before_it(team):
    table, analyst = cohort(900), team.analyst
    name = analyst.get(f"/v1/models/{analyst.model(development=table.head(300).select('id'))}")["name"]
    wrong = {"file": analyst.upload(cohort(50).select("id")), "patient_id": "id"}
    second = analyst.post("/v1/models", {"name": name, "version": "2", "predictor": external(), "development": wrong})
    analyst.post(f"/v1/models/{second['id']}/withdrawal", {"reason": "The wrong list"})
    third = {"name": name.upper(), "version": "3", "predictor": external()}
    assert [each["code"] for each in analyst.preview(third, team.dataset(table), criteria=firm())["shortfalls"]] == [
        "overridden"
    ]


def test_two_criteria_do_not_halve_a_failure_at_the_sites(team):
    site = np.arange(4000) % 5
    table = shifted(cohort(4000, site=site), np.array([1.2, 1.2, -1.4, -1.4, 0])[site])
    both = [criterion("oe_ratio", "interval", **{side: bound}) | {"id": side} for side, bound in BOUNDS.items()]
    report = study(team, table, {"columns": {"site": "site"}}, criteria=both)
    assert sorted(len(each["failed"]) for each in report["site_failures"]) == [2, 2]
    assert team.analyst.standing(report) == ("met", {"site_failure"})


def test_flagging_everyone_earns_nothing_on_one_side_of_a_window(team):
    level = np.random.default_rng(9420).lognormal(2.6, 0.4, 600)
    table = cohort(600).with_columns(outcome=level, risk=10 * level * np.random.default_rng(1).lognormal(0, 0.2, 600))
    criteria = firm(0.8, metric="sensitivity_above")
    assert team.analyst.standing(study(team, table, {"outcome": VALUE}, **WINDOW, criteria=criteria)) == WEAK


def test_nor_does_flagging_no_one_on_that_side(team):
    level = np.random.default_rng(9421).lognormal(2.6, 0.4, 600)
    table = cohort(600).with_columns(
        outcome=level, risk=np.maximum(11, level * np.random.default_rng(1).lognormal(0, 0.2, 600))
    )
    criteria = firm(0.9, metric="specificity_below")
    assert team.analyst.standing(study(team, table, {"outcome": VALUE}, **WINDOW, criteria=criteria)) == WEAK


def test_rivals_do_not_hide_a_failure_from_the_record(team):
    table, model = cohort(800, seed=9430), team.analyst.model()
    area = roc_auc_score(table["outcome"], table["risk"])
    dataset, criteria = team.dataset(table), firm(round(area + 0.034, 3))
    plans = [team.analyst.plan(each or team.analyst.model(), dataset, criteria=criteria) for each in [model, *[0] * 19]]
    assert team.analyst.evaluate(plans[0])["verdict"] == "inconclusive"
    assert team.analyst.standing(study(team, cohort(400), None, model, criteria=firm())) == FAILED_BEFORE


def test_a_centred_regression_keeps_its_failed_calibration(team):
    plain = {"kind": "regression", "link": "logit", "intercept": 0.01234, "coefficients": {"x": 0.99317}}
    terms = [{"coefficient": 0.99317, "factors": [{"column": "x", "centre": 1}]}]
    centred = plain | {"intercept": 1.00551, "coefficients": {}, "terms": terms}
    parts = {"criteria": [criterion("oe_ratio", "interval", **BOUNDS)], "predictions": None}
    for predictor, shift in (plain, 2), (centred, 0):
        table = with_log_odds(shifted(cohort(1500), shift))
        report = study(team, table, {"usable": ["x"]}, team.analyst.model(predictor), **parts)
    assert team.analyst.standing(report) == FAILED_BEFORE


def test_a_standard_with_an_unknown_metric_is_refused(team):
    with refused(422, naming="did you mean 'auroc'"):
        team.dataset(cohort(), standard={"name": "Ours", "criteria": [{"metric": "auc", "at_least": 0.7}]})


def test_another_baseline_survival_is_a_recalibration_however_the_inputs_are_centred():
    def frozen(survival, centre):
        terms = [{"coefficient": 0.11731, "factors": [{"column": "age", "centre": centre}]}]
        cox = {"kind": "cox", "terms": terms, "baseline_survival": survival, "horizon": 5}
        return FrozenModel.model_construct(predictor=Cox.model_validate(cox), lineage=None)

    assert not has_same_calibration(frozen(0.93, 60), frozen(0.8, 60))
    assert not has_same_calibration(frozen(0.93, 60), frozen(0.8, 61))
    assert has_same_calibration(frozen(0.93, 60), frozen(0.93 ** np.exp(1.1731), 70))


@pytest.mark.parametrize(("limit", "expected"), [(3, APPROVED), (12, ("met", {"missing_outcomes"}))])
def test_values_below_a_limit_may_not_be_most_of_the_outcomes(team, limit, expected):
    rng = np.random.default_rng(9440 + limit)
    level = rng.lognormal(2, 0.8, 800)
    measured = np.where(level < limit, f"<{limit}", level.round(3).astype(str))
    guess = np.where(level < limit, limit / 2, level) * rng.lognormal(0, 0.3, 800)
    table, design = cohort(800).with_columns(outcome=measured, risk=guess), {"below_limit": "half"}
    parts = {"predictions": {"column": "risk", "scale": "value"}, "criteria": firm(0.8, metric="within_fold")}
    report = study(team, table, {"outcome": VALUE}, decision=None, design=design, **parts)
    assert team.analyst.standing(report) == expected


@pytest.mark.parametrize(("factor", "expected"), [(1, APPROVED), (2.5, WEAK)])
def test_a_window_that_flags_worse_than_by_lot(team, factor, expected):
    rng = np.random.default_rng(4)
    level = 10 * np.exp(rng.normal(0, 0.5, 2000))
    table = cohort(2000).with_columns(risk=factor * level, outcome=level * np.exp(rng.normal(0, 0.35, 2000)))
    report = study(team, table, {"outcome": VALUE}, **WINDOW, criteria=firm(0.5, metric="sensitivity"))
    assert team.analyst.standing(report) == expected
