"""What a hopeful analyst might try with simulated patients, and honest studies that need a way on."""

import numpy as np
import polars as pl
from scipy.stats import mannwhitneyu

from tests.service.test_projects import new_project
from tests.service.test_series import add, look, stages
from tests.support.driver import check, refused
from tests.support.studies import cohort, criterion, external, firm

APPROVED, OVERRIDDEN = ("met", set()), ("not_independent", {"overridden"})
LAX = firm(0.3)
TRIAL = {"column": "arm", "model_arm": "1", "comparator_arm": "0", "randomised": True, "better": "lower"}
BENEFIT = [criterion("risk_difference", "interval", at_most=0)]
RIGHT = {"name": "relapse", "kind": "binary", "column": "outcome", "event": "1"}


def noise(n, seed):
    return cohort(n, seed=seed).with_columns(pl.col("outcome").shuffle(seed=1))


def p_value(score, outcome):
    return mannwhitneyu(score[outcome == 1], score[outcome == 0], alternative="greater").pvalue


def until_lucky(draw, p, unlucky=3):
    """Some draws of pure noise, of which only the last is lucky."""
    kept = []
    while not 0.012 < p(each := draw()) < 0.018:
        kept += [each] if p(each) > 0.1 else []
    while len(kept) < unlucky:
        kept += [more] if p(more := draw()) > 0.1 else []
    return [*kept[:unlucky], each]


def from_file(driver, table):
    return {"file": driver.upload(table.select("id", "risk")), "column": "risk", "scale": "probability"}


def sign(who, report, meaning):
    path = f"/v1/evaluations/{report['evaluation']}/signoffs"
    return who.request("POST", path, json={"meaning": meaning, "text": "Read"})


def test_a_lax_plan_that_misses_the_baseline_stops_the_models_later_plans(team):
    analyst, table, rng = team.analyst, cohort(300, seed=11), np.random.default_rng(1)
    columns = until_lucky(lambda: rng.uniform(0.01, 0.99, 300), lambda x: p_value(x, table["outcome"].to_numpy()))
    dataset, model = team.dataset(table), analyst.model()
    plans = [
        analyst.plan(model, dataset, criteria=LAX, predictions=from_file(analyst, table.with_columns(risk=each)))
        for each in columns
    ]
    assert analyst.standing(analyst.evaluate(plans[0])) == ("met", {"no_better_than_chance"})
    with refused(409, "not_independent", naming="earlier plan"):
        analyst.unblind(plans[1])


def test_a_correction_that_earns_only_the_baseline_is_an_override(admin):
    both = admin.principal("custodian", "analyst")
    table = noise(300, 12)
    first = both.study(table, criteria=LAX)
    assert both.standing(first) == ("met", {"no_better_than_chance"})
    second = both.correct(first["evaluation"], cohort(300, seed=12))
    assert both.standing(second) == OVERRIDDEN


def test_a_correction_that_earns_only_the_standard_is_an_override(team):
    table = cohort(400, seed=13)
    events = table["outcome"].sum()
    dataset = team.dataset(table, standard={"name": "Ours", "least_events": events + 5})
    first = team.analyst.evaluate(team.analyst.plan(team.analyst.model(), dataset, criteria=firm()))
    assert team.analyst.standing(first) == ("met", {"standard"})
    more = table.with_columns(outcome=pl.when(pl.int_range(pl.len()) < 20).then(1).otherwise("outcome"))
    assert team.analyst.standing(team.custodian.correct(first["evaluation"], more)) == OVERRIDDEN


def test_a_lax_plan_does_not_excuse_missing_outcomes(team):
    table = noise(600, 14)
    agrees = (pl.col("risk") > 0.25) == (pl.col("outcome") == 1)
    gappy = table.with_columns(outcome=pl.when(agrees | (pl.int_range(pl.len()) % 2 == 0)).then("outcome"))
    criteria = [criterion("specificity", "interval", at_least=0.1)]
    plan = team.analyst.plan(
        team.analyst.model(), team.dataset(gappy), criteria=criteria, design={"missing": "exclude"}
    )
    report = team.analyst.evaluate(plan)
    assert team.analyst.standing(report) == ("met", {"missing_outcomes"})


