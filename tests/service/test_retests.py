"""How a model answers a failure that it had with another calibration. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest

from tests.service.test_hopeful_analyst import APPROVED
from tests.service.test_model_record import TAINTED, logistic_graph, run
from tests.service.test_recalibration import recalibrated
from tests.support.studies import cohort, firm

DECISION = {"threshold": 0.25, "comparator": "treat_all", "rationale": "Four visits for one relapse"}
CALIBRATED = firm(0.7, metric="oe_ratio", at_most=1.4)
SENSITIVE = firm(0.5, metric="sensitivity")
UNASKED = {"decision": None, "criteria": firm()}
LOGIT = (pl.col("risk") / (1 - pl.col("risk"))).log()


def shifted(table, by):
    return table.with_columns(risk=1 / (1 + (-LOGIT - by).exp()))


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
    for parts, expected in ((primary | {"analyses": [{"id": "again", **further}]}, True), (failed, False)):
        shortfalls = team.analyst.preview(second, dataset, predictions=None, **parts)["shortfalls"]
        assert ("earlier_failure" in [each["code"] for each in shortfalls]) is expected


def test_a_second_recalibration_cannot_undo_the_first(team):
    failed = run(team, team.analyst.model(), shifted(cohort(1500), 1.5), criteria=CALIBRATED, decision=None)
    child = recalibrated(team.analyst, failed, method="intercept")["id"]
    elsewhere = run(team, child, cohort(1500), **UNASKED)
    assert team.analyst.standing(elsewhere) == APPROVED
    undone = recalibrated(team.analyst, elsewhere, method="intercept")["id"]
    assert team.analyst.standing(run(team, undone, shifted(cohort(600), 1.5), **UNASKED)) == TAINTED


def test_a_failed_recalibration_that_is_written_by_hand_needs_a_retest_and_its_original_does_not(team):
    def written(intercept):
        return team.analyst.model(
            {"kind": "regression", "link": "logit", "intercept": intercept, "coefficients": {"x": 0.97313}}
        )

    def study(model, by=0, **parts):
        table = cohort(1500).with_columns(x=LOGIT + by)
        return run(team, model, table, {"usable": ["x"]}, **{"predictions": None, **UNASKED} | parts)

    original = written(0.0131)
    child = recalibrated(team.analyst, study(original, by=-1.5), method="intercept")
    assert study(child["id"], criteria=CALIBRATED)["verdict"] == "not_met"
    copy = written(0.0131 + child["lineage"]["overall"]["intercept"])
    assert [team.analyst.standing(study(each)) for each in (copy, original)] == [TAINTED, APPROVED]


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
    analyses = [{"id": "low", "decision": low, "criteria": firm(0.5, metric="sensitivity", id="low")}]
    report = run(team, child, shifted(cohort(3000), -3), criteria=SENSITIVE, analyses=analyses)
    assert team.analyst.standing(report) == APPROVED


def test_a_study_with_a_cutoff_can_be_repeated_after_a_recalibration(team):
    parts = {"decision": DECISION | {"cutoff": 0.2}, "criteria": SENSITIVE}
    failed = run(team, team.analyst.model(), shifted(cohort(1500), -3), **parts)
    assert failed["verdict"] == "not_met"
    child = recalibrated(team.analyst, failed)["id"]
    assert team.analyst.standing(run(team, child, shifted(cohort(1500), -3), **parts)) == APPROVED
    lower = parts | {"decision": DECISION | {"cutoff": 0.1}}
    assert team.analyst.standing(run(team, child, shifted(cohort(1500), -3), **lower)) == TAINTED


@pytest.mark.parametrize(
    ("slope", "added"),
    [
        (4.45137, {"decision": DECISION | {"capacity": 0.1}}),
        (4.46137, {"decision": DECISION | {"comparator": {"column": "flag", "cutoff": 1}, "combine": "and"}}),
        (4.48137, {"design": {"prevalence": 0.6}}),
        (4.49137, {"design": {"weights": "w"}}),
    ],
)
def test_harm_is_not_retested_under_a_setting_that_could_hide_it(team, slope, added):
    first, second = (team.analyst.model(logistic_graph(team, slope, each)) for each in (-6.0123, -6.1))
    plain = {"predictions": None, "decision": DECISION, "criteria": firm()}
    assert team.analyst.standing(run(team, first, cohort(1500), **plain)) == ("met", {"harmful_decisions"})
    odd = np.arange(1500) % 2
    dataset = team.dataset(cohort(1500, w=1 + odd, flag=odd), usable=["risk", "w", "flag"])

    def remedies(parts):
        shortfalls = team.analyst.preview(second, dataset, **parts)["shortfalls"]
        return [each["remedy"] for each in shortfalls if each["code"] == "earlier_failure"]

    assert ["and without" in each for each in remedies(plain | added)] == [True]
    assert remedies(plain) == []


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
    preview = team.analyst.preview(
        second, team.dataset(cohort(1500, w=weights, v=weights), usable=usable), **parts(retest)
    )
    assert ("earlier_failure" not in [each["code"] for each in preview["shortfalls"]]) is counts


@pytest.mark.parametrize(
    "failed", [{"criteria": CALIBRATED, "decision": None}, {"criteria": firm(), "decision": DECISION}]
)
def test_a_further_analysis_of_other_predictions_is_no_retest(team, failed):
    model = team.analyst.model()
    met = run(team, model, cohort(1500), **UNASKED)
    assert team.analyst.standing(run(team, model, shifted(cohort(1500), -3), **failed)) != APPROVED
    child = recalibrated(team.analyst, met, method="intercept")["id"]
    dataset = team.dataset(cohort(1500).with_columns(other="risk"), usable=["risk", "other"])
    again = {"id": "again", "decision": failed["decision"], "criteria": [failed["criteria"][0] | {"id": "again"}]}
    for column, expected in (("other", True), ("risk", False)):
        analyses = [again | {"predictions": {"column": column, "scale": "probability"}}]
        shortfalls = team.analyst.preview(child, dataset, **UNASKED, analyses=analyses)["shortfalls"]
        assert ("earlier_failure" in [each["code"] for each in shortfalls]) is expected
