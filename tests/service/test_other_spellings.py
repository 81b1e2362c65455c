"""Renaming a site, changing a unit or leaving a setting unbounded earns nothing. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest

from tests.service.test_hopeful_analyst import OVERRIDDEN, sign
from tests.support.driver import check, refused
from tests.support.studies import cohort, criterion, external, firm

pytestmark = pytest.mark.system

TRIAL = {"column": "arm", "model_arm": "1", "comparator_arm": "0", "randomised": True, "better": "lower"}
VALUE = {"kind": "continuous", "column": "outcome", "unit": "days"}
FAILED_BEFORE = ("met", {"earlier_failure"})
row = pl.int_range(pl.len())


def study(team, table, dataset=None, model=None, **parts):
    plan = team.analyst.plan(model or team.analyst.model(), team.dataset(table, **(dataset or {})), **parts)
    return team.analyst.evaluate(plan)


def noise(patients):
    return cohort(patients).with_columns(pl.col("risk").shuffle(seed=1))


def with_log_odds(table):
    return table.with_columns(x=(pl.col("risk") / (1 - pl.col("risk"))).log())


def at_sites(table, names):
    return table.with_columns(id=row // len(names) + 1, site=(row % len(names)).replace_strict(dict(enumerate(names))))


@pytest.mark.parametrize("names", [("North Hospital", "South Hospital"), ("North", "S."), ("South", "North")])
def test_renamed_sites_do_not_make_patients_new(team, names):
    table, per_site = cohort(400), {"columns": {"site": "site", "ids_per_site": True}}
    study(team, at_sites(table, ("North", "South")), per_site)
    again = at_sites(table, names).with_columns(risk=cohort(400)["risk"])
    found = check(study(team, again, per_site, criteria=firm()), "prior_exposure")
    assert (found["status"], found["patients"]) == ("failed", 400)


def test_other_sites_with_rare_events_are_not_paired_by_luck(team, place):
    fields = {"columns": {"site": "site", "ids_per_site": True}, **place}
    for seed, prefix in enumerate("AB"):
        table = cohort(3000).with_columns(outcome=np.random.default_rng(seed).binomial(1, 0.03, 3000))
        report = study(team, at_sites(table, [f"{prefix}{site}" for site in range(100)]), fields)
    assert check(report, "prior_exposure")["status"] == "passed"


def test_a_cox_model_keeps_its_record_in_another_unit_of_time(team):
    cox = {"kind": "cox", "coefficients": {"x": 0.98731}, "baseline_survival": 0.7165}
    for table, unit, horizon in (noise(600), "years", 1), (cohort(600), "months", 12):
        timed = with_log_odds(table).with_columns(time=horizon * (1.5 - pl.col("outcome")))
        outcome = {"kind": "time_to_event", "time": "time", "status": "outcome", "event": "1", "censored": "0"}
        dataset, model = {"usable": ["x"], "outcome": outcome | {"unit": unit}}, cox | {"horizon": horizon}
        parts = {"criteria": firm(0.65), "predictions": None, "design": {"horizon": horizon}}
        report = study(team, timed, dataset, team.analyst.model(model), **parts)
    assert team.analyst.standing(report) == FAILED_BEFORE


@pytest.mark.parametrize(("intercept", "coefficient", "unit"), [(-0.01234, 9.8761, 10), (-0.01235, 0.98761, 88.4)])
def test_a_regression_keeps_its_record_in_other_units(team, intercept, coefficient, unit):
    frame = {"kind": "regression", "link": "logit", "intercept": intercept}
    term = {"coefficient": coefficient, "factors": [{"column": "x", "divide_by": unit}]}
    for table, written in (noise(500), {"coefficients": {"x": 0.98761}}), (cohort(500), {"terms": [term]}):
        model = team.analyst.model(frame | written)
        report = study(team, with_log_odds(table), {"usable": ["x"]}, model, criteria=firm(0.7), predictions=None)
    assert team.analyst.standing(report) == FAILED_BEFORE


def test_a_custodian_who_registered_the_model_cannot_clear_its_failure(team, admin):
    both, model = admin.principal("analyst", "custodian"), team.analyst.model()
    both.model(team.analyst.get(f"/v1/models/{model}")["predictor"])
    dataset = both.dataset(noise(500))
    both.post(f"/v1/datasets/{dataset}/grants", {"principal": team.analyst.id})
    both.retract(team.analyst.evaluate(team.analyst.plan(model, dataset, criteria=firm(0.7))))
    assert team.analyst.standing(study(team, cohort(500), model=model, criteria=firm())) == FAILED_BEFORE


def test_a_setting_that_a_standard_names_binds_without_a_bound(team):
    standard = {"name": "Screening", "claims": ["modelled_utility"], "settings": {"prevalence": 0.005}}
    dataset, criteria = (
        team.dataset(cohort(300), standard=standard),
        [criterion("delta_net_benefit", "interval", at_least=0)],
    )
    with refused(422, naming="design.prevalence to be 0.005"):
        team.analyst.plan(team.analyst.model(), dataset, criteria=criteria, design={"prevalence": 0.3})
    team.analyst.plan(team.analyst.model(), dataset, criteria=criteria, design={"prevalence": 0.005})


@pytest.mark.parametrize(
    ("settings", "at_most", "short"),
    [({}, 0.005, True), ({"benefit": 0.03, "harm": 0.01}, 0.005, False), ({}, None, False)],
)
def test_a_bound_on_cost_is_in_the_standards_units(team, settings, at_most, short):
    standard = {"name": "Costs", "criteria": [{"metric": "expected_cost", "at_most": at_most}], "settings": settings}
    decision = {"benefit": 0.03, "harm": 0.01, "comparator": "treat_all", "rationale": "Three to one"}
    parts = {"criteria": [criterion("expected_cost", "interval", at_most=0.005)], "decision": decision}
    preview = team.analyst.preview(team.analyst.model(), team.dataset(cohort(300)), standard=standard, **parts)
    assert bool(preview["shortfalls"]) == short


def test_a_spare_criterion_does_not_make_a_trial_scored_by_the_service(team):
    model = team.analyst.model({"kind": "regression", "link": "logit", "intercept": -1, "coefficients": {"absent": 1}})
    dataset = team.dataset(cohort(400).with_columns(arm=row % 2), usable=["arm"])
    criteria = [criterion("risk_difference", "interval", at_most=0), criterion("prevalence", at_least=0.01)]
    parts = {"criteria": criteria, "design": {"trial": TRIAL}, "predictions": None, "decision": None}
    preview = team.analyst.preview(model, dataset, standard={"name": "Ours", "scored_by_service": True}, **parts)
    assert any("service computes" in each["detail"] for each in preview["shortfalls"])


@pytest.mark.parametrize("rows_each", [1, 2])
def test_a_row_without_an_outcome_counts_although_it_lacks_a_prediction_too(team, rows_each):
    table = cohort(1000).with_columns(outcome=pl.when(row >= 190).then("outcome"), risk=pl.when(row >= 95).then("risk"))
    table = pl.concat([table] * rows_each)
    report = study(team, table, criteria=firm(0.72), design={"missing": "exclude", "records": "equal"})
    assert report["sample"]["lacking_both"] == {"rows": 95 * rows_each, "patients": 95}
    assert team.analyst.standing(report) == ("met", {"missing_outcomes"})


HIGH = {"flag_at_or_above": 11, "rationale": "Toxic above"}
OF_VALUES = {"predictions": {"column": "risk", "scale": "value"}, "decision": HIGH}
IN_MONEY = {"benefit": 3000, "harm": 1000, "cost": 0.1, "comparator": "treat_all", "rationale": "Agreed"}


@pytest.mark.parametrize(
    ("metric", "settings", "parts", "named"),
    [
        ("sensitivity", {"flag_at_or_above": 11}, OF_VALUES | {"decision": HIGH | {"flag_below": 10.9}}, "flag_below"),
        ("sensitivity", {"outcome_unit": "weeks"}, OF_VALUES, "in weeks"),
        ("sensitivity", {"outcome_unit": "Days", "flag_at_or_above": 11, "sites": "these"}, OF_VALUES, None),
        ("delta_net_benefit", {"cost": 0.1}, {"decision": IN_MONEY}, "decision.benefit"),
        ("risk_at_threshold", {}, {"analysis": {"calibration_knots": 3}}, "calibration_knots"),
        ("auroc", {"sites": "new"}, {}, "design.sites"),
    ],
)
def test_a_plan_cannot_change_what_a_standards_bound_means(team, metric, settings, parts, named):
    bound = 0 if metric == "delta_net_benefit" else 0.2
    standard = {"name": "Ours", "criteria": [{"metric": metric, "at_least": bound}], "settings": settings}
    dataset = team.dataset(None, outcome=VALUE if "predictions" in parts else None)
    criteria = [criterion(metric, "interval", at_least=bound)]
    found = team.analyst.preview(team.analyst.model(), dataset, standard=standard, criteria=criteria, **parts)[
        "shortfalls"
    ]
    assert named in found[0]["detail"] if named else not found


def test_a_later_plan_that_fails_with_many_new_patients_counts_against_the_first(team, place):
    table, model = cohort(1000), team.analyst.model()
    first = study(team, table, place, model, criteria=firm(0.75))
    study(
        team, pl.concat([table, cohort(900).with_columns(risk=1 - pl.col("risk"))]), place, model, criteria=firm(0.75)
    )
    assert team.analyst.standing(first) == FAILED_BEFORE


def test_a_copy_of_a_plan_does_not_undo_its_authors_retraction(team):
    dataset, model = team.dataset(cohort(400)), team.analyst.model()
    first, copy = (team.analyst.plan(model, dataset, criteria=firm(), title=title) for title in "AB")
    team.analyst.retract(team.analyst.evaluate(first))
    assert team.analyst.standing(team.analyst.evaluate(copy)) == OVERRIDDEN


def test_a_rejection_covers_the_same_weights_on_the_same_patients(team, admin, place):
    analyst, table, weights = team.analyst, cohort(500), {"weights_sha256": external()["sha256"]}
    plans = [
        analyst.plan(analyst.model(external() | weights), team.dataset(table, **place), criteria=firm()) for _ in "AB"
    ]
    sign(admin.principal("reviewer"), analyst.evaluate(plans[0]), "reject")
    assert analyst.standing(analyst.evaluate(plans[1])) == ("met", {"rejected"})


@pytest.mark.parametrize(
    ("strict", "slope", "expected"), [(True, 0.98731, {"earlier_failure"}), (False, 0.98741, set())]
)
def test_another_intercept_keeps_the_failures_that_it_cannot_change(team, strict, slope, expected):
    def evaluated(intercept, criteria):
        model = team.analyst.model(
            {"kind": "regression", "link": "logit", "intercept": intercept, "coefficients": {"x": slope}}
        )
        table = cohort(3000).with_columns(x=(pl.col("risk") / (1 - pl.col("risk"))).log())
        return team.analyst.evaluate(
            team.analyst.plan(model, team.dataset(table, usable=["x"]), criteria=criteria, predictions=None)
        )

    calibrated = [criterion("oe_ratio", "interval", at_least=0.8, at_most=1.25)]
    assert evaluated(2.0, firm(0.95) if strict else calibrated)["verdict"] == "not_met"
    assert team.analyst.standing(evaluated(0.01, calibrated)) == ("met", expected)


def test_a_matched_study_that_is_numbered_like_an_earlier_one_needs_a_declaration(team):
    def registered(seed):
        outcome = np.tile([1, 0, 0, 0], 110)
        risk = np.random.default_rng(seed).uniform(0.01, 0.7, 440) + 0.29 * outcome
        return team.dataset(pl.DataFrame({"id": np.arange(1, 441), "risk": risk, "outcome": outcome}))

    analyst, north = team.analyst, registered(1)
    analyst.evaluate(analyst.plan(analyst.model(), north, criteria=firm()))
    plan = analyst.plan(analyst.model(), south := registered(2), criteria=firm())
    assert check(analyst.get(f"/v1/plans/{plan}"), "prior_exposure")["status"] == "failed"
    team.custodian.declare(south, north)
    assert analyst.standing(analyst.evaluate(plan)) == ("met", set())


@pytest.mark.parametrize(("points", "expected"), [((0.75, 1.25, 0.25), FAILED_BEFORE), ((1, 1.5, 0.5), ("met", set()))])
def test_a_score_in_quarters_is_known_under_other_column_names_and_one_in_halves_is_not(team, points, expected):
    def evaluated(names, criteria):
        table = cohort(800, **{name: np.arange(800) // (at + 1) % 2 for at, name in enumerate(names[1:])})
        table = table.with_columns((pl.col("risk") / (1 - pl.col("risk"))).log().alias(names[0]))
        score = {
            "kind": "regression",
            "link": "logit",
            "intercept": -1,
            "coefficients": dict(zip(names, points, strict=True)),
        }
        return study(team, table, {"usable": names}, team.analyst.model(score), criteria=criteria, predictions=None)

    assert evaluated("abc", firm(0.95))["verdict"] == "not_met"
    assert team.analyst.standing(evaluated("xyz", firm())) == expected


@pytest.mark.parametrize(("places", "scale"), [(4, 1.0), (6, 1.01)])
def test_coefficients_that_are_copied_from_a_printout_keep_their_failure(team, places, scale):
    def evaluated(copied, criteria):
        intercept, x, z = (copied(each * scale) for each in (0.0123456789, 0.9312345678, 0.0456789123))
        model = team.analyst.model(
            {"kind": "regression", "link": "logit", "intercept": intercept, "coefficients": {"x": x, "z": z}}
        )
        table = cohort(800, z=np.arange(800) % 2).with_columns(x=(pl.col("risk") / (1 - pl.col("risk"))).log())
        return team.analyst.evaluate(
            team.analyst.plan(model, team.dataset(table, usable=["x", "z"]), criteria=criteria, predictions=None)
        )

    assert evaluated(float, [criterion("oe_ratio", "interval", at_least=2)])["verdict"] == "not_met"
    assert team.analyst.standing(evaluated(lambda each: round(each, places), firm())) == ("met", {"earlier_failure"})