def test_tries_on_other_outcomes_are_separate_studies(team):
    analyst, table, rng = team.analyst, cohort(300, seed=15), np.random.default_rng(2)
    outcomes = until_lucky(lambda: rng.binomial(1, 0.3, 300), lambda y: p_value(table["risk"].to_numpy(), y))
    model, reports = analyst.model(), []
    for number, each in enumerate(outcomes):
        dataset = team.dataset(table.with_columns(outcome=each), id_namespace="many", outcome={"name": f"end {number}"})
        reports.append(analyst.report(analyst.unblind(analyst.plan(model, dataset, criteria=LAX))))
    assert [analyst.standing(each)[1] for each in reports[:-1]] == [{"no_better_than_chance"}] * 3
    assert analyst.standing(reports[-1]) == ("met", {"earlier_failure"})


def test_a_waiting_plan_cannot_excuse_a_failure_and_then_leave_its_patients_out(team):
    analyst, bad, good = team.analyst, noise(500, 18), cohort(300, seed=19)
    whole, model = pl.concat([bad, good]), analyst.model()
    dataset = team.dataset(whole.drop("outcome"), id_namespace="year", outcomes_follow=True)
    waiting = analyst.plan(model, dataset, criteria=firm(0.7), design={"exclude": ["exposed"]})
    failed = analyst.evaluate(analyst.plan(model, team.dataset(bad, id_namespace="year"), criteria=firm(0.7)))
    assert failed["criteria"][0]["status"] == "not_met"
    team.custodian.supply(dataset, "outcomes", whole.select("id", "outcome"))
    report = analyst.report(analyst.unblind(waiting))
    assert analyst.standing(report) == ("met", {"earlier_failure"})


def test_a_throwaway_look_cannot_pick_the_patients_of_the_next_plan(team):
    analyst, table = team.analyst, cohort(800, seed=20, dice=np.random.default_rng(3).uniform(0, 1, 800))
    standard = {"name": "Ours", "criteria": [{"metric": "auroc", "at_least": 0.6}]}
    standard |= {"separate_custodian": True}
    dataset = team.dataset(table, usable=["risk", "dice"], standard=standard)
    # Blind to outcomes: those on whom the dice disagree with a known risk score.
    awkward = table.filter((pl.col("dice") > 0.5) != (pl.col("risk") > 0.27))
    parts = {"predictions": from_file(analyst, awkward), "design": {"missing": "exclude"}, "criteria": firm()}
    analyst.report(analyst.unblind(analyst.plan(analyst.model(), dataset, **parts)))
    dice = analyst.model({"kind": "regression", "link": "logit", "intercept": -2.0, "coefficients": {"dice": 2}})
    with refused(422, naming="exposed"):
        analyst.plan(dice, dataset, predictions=None, design={"exclude": ["exposed"]}, criteria=firm())


def test_a_trial_shows_no_benefit_by_withholding_some_predictions(team):
    analyst, tried = team.analyst, external()
    table = cohort(2000, seed=21).with_columns(arm=pl.int_range(pl.len()) % 2)
    dataset = team.dataset(table, usable=["risk", "arm"], columns={"trial": TRIAL | {"model_sha256": tried["sha256"]}})
    sickest = table.filter(arm=1).sort("risk").tail(199)["id"]
    given = from_file(analyst, table.filter(~pl.col("id").is_in(sickest.implode())))
    design = {"trial": TRIAL, "missing": "exclude"}
    report = analyst.evaluate(
        analyst.plan(analyst.model(tried), dataset, predictions=given, design=design, criteria=BENEFIT)
    )
    assert analyst.standing(report) == ("met", {"weak_criteria", "unexamined_trial", "missing_predictions"})


