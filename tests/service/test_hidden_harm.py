"""Ways in which a trial's harm, or its lack of benefit, could go unseen. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

from tests.service.test_hopeful_analyst import APPROVED, BENEFIT
from tests.service.test_other_spellings import FAILED_BEFORE, TRIAL, study
from tests.service.test_series import add, look
from tests.service.test_shifted_samples import ARMS_ONLY, IN_DAYS
from tests.support.studies import cohort, criterion, external, firm

pytestmark = pytest.mark.system

GAPS = {"trial": TRIAL, "missing": "exclude"}


def randomised(patients, power, seed):
    """The model's arm has each risk raised to that power."""
    table, rng = cohort(patients, seed=seed), np.random.default_rng(seed + 1)
    arm = rng.integers(0, 2, patients)
    return table.with_columns(arm=arm, outcome=rng.binomial(1, table["risk"].to_numpy() ** np.where(arm, power, 1)))


def trial_of(predictor):
    return {"usable": ["risk", "arm"], "columns": {"trial": TRIAL | {"model_sha256": predictor["sha256"]}}}


def losing(table, chance):
    lot = pl.Series(np.random.default_rng(2).random(table.height))
    return table.with_columns(outcome=pl.when(lot >= chance).then("outcome"))


@pytest.mark.parametrize(("in_one_arm", "expected"), [(True, {"missing_outcomes"}), (False, set())])
def test_an_arm_does_not_win_by_losing_its_worst_outcomes(team, in_one_arm, expected):
    worst = pl.when(pl.col("arm") == 1).then(0.04 + 0.38 * pl.col("outcome")).otherwise(0)
    table = losing(randomised(2000, 1, 9100), worst) if in_one_arm else losing(randomised(2000, 1.8, 9110), 0.08)
    model = team.analyst.model(tried := external())
    report = study(team, table, trial_of(tried), model, design=GAPS, criteria=BENEFIT, **ARMS_ONLY)
    assert team.analyst.standing(report) == ("met", expected)


@pytest.mark.parametrize(("in_one_arm", "expected"), [(True, ["losses"]), (False, None)])
def test_nor_by_censoring_them(team, in_one_arm, expected):
    rng, arm = np.random.default_rng(3), np.arange(2000) % 2
    onset = rng.exponential(600, 2000)
    leaves = (rng.random(2000) < 0.3) & (arm == 1) & (onset < 365) if in_one_arm else rng.random(2000) < 0.07
    table = cohort(2000, arm=arm, t=np.where(leaves, onset * 0.9, onset), s=1 - leaves).drop("outcome")
    model, design = team.analyst.model(tried := external()), {"trial": TRIAL, "horizon": 365}
    report = study(
        team, table, trial_of(tried) | {"outcome": IN_DAYS}, model, design=design, criteria=BENEFIT, **ARMS_ONLY
    )
    assert report["sample"].get("unlike_arms") == expected
    assert ("missing_outcomes" in team.analyst.standing(report)[1]) == in_one_arm


def test_unequal_losses_do_not_matter_if_the_benefit_holds_at_their_worst(team):
    table = losing(randomised(3000, 2, 9160), pl.when(pl.col("arm") == 1).then(0.005).otherwise(0.04))
    model = team.analyst.model(tried := external())
    report = study(team, table, trial_of(tried), model, design=GAPS, criteria=BENEFIT, **ARMS_ONLY)
    assert (report["sample"]["unlike_arms"], team.analyst.standing(report)) == (["losses"], APPROVED)


@pytest.mark.parametrize(
    ("records", "blank", "lost"),
    [("first", "by_design", False), ("max", "only_row", True), ("max", "later_rows", True)],
)
def test_losses_are_counted_by_patient(team, records, blank, lost):
    table = randomised(800, 1, 9170 + len(blank)).join(pl.DataFrame({"visit": range(1, 13)}), how="cross")
    first, treated = pl.col("visit") == 1, pl.col("arm") == 1
    stays = ~(treated & (pl.col("risk") > 0.6))
    if blank == "only_row":
        known, table = stays, table.filter(stays | first)
    elif blank == "later_rows":
        known = stays | first
    else:  # one arm has more visits, and each outcome stands in the first
        known, table = first, table.filter(treated | (pl.col("visit") < 4))
    table = table.with_columns(outcome=pl.when(known).then("outcome"), at=pl.date(2024, "visit", 1))
    model, described = team.analyst.model(tried := external()), trial_of(tried)
    described["columns"]["date"] = "at"
    report = study(team, table, described, model, design=GAPS | {"records": records}, criteria=BENEFIT, **ARMS_ONLY)
    assert ("losses" in report["sample"].get("unlike_arms", [])) == lost


