"""A trial's criterion beside one on the predictions, which satisfies the baseline alone. All patients are simulated."""

import numpy as np
import polars as pl
import pytest

from tests.service.test_model_record import TAINTED
from tests.service.test_other_spellings import TRIAL
from tests.support.studies import cohort, criterion, external, firm

STANDARD = {"name": "Ours", "criteria": [{"metric": "risk_difference", "at_most": 0}]}


def harmful_trial(team, predictor):
    table = cohort(2000).with_columns(arm=pl.int_range(pl.len()) % 2)
    in_model_arm = (table["arm"] == int(TRIAL["model_arm"])).to_numpy()
    outcome = np.random.default_rng(1).binomial(1, table["risk"].to_numpy() ** np.where(in_model_arm, 0.6, 1))
    columns = {"trial": TRIAL | {"model_sha256": predictor["sha256"]}}
    return team.dataset(table.with_columns(outcome=outcome), usable=["risk", "arm"], columns=columns)


@pytest.mark.parametrize(
    ("how", "expected"), [("declared", []), ("swapped", ["unexamined_trial", "standard"]), ("other", ["standard"])]
)
def test_a_standards_bound_needs_the_trial_that_the_dataset_declares(team, how, expected):
    predictor, swapped = external(), {"model_arm": TRIAL["comparator_arm"], "comparator_arm": TRIAL["model_arm"]}
    dataset, model = harmful_trial(team, predictor), team.analyst.model(external() if how == "other" else predictor)
    design = {"trial": TRIAL | (swapped if how == "swapped" else {})}
    criteria = [criterion("risk_difference", "interval", at_most=0), *firm()]
    preview = team.analyst.preview(model, dataset, design=design, criteria=criteria, standard=STANDARD)
    assert [each["code"] for each in preview["shortfalls"]] == expected


def test_clear_harm_is_a_failure_under_a_point_rule_too(team):
    analyst, model = team.analyst, team.analyst.model(predictor := external())
    criteria = [criterion("risk_difference", "point", at_most=0), *firm()]
    harmed = analyst.plan(model, harmful_trial(team, predictor), design={"trial": TRIAL}, criteria=criteria)
    assert analyst.evaluate(harmed)["verdict"] == "not_met"
    assert (
        analyst.standing(analyst.evaluate(analyst.plan(model, team.dataset(cohort(400)), criteria=firm()))) == TAINTED
    )


def test_a_good_auroc_does_not_make_up_for_harm(team):
    analyst, model = team.analyst, team.analyst.model(predictor := external())
    harmed = analyst.plan(model, harmful_trial(team, predictor), design={"trial": TRIAL}, criteria=firm())
    assert analyst.standing(analyst.evaluate(harmed)) == ("met", {"harm"})
    assert (
        analyst.standing(analyst.evaluate(analyst.plan(model, team.dataset(cohort(400)), criteria=firm()))) == TAINTED
    )


@pytest.mark.parametrize("trial", [None, TRIAL | {"better": "higher"}, TRIAL | {"randomised": False}])
def test_a_plan_cannot_leave_out_the_models_own_trial(team, trial):
    dataset, design = harmful_trial(team, predictor := external()), {"trial": trial} if trial else {}
    own, other = (
        team.analyst.preview(team.analyst.model(each), dataset, criteria=firm(), design=design)
        for each in (predictor, None)
    )
    assert ([each["code"] for each in own["shortfalls"]], other["shortfalls"]) == (["unexamined_trial"], [])


def test_harm_in_a_later_plan_and_at_any_confidence_reaches_the_first_report(team, place):
    analyst, model, table = team.analyst, team.analyst.model(predictor := external()), cohort(2000, seed=9401)
    first = analyst.evaluate(analyst.plan(model, team.dataset(table, **place), criteria=firm()))
    died = (pl.int_range(pl.len()) % 100 < 20 + 10 * (pl.int_range(pl.len()) % 4 == int(TRIAL["model_arm"]))) * 1
    table = table.with_columns(arm=pl.int_range(pl.len()) % 2, outcome=died)
    columns = {"trial": TRIAL | {"model_sha256": predictor["sha256"]}}
    deaths = team.dataset(table, usable=["risk", "arm"], columns=columns, outcome={"name": "death"}, **place)
    parts = {"design": {"trial": TRIAL}, "criteria": firm(), "analysis": {"confidence": 0.999}}
    later = analyst.evaluate(analyst.plan(model, deaths, **parts))
    assert next(each["lower"] for each in later["results"] if each["metric"] == "risk_difference") < 0
    assert "harm" in analyst.standing(later)[1] and analyst.standing(first) == TAINTED


def test_rows_without_a_prediction_cannot_hide_harm(team):
    predictor, table = external(), cohort(1000).with_columns(arm=pl.int_range(pl.len()) % 2)
    table = table.with_columns(risk=pl.when(pl.int_range(pl.len()) >= 50).then("risk"))
    columns = {"trial": TRIAL | {"model_sha256": predictor["sha256"]}}
    dataset, design = (
        team.dataset(table, usable=["risk", "arm"], columns=columns),
        {"trial": TRIAL, "missing": "exclude"},
    )
    preview = team.analyst.preview(team.analyst.model(predictor), dataset, criteria=firm(), design=design)
    assert [each["code"] for each in preview["shortfalls"]] == ["unexamined_trial"]


def test_harm_counts_where_only_the_plan_declares_the_trial(team):
    table = cohort(2000).with_columns(arm=pl.int_range(pl.len()) % 2)
    worse = pl.col("outcome") | ((pl.col("arm") == int(TRIAL["model_arm"])) & (pl.col("risk") > 0.3)).cast(int)
    dataset = team.dataset(table.with_columns(outcome=worse), usable=["risk", "arm"])
    report = team.analyst.evaluate(
        team.analyst.plan(team.analyst.model(), dataset, criteria=firm(), design={"trial": TRIAL})
    )
    assert team.analyst.standing(report) == ("met", {"harm"})