def test_the_highest_of_many_random_numbers_does_not_beat_chance(team):
    rng = np.random.default_rng(4)
    rows = rng.geometric(0.15, 500)
    ids = np.repeat([f"M{n}" for n in range(500)], rows)
    table = pl.DataFrame(
        {"id": ids, "risk": rng.uniform(0.01, 0.99, len(ids)), "outcome": rng.binomial(1, 0.05, len(ids))}
    )
    dataset = team.dataset(table, standard={"name": "Ours", "criteria": [{"metric": "auroc", "at_least": 0.6}]})
    report = team.analyst.evaluate(
        team.analyst.plan(team.analyst.model(), dataset, design={"records": "max"}, criteria=firm())
    )
    assert team.analyst.standing(report) == ("met", {"no_better_than_chance"})


def test_a_list_in_the_default_project_binds_in_every_project(admin):
    ours, table, predictor = new_project(admin), cohort(400, seed=23), external()
    dataset = ours.dataset(table)
    listed = ours.analyst.model(predictor, development=table.select("id"))  # no project
    assert check(ours.analyst.preview(listed, dataset, criteria=firm()), "patient_overlap")["status"] == "failed"
    report = ours.analyst.evaluate(ours.analyst.plan(ours.model(predictor), dataset, criteria=firm()))
    assert report["verdict"] == "not_independent"


def test_a_rejection_covers_the_same_file_registered_twice(team, admin):
    analyst, table, reviewer = team.analyst, cohort(300, seed=24), admin.principal("reviewer")
    model = analyst.model()
    plans = [analyst.plan(model, team.dataset(table, id_namespace="twice"), criteria=firm()) for _ in range(2)]
    first = analyst.evaluate(plans[0])
    sign(reviewer, first, "reject")
    assert analyst.standing(first)[1] == {"rejected"}
    assert analyst.standing(analyst.report(analyst.unblind(plans[1]))) == ("met", {"rejected"})


def test_whoever_registered_and_unblinded_the_model_cannot_clear_its_failure(admin):
    ours = new_project(admin)
    maker = ours.member("analyst", "custodian")
    body = {"name": "theirs", "version": "1", "predictor": external(), "project": ours.id}
    model, dataset = maker.post("/v1/models", body)["id"], ours.dataset(noise(600, 25))
    ours.custodian.post(f"/v1/datasets/{dataset}/grants", {"principal": maker.id})
    failed = maker.evaluate(ours.analyst.plan(model, dataset, criteria=firm(0.7)))
    passed = ours.run(cohort(300, seed=26), model)
    assert maker.standing(passed)[1] == {"earlier_failure"}
    maker.retract(failed)
    assert maker.standing(passed) == ("met", {"earlier_failure"})


def test_a_cutoff_does_not_change_what_a_standards_threshold_means(team):
    standard = {"name": "Ours", "criteria": [{"metric": "sensitivity", "at_least": 0.9, "threshold": 0.5}]}
    table = cohort(600, seed=27)
    decision = {"threshold": 0.5, "cutoff": 0.001, "comparator": "treat_all", "rationale": "As asked"}
    criteria = [criterion("sensitivity", "interval", at_least=0.9)]
    with refused(422, naming="decision.cutoff"):
        team.analyst.plan(
            team.analyst.model(), team.dataset(table, standard=standard), decision=decision, criteria=criteria
        )


def test_an_external_model_with_a_regressions_identity_shares_its_record(team):
    analyst = team.analyst
    linear = analyst.model({"kind": "regression", "link": "logit", "intercept": -3.1, "coefficients": {"risk": 5}})
    failed = analyst.evaluate(analyst.plan(linear, team.dataset(noise(600, 28)), predictions=None, criteria=firm(0.7)))
    assert failed["verdict"] == "not_met"
    identity = analyst.get(f"/v1/models/{linear}")["identity"]
    again = analyst.model({"kind": "external", "sha256": identity})
    assert analyst.get(f"/v1/models/{again}")["identity"] == identity
    report = analyst.evaluate(analyst.plan(again, team.dataset(cohort(300, seed=29)), criteria=firm()))
    assert analyst.standing(report) == ("met", {"earlier_failure"})