def test_a_robust_auroc_does_not_excuse_the_missing_outcomes_of_a_trial(team):
    table, model = losing(randomised(3000, 1, 9120), 0.13), team.analyst.model(tried := external())
    report = study(team, table, trial_of(tried), model, design=GAPS, criteria=firm(0.55))
    assert team.analyst.standing(report) == ("met", {"missing_outcomes"})


def test_a_trial_is_not_examined_on_the_few_patients_who_are_not_exposed(team, place):
    table, model = randomised(2000, 0.9, 9130), team.analyst.model(tried := external())
    study(team, table.head(1800), {"usable": ["risk"]} | place)
    report = study(
        team,
        table,
        trial_of(tried) | place,
        model,
        design={"trial": TRIAL, "exclude": ["exposed"]},
        criteria=firm(0.55),
    )
    assert team.analyst.standing(report) == ("met", {"unexamined_trial"})


@pytest.mark.parametrize(("power", "seed", "expected"), [(0.6, 9140, FAILED_BEFORE), (1.3, 9150, APPROVED)])
def test_harm_counts_against_the_model_that_was_tried_in_whichever_report_it_shows(team, power, seed, expected):
    model = team.analyst.model(tried := external())
    first = study(team, cohort(400), model=model, criteria=firm())
    other = study(team, randomised(1500, power, seed), trial_of(tried), design={"trial": TRIAL}, criteria=firm())
    later = study(team, cohort(400), model=model, criteria=firm())
    assert [team.analyst.standing(each) for each in (first, later)] == [expected, expected]
    team.custodian.retract(other)
    assert team.analyst.standing(later) == APPROVED


def test_losses_that_vary_between_clusters_are_still_unequal(team):
    rng, ward = np.random.default_rng(9320), np.arange(3000) % 10
    table = cohort(3000, ward=ward, arm=ward % 2, outcome=rng.binomial(1, 0.2, 3000))
    in_arm = pl.when(outcome=1).then(0.45).otherwise((pl.col("ward") / 18) ** 2)
    table = losing(table, pl.when(arm=1).then(in_arm).otherwise(0.01))
    model, trial = team.analyst.model(tried := external()), TRIAL | {"cluster": "ward"}
    described = {"usable": ["risk", "arm", "ward"], "columns": {"trial": trial | {"model_sha256": tried["sha256"]}}}
    parts = {"design": GAPS | {"trial": trial}, "criteria": BENEFIT, **ARMS_ONLY}
    assert "worst" in team.analyst.preview(model, team.dataset(table, **described), **parts)["warnings"][0]
    assert team.analyst.standing(study(team, table, described, model, **parts)) == ("met", {"missing_outcomes"})


def test_an_arm_with_fewer_events_at_each_visit_has_not_lost_more_patients(team):
    rng, arm = np.random.default_rng(9330), np.arange(4000) % 2
    onset, leaves = (
        np.ceil(each / 180) * 180 for each in (rng.exponential(300 + 400 * arm), rng.exponential(600, 4000))
    )
    table = cohort(4000, arm=arm, t=np.minimum(onset, leaves), s=(onset <= leaves).astype(int)).drop("outcome")
    model, parts = team.analyst.model(tried := external()), {"design": {"trial": TRIAL, "horizon": 365}, **ARMS_ONLY}
    report = study(team, table, trial_of(tried) | {"outcome": IN_DAYS}, model, criteria=BENEFIT, **parts)
    assert team.analyst.standing(report) == APPROVED


@pytest.mark.parametrize(("power", "seed", "expected"), [(0.95, 9340, FAILED_BEFORE), (1.6, 9350, APPROVED)])
def test_a_benefit_among_completers_has_to_hold_among_all_who_were_randomised(team, place, power, seed, expected):
    table, model = randomised(3000, power, seed), team.analyst.model(tried := external())
    left = (pl.col("arm") == 1) & (pl.col("outcome") == 1) & (pl.int_range(3000) % 5 < 2)
    described, parts = trial_of(tried) | place, {"design": {"trial": TRIAL}, "criteria": BENEFIT, **ARMS_ONLY}
    first = study(team, table.filter(~left), described, model, **parts)
    assert team.analyst.standing(first) == APPROVED
    renamed = TRIAL | {"column": "allocated"}
    described |= {"usable": ["allocated"], "columns": {"trial": renamed | {"model_sha256": tried["sha256"]}}}
    study(team, table.rename({"arm": "allocated"}), described, model, **parts | {"design": {"trial": renamed}})
    assert team.analyst.standing(first) == expected