def test_nor_can_patients_with_few_rows(team):
    predictor, patients = external(), cohort(600).with_columns(arm=pl.int_range(pl.len()) % 2)
    table = pl.concat([patients.head(40).with_columns(risk=pl.lit(None, float)), *[patients.tail(560)] * 8])
    columns = {"trial": TRIAL | {"model_sha256": predictor["sha256"]}}
    dataset = team.dataset(table, usable=["risk", "arm"], columns=columns)
    design = {"trial": TRIAL, "missing": "exclude", "records": "max"}
    preview = team.analyst.preview(team.analyst.model(predictor), dataset, criteria=firm(), design=design)
    assert [each["code"] for each in preview["shortfalls"]] == ["unexamined_trial"]


def test_clear_harm_ends_a_staged_study(team):
    analyst, model = team.analyst, team.analyst.model(predictor := external())
    parts = {"design": {"trial": TRIAL}, "criteria": firm(0.8), "analysis": {"stages": {"patients": 6000, "looks": 3}}}
    report = analyst.evaluate(analyst.plan(model, harmful_trial(team, predictor), **parts))
    assert analyst.standing(report) == ("inconclusive", {"verdict", "harm"})


def test_harm_that_only_a_further_analysis_shows_reaches_the_models_record(team):
    analyst, model = team.analyst, team.analyst.model(predictor := external())
    further = [{"id": "arms", "design": {"trial": TRIAL}}]
    report = analyst.evaluate(analyst.plan(model, harmful_trial(team, predictor), criteria=firm(), analyses=further))
    assert analyst.standing(report) == ("met", {"harm", "unexamined_trial"})
    elsewhere = analyst.plan(model, team.dataset(cohort(400)), criteria=firm())
    assert analyst.standing(analyst.evaluate(elsewhere)) == TAINTED


def test_harm_counts_where_the_dataset_names_the_wrong_digest(team):
    plan = team.analyst.plan(
        team.analyst.model(), harmful_trial(team, external()), design={"trial": TRIAL}, criteria=firm()
    )
    assert team.analyst.standing(team.analyst.evaluate(plan)) == ("met", {"harm"})


@pytest.mark.parametrize("dropped", ["trial", "cluster"])
def test_a_files_trial_cannot_be_left_out_of_its_description(team, dropped):
    predictor, table = external(), cohort(400, arm=np.arange(400) % 2, ward=np.arange(400) % 20)
    trial, usable = TRIAL | {"model_sha256": predictor["sha256"]}, ["risk", "arm", "ward"]
    team.dataset(table, usable=usable, columns={"trial": trial | {"cluster": "ward"}})
    columns, design = ({}, {}) if dropped == "trial" else ({"trial": trial}, {"trial": TRIAL})
    dataset = team.dataset(table, usable=usable, columns=columns)
    preview = team.analyst.preview(team.analyst.model(predictor), dataset, criteria=firm(), design=design)
    assert [each["code"] for each in preview["shortfalls"]] == ["unexamined_trial"]


@pytest.mark.parametrize("design", ["parallel", "wedge", "crossover", "run-in"])
def test_arms_must_be_assigned_side_by_side_in_time(team, design):
    rng, predictor = np.random.default_rng(2), external()
    ward, month, coin = rng.integers(0, 8, 1600), rng.integers(0, 8, 1600), rng.random(1600) < 0.5
    arm = {"wedge": month > ward % 7, "crossover": (month // 4 + ward) % 2, "run-in": coin & (month > 0)}.get(
        design, coin
    )
    table = cohort(1600, arm=arm * 1, ward=ward, at=[f"2025-{each + 1:02}-15" for each in month]).sort("at", "arm")
    columns = {"date": "at", "trial": TRIAL | {"model_sha256": predictor["sha256"]}}
    columns |= {"site": "ward"} if design == "crossover" else {}
    dataset = team.dataset(table, usable=["risk", "arm"], columns=columns)
    parts = {"design": {"trial": TRIAL}, "criteria": [criterion("risk_difference", "interval", at_most=0)]}
    found = team.analyst.preview(team.analyst.model(predictor), dataset, **parts)["shortfalls"]
    told = {each["code"]: "side by side" in each["detail"] for each in found}
    assert told == ({} if design == "parallel" else {"weak_criteria": True, "unexamined_trial": False})


def test_arms_whose_risks_differ_were_not_randomised(team):
    predictor, table = external(), cohort(1000)
    table = table.with_columns(arm=np.random.default_rng(3).binomial(1, np.where(table["risk"] < 0.25, 0.7, 0.3)))
    dataset = team.dataset(
        table, usable=["risk", "arm"], columns={"trial": TRIAL | {"model_sha256": predictor["sha256"]}}
    )
    parts = {"design": {"trial": TRIAL}, "criteria": [criterion("risk_difference", "interval", at_most=0)]}
    found, unexamined = team.analyst.preview(team.analyst.model(predictor), dataset, **parts)["shortfalls"]
    assert "first predictions differ" in found["detail"]
    assert "cannot rule out harm" in unexamined["detail"]


@pytest.mark.parametrize(("order", "expected"), [(1, []), (-1, ["unexamined_trial"])])
def test_a_trial_is_this_models_unless_it_names_one_that_came_before(team, order, expected):
    dataset, own = harmful_trial(team, tried := external()), external()
    models = {each["sha256"]: team.analyst.model(each) for each in [tried, own][::order]}
    preview = team.analyst.preview(models[own["sha256"]], dataset, criteria=firm())
    assert [each["code"] for each in preview["shortfalls"]] == expected
