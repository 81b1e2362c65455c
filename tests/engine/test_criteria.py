import numpy as np
import pytest

from foreseal.engine.analysis.criteria import status_of
from foreseal.engine.analysis.estimates import Measure
from foreseal.schema.criteria import Criterion
from tests.stats.cohorts import CARE, Found, binary, continuous, criterion, frame, study

DECISION = {"threshold": 0.2, "comparator": CARE}


@pytest.mark.parametrize(
    ("rule", "numbers", "status"),
    [
        ("interval", (1, 0.8, 1.2), "met"),
        ("interval", (1, 0.79, 1.1), "inconclusive"),
        ("interval", (0.7, 0.6, 0.8), "inconclusive"),
        ("interval", (0.7, 0.6, 0.79), "not_met"),
        ("interval", (1.4, 1.21, None), "not_met"),
        ("interval", (1, 0.9, None), "inconclusive"),
        ("interval", (None, None, None), "not_evaluable"),
        ("point", (0.8, 0.1, 2), "met"),
        ("point", (1.21, 1, 2), "not_met"),
        ("point", (None, None, None), "not_evaluable"),
    ],
)
def test_status(rule, numbers, status):
    bounded = Criterion(**criterion("calibration_slope", rule, at_least=0.8, at_most=1.2))
    assert status_of(bounded, Measure(*numbers, decisive=True)) == status


def test_estimate_on_its_bound_meets_it_whatever_the_rounding():
    rows = frame(prediction=np.arange(21) < 17, event=np.arange(21) < 20, comparator=[0] * 21, weight=[0.1] * 20 + [7])
    criteria = [criterion("sensitivity", at_least=0.85), criterion("prevalence", at_most=2 / 9)]
    found = Found(study(scale="decision", decision=DECISION, criteria=criteria), rows)
    assert (found.status("sensitivity"), found.status("prevalence")) == ("met", "met")


def test_interval_cannot_decide_below_the_size_at_which_it_holds():
    criteria = [criterion("mae", "interval", at_most=1000), criterion("mae", id="point", at_most=1000)]
    few, many = (Found(study("value", "value", criteria=criteria), frame(**continuous(n))) for n in (10, 200))
    assert (few.status("mae"), few.status("point"), many.status("mae")) == ("inconclusive", "met", "met")
    assert "in effect 10" in few.findings.criteria[0].reason


@pytest.mark.parametrize(
    ("patients", "slope", "at_threshold"),
    [(60, "inconclusive", "inconclusive"), (250, "met", "inconclusive"), (500, "met", "met")],
)
def test_a_calibration_curve_needs_more_events_than_a_slope(patients, slope, at_threshold):
    criteria = [
        criterion("calibration_slope", "interval", at_most=100),
        criterion("risk_at_threshold", "interval", at_most=0.99),
        criterion("calibration_boundary", "interval", at_most=0.99),
    ]
    found = Found(study(decision=DECISION, criteria=criteria), frame(**binary(patients)))
    assert [judged.status for judged in found.findings.criteria] == [slope, at_threshold, at_threshold]


def test_criterion_has_its_own_confidence_threshold_and_subgroup():
    own = {"threshold": 0.3, "subgroup": {"column": "Age Band", "level": "OLD "}, "at_least": 0.1}
    criteria = [
        criterion("sensitivity", "interval", **own),
        criterion("sensitivity", id="loose", confidence=0.6, **own),
    ]
    rows = frame({"age_band": ["Old", "Young"] * 200}, **binary(400))
    found = Found(study(decision=DECISION, criteria=criteria, subgroups=["age_band"]), rows)
    (usual, loose), result = found.findings.criteria, found.result("sensitivity", 0.3, "Old")
    assert (usual.estimate, usual.lower, usual.upper) == (result.estimate, result.lower, result.upper)
    assert usual.lower < loose.lower < loose.upper < usual.upper


def test_criterion_on_a_level_without_rows_is_not_evaluable():
    criteria = [criterion("auroc", at_least=0.5, subgroup={"column": "sex", "level": "male"})]
    rows = frame({"sex": ["female"] * 50}, **binary(50))
    assert (
        Found(study(decision=DECISION, criteria=criteria, subgroups=["sex"]), rows).status("auroc") == "not_evaluable"
    )