def test_a_stricter_look_at_the_same_trial_takes_no_benefit_away(team):
    arm, row = np.arange(2000) % 2, np.arange(2000)
    table = cohort(2000, arm=arm, outcome=np.random.default_rng(9370).permutation(1000)[row // 2] < 300 - 45 * arm)
    table = table.with_columns(pl.col("outcome").cast(int), risk=0.8 * pl.col("risk") + 0.2 * pl.col("outcome"))
    model = team.analyst.model(tried := external())
    dataset = team.dataset(table, **trial_of(tried))
    arms = team.analyst.plan(model, dataset, design={"trial": TRIAL}, criteria=BENEFIT, **ARMS_ONLY)
    stricter = team.analyst.plan(
        model, dataset, design={"trial": TRIAL}, analysis={"confidence": 0.99}, criteria=firm(0.55)
    )
    first = team.analyst.evaluate(arms)
    team.analyst.evaluate(stricter)
    assert team.analyst.standing(first) == APPROVED


def test_a_batch_of_healthier_patients_who_mostly_get_the_model_is_no_benefit(team):
    rng, model = np.random.default_rng(9380), team.analyst.model(tried := external())
    first, second = (
        cohort(2000, arm=rng.binomial(1, treated, 2000), outcome=rng.binomial(1, ill, 2000))
        for treated, ill in ((0.5, 0.35), (0.8, 0.15))
    )
    add(team, dataset := team.dataset(first, **trial_of(tried)), second)
    staged = {"analysis": {"stages": {"patients": 4000, "looks": 2}}, "design": {"trial": TRIAL}, **ARMS_ONLY}
    report = look(team, team.analyst.plan(model, dataset, criteria=BENEFIT, **staged))
    assert report["sample"]["unlike_arms"] == ["batches"]
    assert team.analyst.standing(report) == ("met", {"weak_criteria", "unexamined_trial"})


@pytest.mark.parametrize("on_arms", [[], firm(-0.5, metric="risk_difference")])
def test_a_staged_trial_does_not_stop_on_its_predictions_alone(team, on_arms):
    model, table = team.analyst.model(tried := external()), randomised(4000, 0.85, 9460 + 2 * len(on_arms))
    dataset = team.dataset(table[:500], **trial_of(tried))
    staged = {"analysis": {"stages": {"patients": 4000, "looks": 2}}, "design": {"trial": TRIAL}, "decision": None}
    plan = team.analyst.plan(model, dataset, criteria=firm(0.5) + on_arms, **staged)
    assert look(team, plan)["verdict"] == "continue"
    add(team, dataset, table[500:])
    assert team.analyst.standing(look(team, plan)) == ("met", {"harm"})


@pytest.mark.parametrize("further", [False, True])
def test_the_service_scores_a_trials_model_for_a_criterion_on_its_predictions(team, further):
    model = team.analyst.model(
        {"kind": "regression", "link": "logit", "intercept": -2, "coefficients": {"risk": 4 + further}}
    )
    parts = (
        {"criteria": BENEFIT, "analyses": [{"id": "ranking", "criteria": firm()}]} if further else {"criteria": firm()}
    )
    report = study(
        team,
        randomised(1500, 1.8, 9470 + 2 * further),
        {"usable": ["risk", "arm"]},
        model,
        design={"trial": TRIAL},
        **ARMS_ONLY,
        **parts,
    )
    assert report["verdict"] == "met"


def test_arms_as_treated_rule_out_no_harm(team):
    table, model = randomised(2000, 1, 9390), team.analyst.model(tried := external())
    table = table.with_columns(arm=pl.when(pl.col("risk") > 0.5).then(0).otherwise("arm"))
    report = study(team, table, trial_of(tried), model, design={"trial": TRIAL}, criteria=firm())
    assert team.analyst.standing(report) == ("met", {"unexamined_trial"})


def test_a_bound_on_a_trials_worse_side_is_told_before_the_look(team):
    model, more = team.analyst.model(tried := external()), [criterion("risk_difference", "interval", at_least=0)]
    dataset = team.dataset(randomised(400, 1, 9360), **trial_of(tried))
    (shortfall,) = team.analyst.preview(model, dataset, design={"trial": TRIAL}, criteria=more, **ARMS_ONLY)[
        "shortfalls"
    ]
    assert (shortfall["code"], "'better'" in shortfall["remedy"]) == ("weak_criteria", True)


def test_nor_do_they_show_a_benefit_once_the_predictions_are_moved_to_a_further_analysis(team):
    table, model = randomised(2000, 1, 9400), team.analyst.model(tried := external())
    table = table.with_columns(arm=pl.when(pl.col("risk") > 0.4).then(0).otherwise("arm"))
    further = [{"id": "accuracy", "predictions": {"column": "risk", "scale": "probability"}}]
    parts = {"design": {"trial": TRIAL}, "criteria": BENEFIT, "analyses": further, **ARMS_ONLY}
    report = study(team, table, trial_of(tried), model, **parts)
    assert team.analyst.standing(report) == ("met", {"weak_criteria", "unexamined_trial"})


def test_the_wrong_event_level_does_not_turn_harm_into_benefit(team):
    table, model = randomised(2000, 0.6, 9410), team.analyst.model(tried := external())
    described = trial_of(tried) | {"outcome": {"event": "0"}}
    report = study(team, table, described, model, design={"trial": TRIAL}, criteria=BENEFIT)
    assert team.analyst.standing(report) == ("met", {"no_better_than_chance"})


def test_harm_counts_although_one_arm_has_few_clusters(team):
    rng, ward = np.random.default_rng(9450), np.arange(4800) % 24
    table, trial = cohort(4800, ward=ward, arm=(ward < 4) * 1), TRIAL | {"cluster": "ward"}
    table = table.with_columns(outcome=rng.binomial(1, table["risk"].to_numpy() ** np.where(ward < 4, 0.4, 1)))
    table = table.filter((pl.col("ward") > 0) | (pl.int_range(4800) < 3000))
    report = study(team, table, {"usable": ["risk", "arm", "ward"]}, design={"trial": trial}, criteria=firm())
    assert next(each for each in report["results"] if each["metric"] == "risk_difference")["reason"]
    assert "harm" in team.analyst.standing(report)[1]


@pytest.mark.parametrize(("effects", "codes"), [((0.7, 0.7, 0.7, -4), {"harm"}), ((0, 0, 1, -1), set())])
def test_one_sites_benefit_does_not_make_up_for_harm_at_the_others(team, effects, codes):
    rng, predictor, site = np.random.default_rng(5), external(), np.arange(6000) % 4
    arm, risk = rng.integers(2, size=6000), (table := cohort(6000, site=site))["risk"].to_numpy()
    table = table.with_columns(arm=arm, outcome=rng.binomial(1, expit(logit(risk) + arm * np.take(effects, site))))
    dataset, model = trial_of(predictor), team.analyst.model(predictor)
    dataset["columns"] |= {"site": "site"}
    report = study(team, table, dataset, model, design={"trial": TRIAL}, criteria=firm(), decision=None)
    assert team.analyst.standing(report) == ("met", codes)


def test_a_swap_does_not_turn_harm_into_benefit_where_no_predictions_can_check_it(team):
    model, table = team.analyst.model(tried := external()), randomised(2000, 0.6, 9300)
    report = study(team, table, trial_of(tried), model, design={"trial": TRIAL}, criteria=BENEFIT, **ARMS_ONLY)
    assert "harm" in team.analyst.standing(report)[1]
    swapped = team.custodian.correct(report["evaluation"], outcome=report["data"]["outcome"] | {"event": "0"})
    assert team.analyst.standing(swapped) == ("not_independent", {"overridden"})
    assert team.analyst.standing(study(team, cohort(600), {}, model, criteria=firm())) == FAILED_BEFORE


def test_harm_counts_if_the_plan_alone_calls_the_trial_randomised(team):
    model = team.analyst.model(tried := external())
    declared = {"columns": {"trial": TRIAL | {"model_sha256": tried["sha256"], "randomised": False}}}
    parts = {"design": {"trial": TRIAL}, "criteria": firm(), "decision": None}
    report = study(team, randomised(2000, 0.6, 9310), trial_of(tried) | declared, model, **parts)
    assert "harm" in team.analyst.standing(report)[1]


@pytest.mark.parametrize(("better", "expected"), [("higher", True), ("lower", False)])
def test_a_preview_doubts_that_more_of_the_event_acted_on_is_better(team, better, expected):
    dataset = team.dataset(randomised(400, 1, 9320 + expected), usable=["risk", "arm"])
    preview = team.analyst.preview(team.analyst.model(), dataset, design={"trial": TRIAL | {"better": better}})
    assert any("more events are better" in each for each in preview["warnings"]) is expected