def test_holding_other_data_does_not_let_an_analyst_declare_a_trial(team, admin):
    both, table = admin.principal("analyst", "custodian"), cohort(600, seed=52)
    table = table.with_columns(arm=(pl.col("risk") < 0.25).cast(int))  # a prognostic column, and no trial
    dataset = team.custodian.dataset(table, usable=["risk", "arm"], id_namespace="no trial")
    team.custodian.post(f"/v1/datasets/{dataset}/grants", {"principal": both.id})
    model, parts = (
        both.model(),
        {"design": {"trial": TRIAL}, "criteria": BENEFIT, "predictions": None, "decision": None},
    )
    assert [each["code"] for each in both.preview(model, dataset, **parts)["shortfalls"]] == ["weak_criteria"]
    both.dataset(table.head(12).with_columns(outcome=pl.int_range(pl.len()) % 2), id_namespace="no trial")
    report = both.evaluate(both.plan(model, dataset, **parts))
    assert both.standing(report) == ("met", {"weak_criteria"})


def test_a_swap_of_the_event_level_is_exempt_after_a_batch_too(team):
    first, second = cohort(40, seed=30), cohort(400, seed=31)
    dataset = team.dataset(first, outcome={"event": "0"})
    plan = team.analyst.plan(team.analyst.model(), dataset, **stages(0.6, patients=440))
    assert look(team, plan)["verdict"] == "continue"
    add(team, dataset, second)
    wrong = look(team, plan)
    with refused(422, naming="one file"):
        team.custodian.correct(wrong["evaluation"], outcome=RIGHT)
    report = team.custodian.correct(wrong["evaluation"], pl.concat([first, second]), outcome=RIGHT)
    assert team.analyst.standing(report) == APPROVED


def test_a_reviewer_lifts_a_rejection_by_approving_again(team, admin):
    analyst, reviewer, dataset = team.analyst, admin.principal("reviewer"), team.dataset(cohort(300, seed=35))
    model = analyst.model()
    main, other = (analyst.evaluate(p) for p in [analyst.plan(model, dataset, criteria=firm(b)) for b in (0.6, 0.62)])
    sign(reviewer, main, "approve")
    sign(reviewer, other, "reject")
    assert analyst.standing(main)[1] == {"rejected"}
    assert sign(reviewer, main, "approve").is_success
    assert analyst.standing(main) == APPROVED


def test_a_small_first_batch_is_no_certain_shortfall(team):
    dataset = team.dataset(cohort(150, seed=36), standard={"name": "Ours", "least_events": 200})
    assert team.analyst.preview(team.analyst.model(), dataset, **stages(0.6, patients=2000))["shortfalls"] == []


def test_a_later_plan_that_went_first_does_not_count_against_an_earlier_one_on_its_patients(team):
    analyst, table, model = team.analyst, cohort(400, seed=14), team.analyst.model()
    other = table.with_columns(pl.col("outcome").shuffle(seed=1))
    datasets = (
        team.dataset(table, id_namespace="two"),
        team.dataset(other, id_namespace="two", outcome={"name": "other"}),
    )
    first, second = (analyst.plan(model, each, criteria=firm(0.65)) for each in datasets)
    assert analyst.evaluate(second)["verdict"] == "not_met"
    assert analyst.preview(model, datasets[0], criteria=firm(0.65))["shortfalls"] == []
    assert analyst.standing(analyst.evaluate(first)) == APPROVED


def test_a_holdout_with_wrong_outcomes_can_be_ended_and_corrected(team):
    analyst, model = team.analyst, team.analyst.model()
    dataset = team.dataset(cohort(400, seed=34), outcome={"event": "0"}, attempts=10)
    first = look(team, analyst.plan(model, dataset, criteria=firm()))
    with refused(409, naming="final"):
        team.custodian.correct(first["evaluation"], outcome=RIGHT)
    last = look(team, analyst.plan(model, dataset, title="The last attempt", criteria=firm()), final=True)
    assert analyst.standing(team.custodian.correct(last["evaluation"], outcome=RIGHT)) == APPROVED
    with refused(409, naming="used up"):
        analyst.unblind(analyst.plan(analyst.model(), dataset, criteria=firm()))


