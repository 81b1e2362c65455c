"""A model recalibrated from its report: its line, its development data and its record."""

import secrets

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.special import expit, logit

from tests.support.driver import check, refused
from tests.support.studies import cohort, criterion, firm, plan_document

CALIBRATED = [criterion("oe_ratio", "interval", at_least=0.8, at_most=1.25)]


def overconfident(patients=3000):
    table = cohort(patients)
    return table.with_columns(risk=expit(1.5 * logit(table["risk"].to_numpy()) + 2))


def recalibrated(driver, report, **fields):
    body = {"name": secrets.token_hex(6), "version": "2", **fields}
    return driver.post(f"/v1/evaluations/{report['evaluation']}/recalibration", body)


def result(report, metric):
    return next(each["estimate"] for each in report["results"] if each["metric"] == metric)


@pytest.mark.parametrize("method", ["logistic", "intercept"])
def test_the_line_is_the_logistic_regressions_and_the_service_applies_it(admin, method):
    old, new = overconfident(), overconfident()
    child = recalibrated(admin, admin.study(old, criteria=CALIBRATED), method=method)
    x = logit(old["risk"].to_numpy())
    design, offset = (sm.add_constant(x), None) if method == "logistic" else (np.ones_like(x), x)
    fit = [*sm.GLM(old["outcome"].to_numpy(), design, sm.families.Binomial(), offset=offset).fit().params, 1]
    line = child["predictor"]["intercept"], child["predictor"]["slope"]
    assert line == approx(fit[:2], abs=1e-3)
    report = admin.study(new, model=child["id"], criteria=CALIBRATED)
    risks = expit(line[0] + line[1] * logit(new["risk"].to_numpy()))
    assert result(report, "oe_ratio") == approx(new["outcome"].mean() / risks.mean())
    assert admin.standing(report) == ("met", set())
    assert "Recalibration" in admin.send("GET", f"/v1/evaluations/{report['evaluation']}/report.html").text


def test_a_grandchild_follows_both_lines_and_can_be_compared_with_the_original(admin):
    predictor = {"kind": "regression", "link": "logit", "intercept": -1.013, "coefficients": {"risk": 3}}
    original = admin.model(predictor)
    child = recalibrated(admin, admin.study(cohort(900), model=original, predictions=None))
    grandchild = recalibrated(admin, admin.study(cohort(900), model=child["id"], predictions=None))
    table, decision = cohort(900), {"threshold": 0.25, "comparator": {"model": original}, "rationale": "As before"}
    report = admin.study(table, model=grandchild["id"], predictions=None, decision=decision)
    log_odds = -1.013 + 3 * table["risk"].to_numpy()
    for each in (child, grandchild):
        log_odds = each["predictor"]["intercept"] + each["predictor"]["slope"] * log_odds
    assert result(report, "oe_ratio") == approx(table["outcome"].mean() / expit(log_odds).mean())
    assert len(grandchild["lineage"]["datasets"]) == len(report["model_history"]) == 2


def test_its_patients_are_development_data_even_for_another_outcome(admin):
    old = overconfident(600)
    child = recalibrated(admin, admin.study(old, {"id_namespace": "fitted"}))["id"]
    mixed = pl.concat([old.head(40).with_columns(pl.col("outcome").shuffle(seed=1)), overconfident(300)])
    dataset = admin.dataset(mixed, id_namespace="fitted", outcome={"name": "another"})
    overlap = check(admin.preview(child, dataset), "patient_overlap")
    assert (overlap["status"], overlap["patients"]) == ("failed", 40)
    assert admin.preview(child, dataset, design={"exclude": ["development"]})["sample"]["patients"] == 300


def test_a_failure_of_ranking_is_the_whole_familys(admin):
    parent = admin.model()
    first, second = (recalibrated(admin, admin.study(cohort(400), model=parent, criteria=firm())) for _ in range(2))
    passed = admin.study(cohort(400), model=second["id"], criteria=firm())
    assert admin.standing(passed) == ("met", set())
    admin.study(cohort(400), model=first["id"], criteria=firm(0.98))
    assert admin.standing(passed) == ("met", {"earlier_failure"})


def test_its_approval_is_not_that_of_the_originals_file(admin):
    failed = admin.study(overconfident(), criteria=CALIBRATED)
    child = recalibrated(admin, failed)
    report = admin.study(overconfident(), model=child["id"], criteria=CALIBRATED)
    assert "artifact_sha256" not in report["model"] and child["identity"] != failed["model"]["artifact_sha256"]
    assert admin.standing(failed) == ("not_met", {"verdict"})
    with refused(422):
        admin.post("/v1/models", {"name": "forged", "version": "1", "predictor": child["predictor"]})
    with refused(422, naming="risks"):
        score = {"predictions": {"column": "risk", "scale": "score"}, "decision": None}
        admin.post("/v1/plans", plan_document(child["id"], admin.dataset(cohort()), **score))


def test_no_line_is_taken_from_a_report_that_has_none_or_no_longer_stands(admin):
    with refused(422, naming="risks"):
        recalibrated(admin, admin.study(cohort(), predictions={"column": "risk", "scale": "score"}, decision=None))
    with refused(422, naming="ranking"):
        recalibrated(admin, admin.study(cohort().with_columns(risk=1 - pl.col("risk"))))
    admin.retract(report := admin.study(cohort()))
    with refused(409, naming="retracted"):
        recalibrated(admin, report)


@pytest.mark.parametrize(("method", "expected"), [("intercept", {"earlier_failure"}), ("logistic", set())])
def test_a_failure_of_the_slope_is_cleared_only_by_a_new_slope(admin, method, expected):
    failed = admin.study(overconfident(), criteria=[criterion("calibration_slope", "interval", at_least=0.85)])
    report = admin.study(overconfident(400), model=recalibrated(admin, failed, method=method)["id"], criteria=firm())
    assert admin.standing(report) == ("met", expected)
