"""How a retest's cohort must be like the one that failed. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest

from tests.service.test_hopeful_analyst import APPROVED
from tests.service.test_model_record import TAINTED, logistic_graph, run
from tests.service.test_recalibration import recalibrated
from tests.service.test_retests import CALIBRATED, LOGIT, SITED, UNASKED, at_sites, linear, remedies, scored, shifted
from tests.support.driver import refused
from tests.support.studies import cohort, criterion, firm

pytestmark = pytest.mark.system


@pytest.mark.parametrize(
    ("slope", "failed", "retest", "counts"),
    [(4.52137, None, "w", False), (4.53137, "w", "v", True), (4.54137, "w", None, True)],
)
def test_a_retest_may_have_weights_only_if_the_failed_study_had(team, slope, failed, retest, counts):
    first, second = (team.analyst.model(logistic_graph(team, slope, each)) for each in (-6.0123, -6.1))
    weights, usable = 1 + np.arange(1500) % 2, ["risk", "w", "v"]

    def parts(column):
        design = {"design": {"weights": column}} if column else {}
        return {"predictions": None, "decision": None, "criteria": CALIBRATED, **design}

    report = run(team, first, cohort(1500, w=weights, v=weights), {"usable": usable}, **parts(failed))
    assert report["verdict"] == "not_met"
    dataset = team.dataset(cohort(1500, w=weights, v=weights), usable=usable)
    assert (not remedies(team, second, dataset, **parts(retest))) is counts


def test_a_failure_at_the_sites_is_retested_at_sites(team):
    first, second = (linear(team, 0.95273, each) for each in (0.0131, 0.1131))
    north = np.arange(6000) % 2 == 0
    table = cohort(6000, site=np.where(north, "north", "south"))
    table = shifted(table, pl.when(pl.col("site") == "north").then(1.2).otherwise(-1.2))
    sited, narrow = {"columns": {"site": "site"}}, firm(0.8, metric="oe_ratio", at_most=1.25)
    failed = scored(team, first, table, sited, criteria=narrow)
    assert team.analyst.standing(failed) == ("met", {"site_failure"})
    assert team.analyst.standing(scored(team, second, cohort(6000), criteria=narrow)) == TAINTED
    small = cohort(3000, site=np.where(north, "north", "south")[:3000])
    assert team.analyst.standing(scored(team, second, small, sited, criteria=narrow)) == TAINTED
    table = cohort(6000, site=np.where(north, "north", "south"))
    assert team.analyst.standing(scored(team, second, table, sited, criteria=narrow)) == APPROVED


def test_a_retest_takes_the_same_rows_of_each_patient(team):
    first, second = (linear(team, 0.90383, each) for each in (1.5131, 1.4131))

    def visits():
        table = cohort(1500).with_columns(x=LOGIT, day=pl.lit("2024-01-01"))
        return pl.concat([table, table.with_columns(x=pl.col("x") + 1, day=pl.lit("2024-01-02"))])

    fields, highest = {"usable": ["x"], "columns": {"date": "day"}}, {"design": {"records": "max"}, "predictions": None}
    assert run(team, first, visits(), fields, **highest, decision=None, criteria=CALIBRATED)["verdict"] == "not_met"
    dataset = team.dataset(visits(), **fields)
    for records, counts in (("first", False), ("max", True)):
        further = [{"id": "again", "design": {"records": records}, "criteria": CALIBRATED}]
        assert bool(remedies(team, second, dataset, **highest, **UNASKED, analyses=further)) is not counts


@pytest.mark.parametrize(("north", "south", "expected"), [(-3, -3, APPROVED), (-5, -2, TAINTED)])
@pytest.mark.parametrize("failed", [{"criteria": CALIBRATED, "decision": None}, {"criteria": firm()}])
def test_a_recalibration_answers_a_failure_at_sites_only_if_they_are_alike(team, failed, north, south, expected):
    report = run(team, team.analyst.model(), at_sites(6000, north, south), SITED, **failed)
    assert team.analyst.standing(report) != APPROVED
    child = recalibrated(team.analyst, report, method="intercept")["id"]
    assert team.analyst.standing(run(team, child, cohort(600), **UNASKED)) == expected


def test_a_preview_tells_that_sites_are_too_small_for_a_retest(team):
    narrow = {"criteria": firm(0.8, metric="oe_ratio", at_most=1.25), "decision": None}
    failed = run(team, team.analyst.model(), at_sites(4000, 1.2, -1.2), SITED, **narrow)
    child = recalibrated(team.analyst, failed)["id"]
    for elsewhere, expected in ((3, True), (1000, False)):
        table = cohort(3000, site=np.where(np.arange(3000) < elsewhere, "north", "south"))
        assert bool(remedies(team, child, team.dataset(table, **SITED), **narrow)) is expected


def test_a_retest_of_every_level_has_those_that_failed(team):
    def aged(patients, oldest):
        table = cohort(patients, age=40 + np.arange(patients) % (oldest - 40))
        return shifted(table, pl.when(pl.col("age") >= 80).then(-2).otherwise(0))

    def parts(*cuts):
        every = firm(0.5, metric="oe_ratio", at_most=2, subgroup={"column": "age", "every": True})
        return {
            "decision": None,
            "design": {"subgroups": [{"column": "age", "cuts": cuts}]},
            "criteria": firm() + every,
        }

    fields = {"usable": ["risk", "age"]}
    failed = run(team, team.analyst.model(), aged(4000, 90), fields, **parts(55, 80))
    child, dataset = recalibrated(team.analyst, failed)["id"], team.dataset(aged(2000, 90), **fields)
    assert not remedies(team, child, dataset, **parts(55, 80))
    (remedy,) = remedies(team, child, dataset, **parts(55))
    assert "with patients in '80 or more'" in remedy
    assert team.analyst.standing(run(team, child, aged(4000, 80), fields, **parts(55, 80))) == TAINTED


def test_a_staged_retest_goes_on_until_it_is_large_enough(team):
    wide = {"criteria": firm(0.6, metric="oe_ratio", at_most=1.6), "decision": None}
    child = recalibrated(team.analyst, run(team, team.analyst.model(), at_sites(6000, 2, -2), SITED, **wide))["id"]
    dataset = team.dataset(at_sites(3000, 0, 0), **SITED)
    plan = team.analyst.plan(child, dataset, analysis={"stages": {"patients": 6000, "looks": 3}}, **wide)
    assert team.analyst.evaluate(plan)["verdict"] == "continue"
    team.custodian.post(f"/v1/datasets/{dataset}/batches", {"file": team.custodian.upload(at_sites(2000, 0, 0))})
    assert team.analyst.evaluate(plan)["verdict"] == "met"


def test_a_retest_of_an_error_is_in_the_unit_of_the_failure(team):
    def study(intercept, unit, per_unit):
        x, noise = np.random.default_rng(intercept + per_unit).normal(size=(2, 400))
        level = (100 + 20.4173 * x + 8 * noise) / per_unit
        predictor = {"kind": "regression", "link": "identity", "intercept": intercept / per_unit}
        model = team.analyst.model(predictor | {"coefficients": {"x": 20.4173 / per_unit}})
        outcome = {"kind": "continuous", "column": "level", "unit": unit}
        table = cohort(400, x=x, level=level).drop("outcome")
        parts = {"predictions": None, "decision": None, "criteria": [criterion("mae", "interval", at_most=15)]}
        return run(team, model, table, {"usable": ["x"], "outcome": outcome}, **parts)

    assert study(140, "mg/dL", 1)["verdict"] == "not_met"
    assert team.analyst.standing(study(140, "g/L", 100)) == TAINTED
    assert team.analyst.standing(study(100, "mg/dl", 1)) == APPROVED


def test_a_retest_does_not_censor_the_competing_event(team):
    def study(survival, death):
        random = np.random.default_rng(round(1000 * survival) + death)
        x, dies = random.normal(size=2000), random.exponential(4, 2000)
        onset = random.exponential(5 / (-np.log(0.8) * np.exp(0.87371 * x)))
        table = cohort(2000, x=x, time=np.minimum(onset, dies), status=np.where(onset < dies, 1, death)).drop("outcome")
        outcome = {"kind": "time_to_event", "time": "time", "status": "status", "event": 1, "censored": 0}
        fields = {"usable": ["x"], "outcome": outcome | {"unit": "years", "competing": [2]}}
        model = team.analyst.model(
            {"kind": "cox", "baseline_survival": survival, "horizon": 5, "coefficients": {"x": 0.87371}}
        )
        parts = {"predictions": None, "decision": None, "design": {"horizon": 5}}
        return run(team, model, table, fields, criteria=firm(0.75, metric="oe_ratio", at_most=1.33), **parts)

    assert study(0.78, 2)["verdict"] == "not_met"
    assert team.analyst.standing(study(0.8, 0)) == TAINTED
    assert team.analyst.standing(study(0.885, 2)) == APPROVED


def test_means_give_no_line_and_are_not_retested_on_single_rows(team):
    first, second = (linear(team, 0.86383, each) for each in (1.5131, 0.0131))
    table = cohort(1500).with_columns(x=LOGIT)
    twice = pl.concat([table, table.with_columns(x=pl.col("x") + 0.1)])
    parts = {"design": {"records": "mean"}, "predictions": None, "decision": None, "criteria": CALIBRATED}
    failed = run(team, first, twice, {"usable": ["x"]}, **parts)
    with refused(422, naming="records: mean"):
        recalibrated(team.analyst, failed)
    (remedy,) = remedies(team, second, team.dataset(cohort(600).with_columns(x=LOGIT), usable=["x"]), **parts)
    assert "several rows" in remedy


def test_levels_that_fail_only_as_the_whole_cohort_does_need_not_be_in_the_retest(team):
    def wards(first, second):
        return shifted(cohort(3000, ward=np.where(np.arange(3000) % 2, first, second)), 2)

    every = firm() + firm(0.7, metric="oe_ratio", at_most=1.4, subgroup={"column": "ward", "every": True})
    parts, fields = (
        {"decision": None, "design": {"subgroups": ["ward"]}, "criteria": every},
        {"usable": ["risk", "ward"]},
    )
    child = recalibrated(team.analyst, run(team, team.analyst.model(), wards("a", "b"), fields, **parts))["id"]
    dataset = team.dataset(wards("c", "d"), **fields)
    assert remedies(team, child, dataset, **UNASKED) and not remedies(team, child, dataset, **parts)


def test_a_retest_is_at_the_horizon_that_failed_whichever_analysis_is_primary(team):
    def followed(seed):
        random = np.random.default_rng(seed)
        rate = 0.1 * np.exp(random.normal(size=2000))
        time, columns = random.exponential(1 / rate), {"by_4": 1 - np.exp(-4 * rate), "by_10": 1 - np.exp(-3 * rate)}
        table = cohort(2000, time=np.minimum(time, 12), status=(time < 12).astype(int), **columns).drop("outcome")
        outcome = {"kind": "time_to_event", "time": "time", "status": "status", "event": 1, "censored": 0}
        return team.dataset(table, usable=[*columns], outcome=outcome | {"unit": "years"})

    def parts(primary, further, calibrated):
        first, second = (
            {
                "design": {"horizon": each},
                "predictions": {"column": f"by_{each}", "scale": "probability"},
                "criteria": CALIBRATED if each == calibrated else firm(0.6),
            }
            for each in (primary, further)
        )
        return first | {"decision": None, "analyses": [{"id": "other", **second}]}

    failed = team.analyst.evaluate(team.analyst.plan(team.analyst.model(), followed(1), **parts(4, 10, 10)))
    child, dataset = recalibrated(team.analyst, failed)["id"], followed(2)
    for plan, counts in (((4, 10, 10), True), ((10, 4, 10), True), ((10, 4, 4), False), ((4, 10, 4), False)):
        assert bool(remedies(team, child, dataset, **parts(*plan))) is not counts
