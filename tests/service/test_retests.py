"""How a model answers a failure that it had with another calibration. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest

from tests.service.test_hopeful_analyst import APPROVED
from tests.service.test_model_record import HARMLESS, TAINTED, logistic_graph, run
from tests.service.test_recalibration import recalibrated
from tests.support.studies import cohort, firm

pytestmark = pytest.mark.system

DECISION = {"threshold": 0.25, "comparator": "treat_all", "rationale": "Four visits for one relapse"}
CALIBRATED = firm(0.7, metric="oe_ratio", at_most=1.4)
SENSITIVE = firm(0.5, metric="sensitivity")
UNASKED = {"decision": None, "criteria": firm()}
LOGIT = (pl.col("risk") / (1 - pl.col("risk"))).log()


def shifted(table, by):
    return table.with_columns(risk=1 / (1 + (-LOGIT - by).exp()))


def remedies(team, model, dataset, **parts):
    shortfalls = team.analyst.preview(model, dataset, **parts)["shortfalls"]
    return [each["remedy"] for each in shortfalls if each["code"] == "earlier_failure"]


def linear(team, slope, intercept):
    return team.analyst.model(
        {"kind": "regression", "link": "logit", "intercept": intercept, "coefficients": {"x": slope}}
    )


def scored(team, model, table, dataset=None, **parts):
    fields = {"usable": ["x"]} | (dataset or {})
    return run(team, model, table.with_columns(x=LOGIT), fields, **{"predictions": None, **UNASKED} | parts)


@pytest.mark.parametrize(
    ("slope", "failed", "further"),
    [
        (4.41137, {"criteria": firm()}, {"decision": DECISION, "criteria": []}),
        (4.42137, {"criteria": SENSITIVE}, {"decision": DECISION | {"cutoff": 0.01}, "criteria": SENSITIVE}),
        (4.43137, {"criteria": CALIBRATED, "decision": None}, {"design": {"weights": "w"}, "criteria": CALIBRATED}),
    ],
)
def test_a_further_analysis_that_is_not_judged_alike_is_no_retest(team, slope, failed, further):
    first, second = (team.analyst.model(logistic_graph(team, slope, each)) for each in (-6.0123, -6.1))
    assert team.analyst.standing(run(team, first, cohort(1500), predictions=None, **failed)) != APPROVED
    dataset = team.dataset(cohort(1500, w=1 + np.arange(1500) % 2), usable=["risk", "w"])
    primary = {"criteria": firm()} if "cutoff" in further.get("decision", {}) else UNASKED
    retest = failed | {"criteria": failed["criteria"] + (HARMLESS if "decision" not in failed else [])}
    for parts, expected in ((primary | {"analyses": [{"id": "again", **further}]}, True), (retest, False)):
        assert bool(remedies(team, second, dataset, predictions=None, **parts)) is expected


def test_a_second_recalibration_cannot_undo_the_first(team):
    failed = run(team, team.analyst.model(), shifted(cohort(1500), 1.5), criteria=CALIBRATED, decision=None)
    child = recalibrated(team.analyst, failed, method="intercept")["id"]
    elsewhere = run(team, child, cohort(1500), **UNASKED)
    assert team.analyst.standing(elsewhere) == APPROVED
    undone = recalibrated(team.analyst, elsewhere, method="intercept")["id"]
    assert team.analyst.standing(run(team, undone, shifted(cohort(600), 1.5), **UNASKED)) == TAINTED


def test_a_failed_recalibration_that_is_written_by_hand_needs_a_retest_and_its_original_does_not(team):
    original = linear(team, 0.97313, 0.0131)
    child = recalibrated(team.analyst, scored(team, original, shifted(cohort(1500), -1.5)), method="intercept")
    assert scored(team, child["id"], cohort(1500), criteria=CALIBRATED)["verdict"] == "not_met"
    copy = linear(team, 0.97313, 0.0131 + child["lineage"]["overall"]["intercept"])
    assert [team.analyst.standing(scored(team, each, cohort(1500))) for each in (copy, original)] == [TAINTED, APPROVED]


def test_a_twin_that_was_tried_first_and_decided_nothing_needs_a_retest(team):
    twin, model = (team.analyst.model(logistic_graph(team, 4.44137, each)) for each in (-6.1, -6.0123))
    tried = run(team, twin, cohort(100, seed=8201), predictions=None, decision=None, criteria=firm(0.78))
    failed = run(team, model, cohort(1500), predictions=None, decision=None, criteria=CALIBRATED)
    assert (tried["verdict"], failed["verdict"]) == ("inconclusive", "not_met")
    assert team.analyst.standing(run(team, twin, cohort(600), predictions=None, **UNASKED)) == TAINTED


def test_failures_at_two_thresholds_are_answered_by_one_plan(team):
    model, low = team.analyst.model(), DECISION | {"threshold": 0.15}
    failed = [
        run(team, model, shifted(cohort(1500), -3), decision=each, criteria=SENSITIVE) for each in (DECISION, low)
    ]
    assert [each["verdict"] for each in failed] == ["not_met"] * 2
    child = recalibrated(team.analyst, failed[0])["id"]
    analyses = [{"id": "low", "decision": low, "criteria": firm(0.5, metric="sensitivity", id="low") + HARMLESS}]
    report = run(team, child, shifted(cohort(3000), -3), criteria=SENSITIVE, analyses=analyses)
    assert team.analyst.standing(report) == APPROVED


def test_a_study_with_a_cutoff_can_be_repeated_after_a_recalibration(team):
    parts = {"decision": DECISION | {"cutoff": 0.2}, "criteria": SENSITIVE}
    failed = run(team, team.analyst.model(), shifted(cohort(1500), -3), **parts)
    assert failed["verdict"] == "not_met"
    child, parts = recalibrated(team.analyst, failed)["id"], parts | {"criteria": SENSITIVE + HARMLESS}
    assert team.analyst.standing(run(team, child, shifted(cohort(1500), -3), **parts)) == APPROVED
    lower = parts | {"decision": DECISION | {"cutoff": 0.1}}
    assert team.analyst.standing(run(team, child, shifted(cohort(1500), -3), **lower)) == TAINTED


def test_harm_is_retested_by_a_criterion_and_under_no_setting_that_could_hide_it(team):
    first, second = (team.analyst.model(logistic_graph(team, 4.45137, each)) for each in (-6.0123, -2.3))
    failed = {"predictions": None, "decision": DECISION, "criteria": firm()}
    assert team.analyst.standing(run(team, first, cohort(1500), **failed)) == ("met", {"harmful_decisions"})
    odd = np.arange(3000) % 2
    dataset = team.dataset(cohort(3000, w=1 + odd, flag=odd), usable=["risk", "w", "flag"])
    (remedy,) = remedies(team, second, dataset, **failed)
    assert "interventions_avoided of at least 0 (at a threshold of 0.25" in remedy
    retest = failed | {"criteria": firm() + HARMLESS}
    for added in (
        {"decision": DECISION | {"comparator": {"column": "flag", "cutoff": 1}, "combine": "and"}},
        {"design": {"prevalence": 0.6}},
        {"design": {"weights": "w"}},
    ):
        assert remedies(team, second, dataset, **retest | added) == [remedy]
    assert team.analyst.standing(team.analyst.evaluate(team.analyst.plan(second, dataset, **retest))) == APPROVED


@pytest.mark.parametrize(
    "failed", [{"criteria": CALIBRATED, "decision": None}, {"criteria": firm(), "decision": DECISION}]
)
def test_a_further_analysis_of_other_predictions_is_no_retest(team, failed):
    model = team.analyst.model()
    met = run(team, model, cohort(1500), **UNASKED)
    assert team.analyst.standing(run(team, model, shifted(cohort(1500), -3), **failed)) != APPROVED
    child = recalibrated(team.analyst, met, method="intercept")["id"]
    dataset = team.dataset(cohort(1500).with_columns(other="risk"), usable=["risk", "other"])
    again = {"id": "again", "decision": failed["decision"], "criteria": HARMLESS if failed["decision"] else CALIBRATED}
    for column, expected in (("other", True), ("risk", False)):
        analyses = [again | {"predictions": {"column": column, "scale": "probability"}}]
        assert bool(remedies(team, child, dataset, **UNASKED, analyses=analyses)) is expected


def test_a_retest_on_another_outcome_speaks_for_itself_alone(team):
    first, second = (linear(team, 0.96417, each) for each in (1.5131, 0.0131))
    assert scored(team, first, cohort(1500), criteria=CALIBRATED)["verdict"] == "not_met"
    report = scored(team, second, cohort(600))
    elsewhere = scored(team, second, cohort(1500), {"outcome": {"name": "readmission"}}, criteria=CALIBRATED)
    assert [team.analyst.standing(each) for each in (elsewhere, report)] == [APPROVED, TAINTED]


def test_a_cox_model_at_another_horizon_needs_a_retest(team):
    def study(survival, horizon, unit, criteria):
        predictor = {"kind": "cox", "baseline_survival": survival, "horizon": horizon, "coefficients": {"x": 0.94371}}
        random = np.random.default_rng(horizon)
        x = random.normal(size=3000)
        time = random.exponential(horizon / (-np.log(0.8) * np.exp(0.94371 * x)))
        table = cohort(3000, x=x, time=np.minimum(time, 2 * horizon), status=(time < 2 * horizon).astype(int))
        outcome = {"kind": "time_to_event", "time": "time", "status": "status", "event": 1, "censored": 0, "unit": unit}
        fields = {"usable": ["x"], "outcome": outcome}
        parts = {"predictions": None, "decision": None, "design": {"horizon": horizon}, "criteria": criteria}
        return run(team, team.analyst.model(predictor), table.drop("outcome"), fields, **parts)

    assert study(0.4, 5, "years", CALIBRATED)["verdict"] == "not_met"
    assert team.analyst.standing(study(0.45, 60, "months", firm())) == TAINTED
    assert team.analyst.standing(study(0.8, 1826, "days", CALIBRATED)) == APPROVED


def test_a_recalibration_to_outcomes_that_were_corrected_needs_a_retest(team):
    table = shifted(cohort(1500), 2.5)
    overcounted = table.with_columns(outcome=pl.col("outcome") | pl.Series(np.arange(1500) % 4 == 0).cast(pl.Int64))
    failed = run(team, team.analyst.model(), overcounted, criteria=CALIBRATED, decision=None)
    child = recalibrated(team.analyst, failed)["id"]
    corrected = team.custodian.correct(failed["evaluation"], table.select("id", "outcome"))
    assert corrected["verdict"] == "not_met"
    assert team.analyst.standing(run(team, child, shifted(cohort(600), 2.5), **UNASKED)) == TAINTED
    again = recalibrated(team.analyst, corrected)["id"]
    assert team.analyst.standing(run(team, again, shifted(cohort(600), 2.5), **UNASKED)) == APPROVED


def test_a_recalibration_can_mend_a_failure_at_capacity_and_must_show_it(team):
    parts = {
        "decision": DECISION | {"capacity": 0.6},
        "criteria": firm() + firm(0.05, metric="net_benefit_at_capacity"),
    }
    failed = run(team, team.analyst.model(), shifted(cohort(1500), -4), **parts)
    assert failed["verdict"] == "not_met"
    child = recalibrated(team.analyst, failed)["id"]
    assert team.analyst.standing(run(team, child, shifted(cohort(600), -4), **UNASKED)) == TAINTED
    assert team.analyst.standing(run(team, child, shifted(cohort(1500), -4), **parts)) == APPROVED


def test_a_retest_without_the_cutoff_frees_no_study_that_keeps_it(team):
    first, second = (linear(team, 0.91379, each) for each in (0.0131, 0.1131))
    high = {"decision": DECISION | {"cutoff": 0.9}, "criteria": firm()}
    assert team.analyst.standing(scored(team, first, cohort(1500), **high)) == ("met", {"harmful_decisions"})
    dataset = team.dataset(cohort(1500).with_columns(x=LOGIT), usable=["x"])
    further = [{"id": "plain", "decision": {"cutoff": None}, "criteria": HARMLESS}]
    assert remedies(team, second, dataset, predictions=None, analyses=further, **high)
    assert team.analyst.standing(scored(team, second, cohort(3000), decision=DECISION, criteria=HARMLESS)) == APPROVED
    assert remedies(team, second, dataset, predictions=None, **high)


def by_sex(table, shift):
    table = table.with_columns(sex=pl.Series(np.where(np.arange(table.height) % 4 == 0, "f", "m")))
    return shifted(table, pl.when(pl.col("sex") == "f").then(shift).otherwise(0))


WOMEN = {"subgroup": {"column": "sex", "level": "f"}}
BY_SEX = {"decision": None, "design": {"subgroups": ["sex"]}}
WITH_SEX = {"usable": ["risk", "sex"]}


@pytest.mark.parametrize(
    ("missed", "parts", "named"),
    [
        (firm(0.97, metric="sensitivity"), {}, "sensitivity of at least 0.97"),
        (firm(0.8, metric="oe_ratio", at_most=1.25, **WOMEN), BY_SEX, "where sex is 'f'"),
    ],
)
def test_a_recalibration_must_retest_what_one_line_may_not_mend(team, missed, parts, named):
    failed = run(team, team.analyst.model(), by_sex(cohort(4000), 1.2), WITH_SEX, criteria=firm() + missed, **parts)
    assert failed["verdict"] == "not_met"
    child, dataset = recalibrated(team.analyst, failed)["id"], team.dataset(by_sex(cohort(2000), 1.2), **WITH_SEX)
    (remedy,) = remedies(team, child, dataset, criteria=firm(), **parts)
    assert named in remedy
    assert not remedies(team, child, dataset, criteria=firm() + missed, **parts)


def at_sites(patients, north, south):
    table = cohort(patients, site=np.where(np.arange(patients) % 2, "north", "south"))
    return shifted(table, pl.when(pl.col("site") == "north").then(north).otherwise(south))


SITED = {"columns": {"site": "site"}}


def test_a_recalibration_does_not_answer_the_harm_of_a_cutoff_for_plans_that_keep_it(team):
    high = {"decision": DECISION | {"cutoff": 0.9}, "criteria": firm()}
    child = recalibrated(team.analyst, run(team, team.analyst.model(), cohort(1500), **high))["id"]
    dataset = team.dataset(cohort(300))
    assert remedies(team, child, dataset, **high)
    assert not remedies(team, child, dataset, decision=DECISION, criteria=firm())


@pytest.mark.parametrize(("method", "needs_retest"), [("intercept", True), ("logistic", False)])
def test_a_shift_does_not_answer_the_harm_of_a_wrong_slope(team, method, needs_retest):
    low, table = DECISION | {"threshold": 0.05}, cohort(4000).with_columns(risk=1 / (1 + (-6 * LOGIT).exp()))
    failed = run(team, team.analyst.model(), table, decision=low, criteria=firm())
    assert team.analyst.standing(failed) == ("met", {"harmful_decisions"})
    child = recalibrated(team.analyst, failed, method=method)["id"]
    assert bool(remedies(team, child, team.dataset(cohort(300)), decision=low, criteria=firm())) is needs_retest


def test_a_preview_warns_that_the_line_is_applied_to_other_predictions(team):
    child = recalibrated(team.analyst, run(team, team.analyst.model(), cohort(600), **UNASKED))["id"]
    dataset = team.dataset(cohort(600).with_columns(other="risk"), usable=["risk", "other"])
    analyses = [{"id": "soon", "predictions": {"column": "other", "scale": "probability"}, "criteria": CALIBRATED}]
    warnings = team.analyst.preview(child, dataset, **UNASKED, analyses=analyses)["warnings"]
    assert any("applied to the analysis 'soon'" in each for each in warnings)


def test_a_line_answers_no_failure_under_other_settings_on_its_dataset(team):
    model, dataset = team.analyst.model(), team.dataset(cohort(1500))
    plans = [
        team.analyst.plan(model, dataset, criteria=CALIBRATED, decision=None, **each)
        for each in ({}, {"design": {"prevalence": 0.05}})
    ]
    met, failed = map(team.analyst.evaluate, plans)
    assert (met["verdict"], failed["verdict"]) == ("met", "not_met")
    children, later = (recalibrated(team.analyst, each)["id"] for each in (met, failed)), team.dataset(cohort(600))
    assert [bool(remedies(team, each, later, **UNASKED)) for each in children] == [True, False]


def test_a_retest_gives_up_no_criterion_that_a_shift_trades_for_the_missed_one(team):
    first, second = (linear(team, 0.88391, each) for each in (0.0131, 1.5131))
    sensitive, specific = firm(0.95, metric="sensitivity"), firm(0.5, metric="specificity")
    assert scored(team, first, cohort(1500), decision=DECISION, criteria=sensitive + specific)["verdict"] == "not_met"
    dataset = team.dataset(cohort(600).with_columns(x=LOGIT), usable=["x"])
    (remedy,) = remedies(team, second, dataset, predictions=None, decision=DECISION, criteria=sensitive)
    assert "specificity of at least 0.5" in remedy


@pytest.mark.parametrize("metric", ["prevalence", "sensitivity_comparator"])
def test_a_missed_criterion_on_the_cohort_or_the_comparator_is_not_the_models_failure(team, metric):
    table = cohort(1500, flag=np.arange(1500) % 2, site=np.arange(1500) // 750)
    model, flagged = team.analyst.model(), DECISION | {"comparator": {"column": "flag", "cutoff": 1}}
    fields, criteria = SITED | {"usable": ["risk", "flag"]}, firm() + firm(0.9, metric=metric)
    missed = run(team, model, table, fields, decision=flagged, criteria=criteria)
    assert missed["verdict"] == "not_met"
    for each in (model, recalibrated(team.analyst, missed)["id"]):
        assert team.analyst.standing(run(team, each, cohort(600), **UNASKED)) == APPROVED


@pytest.mark.parametrize(
    ("fitted", "places", "missed", "mended"),
    [
        ([1.61273, 0.02311], 17, firm(0.85, metric="calibration_slope"), True),
        ([1.60377, 0.73127, -0.54211, 0.31093], 3, firm(0.85, metric="calibration_slope"), True),
        ([1.62711, 0.01713], 17, firm(0.95), False),
    ],
)
def test_coefficients_that_are_shrunk_alike_are_a_recalibration(team, fitted, places, missed, mended):
    names = ["x", "a", "b", "c"][: len(fitted)]

    def study(factor, criteria):
        coefficients = {name: round(factor * each, places) for name, each in zip(names, fitted, strict=True)}
        model = team.analyst.model(
            {"kind": "regression", "link": "logit", "intercept": 0.01, "coefficients": coefficients}
        )
        table = cohort(
            2000, **{name: np.random.default_rng(at).normal(0, 0.1, 2000) for at, name in enumerate(names[1:])}
        )
        return team.analyst.standing(scored(team, model, table, {"usable": names}, criteria=criteria))

    assert study(1, missed)[0] == "not_met"
    assert study(0.5713, firm()) == TAINTED
    assert study(0.5713, missed if mended else firm()) == (APPROVED if mended else TAINTED)


def test_nor_does_a_retest_of_the_slope_give_up_the_overall_calibration(team):
    fits = ({"x": 2.10397 / each, "z": 0.1371913 / each} for each in (1, 2))
    predictor = {"kind": "regression", "link": "logit", "intercept": 0.7131}
    first, second = (team.analyst.model(predictor | {"coefficients": each}) for each in fits)
    steep = firm(0.8, metric="calibration_slope")
    assert (
        scored(team, first, cohort(3000, z=np.arange(3000) % 2), {"usable": ["x", "z"]}, criteria=steep + CALIBRATED)[
            "verdict"
        ]
        == "not_met"
    )
    dataset = team.dataset(cohort(600, z=np.arange(600) % 2).with_columns(x=LOGIT), usable=["x", "z"])
    (remedy,) = remedies(team, second, dataset, predictions=None, decision=None, criteria=steep)
    assert "oe_ratio of 0.7 to 1.4" in remedy


@pytest.mark.parametrize(("floor", "needs_retest"), [(0.09, True), (0, False)])
def test_a_line_does_not_answer_harm_where_the_curve_leaves_it_at_the_threshold(team, floor, needs_retest):
    low, random = DECISION | {"threshold": 0.05}, np.random.default_rng(7 + needs_retest)
    log_odds = random.normal(-2.5, 1.8, 6000)
    outcome = random.binomial(1, floor + (1 - floor) / (1 + np.exp(-log_odds)))
    table = cohort(6000).with_columns(risk=1 / (1 + np.exp(2 - log_odds)), outcome=outcome)
    failed = run(team, team.analyst.model(), table, decision=low, criteria=firm())
    assert team.analyst.standing(failed) == ("met", {"harmful_decisions"})
    child = recalibrated(team.analyst, failed)["id"]
    assert bool(remedies(team, child, team.dataset(cohort(300)), decision=low, criteria=firm())) is needs_retest


@pytest.mark.parametrize("act", ["correct", "retract"])
def test_a_line_that_was_fitted_to_outcomes_since_withdrawn_needs_a_retest(team, act):
    model, table = team.analyst.model(), cohort(1500)
    unlinked = table.with_columns(outcome=pl.col("outcome") * (pl.int_range(pl.len()) % 3 == 0))
    failed = run(team, model, unlinked, criteria=CALIBRATED, decision=None)
    child = recalibrated(team.analyst, failed)["id"]
    if act == "correct":
        team.custodian.correct(failed["evaluation"], table.select("id", "outcome"))
    else:
        team.custodian.retract(failed)
    standings = [team.analyst.standing(run(team, each, cohort(600), **UNASKED)) for each in (child, model)]
    assert standings == [TAINTED, APPROVED]