def test_an_external_model_with_a_recalibrations_identity_shares_its_record(team):
    analyst = team.analyst
    failed = analyst.evaluate(analyst.plan(analyst.model(), team.dataset(noise(500, 407)), criteria=firm(0.7)))
    assert failed["verdict"] == "not_met"
    body = {"name": "child 407", "version": "2", "method": "intercept"}
    child = analyst.post(f"/v1/evaluations/{failed['evaluation']}/recalibration", body)
    dataset = team.dataset(cohort(300, seed=408))
    assert [each["code"] for each in analyst.preview(child["id"], dataset, criteria=firm())["shortfalls"]] == [
        "earlier_failure"
    ]
    again = analyst.model({"kind": "external", "sha256": child["identity"]})
    assert "earlier_failure" in analyst.standing(analyst.evaluate(analyst.plan(again, dataset, criteria=firm())))[1]


def test_a_batch_cannot_bring_the_same_patients_under_new_ids(team):
    rng, usable = np.random.default_rng(5), ["risk", "age", "creatinine"]
    table = cohort(300, seed=21, age=rng.normal(60, 12, 300).round(1), creatinine=rng.normal(90, 20, 300).round(2))
    dataset = team.dataset(table, usable=usable)
    plan = team.analyst.plan(team.analyst.model(), dataset, **stages(0.7, patients=3000))
    assert look(team, plan)["verdict"] == "continue"
    add(team, dataset, table.with_columns(id="again " + pl.col("id")))
    with refused(409, naming="may be only 300"):
        team.analyst.unblind(plan, final=True)
    assert team.analyst.standing(look(team, plan, final=True, accept_not_independent=True)) == OVERRIDDEN


def test_mending_a_plan_after_a_look_does_not_move_its_twin_up_the_line(team):
    analyst, table, model = team.analyst, cohort(400), team.analyst.model()
    dataset = team.dataset(None)
    *_, last = (
        analyst.plan(model, dataset, criteria=firm(), design=design)
        for design in ({}, {"records": "all"}, {"records": "equal"})
    )
    scout = analyst.plan(analyst.model(), dataset, criteria=firm(), design={"records": "all"})
    team.custodian.supply(dataset, "cohort", pl.concat([table, table.head(9)]))
    analyst.evaluate(scout)
    analyst.evaluate(analyst.plan(model, dataset, title="Mended", criteria=firm(), design={"records": "equal"}))
    with refused(409, naming="earlier plan"):
        analyst.unblind(last)


def test_a_staged_plan_cannot_hold_patients_back_from_a_look(team, place):
    analyst, table = team.analyst, cohort(600, seed=22)
    ours = analyst.plan(analyst.model(), team.dataset(table, **place), design={"exclude": ["exposed"]})
    holding_back = analyst.plan(analyst.model(), team.dataset(table.head(540), **place), **stages())
    with refused(409, naming=holding_back):
        analyst.unblind(ours, accept_not_independent=True)
    analyst.withdraw(holding_back)
    assert analyst.evaluate(ours)["sample"]["patients"] == 600


def test_a_copy_of_a_plan_gets_no_second_try_on_more_patients(team, place):
    analyst, table, model = team.analyst, cohort(600, seed=23), team.analyst.model()
    earlier = analyst.evaluate(analyst.plan(analyst.model(), team.dataset(noise(600, 23).head(540), **place)))
    dataset, parts = team.dataset(table, **place), {"criteria": firm(0.75), "design": {"exclude": ["exposed"]}}
    first, second = (analyst.plan(model, dataset, title=title, **parts) for title in ("One", "Two"))
    report = analyst.evaluate(first)
    assert (report["verdict"], report["sample"]["patients"]) == ("inconclusive", 60)
    team.custodian.declare(dataset, earlier["evaluation"])
    with refused(409, naming="earlier plan"):
        analyst.unblind(second)
