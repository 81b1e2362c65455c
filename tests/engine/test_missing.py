from itertools import product

import numpy as np
import polars as pl
import pytest
from pytest import approx

from foreseal.engine.analysis.criteria import judge_all
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.spec import AnalysisSpec
from tests.stats.cohorts import CARE, TRIAL, Found, binary, continuous, criterion, frame, study

DECISION = {"threshold": 0.2, "comparator": CARE}
ROWS = frame(**binary(86, seed=4))
SEEN, UNSEEN = ROWS.head(80), ROWS.tail(6).drop("event")


def test_worst_and_best_are_those_of_every_possible_fill():
    names = ("delta_net_benefit", "standardized_net_benefit", "sensitivity", "npv", "auroc", "brier", "oe_ratio")
    plan = study(decision=DECISION, criteria=[criterion(name, at_least=0.01) for name in names])
    fills = (
        UNSEEN.with_columns(event=pl.Series(fill)).select(SEEN.columns) for fill in product((False, True), repeat=6)
    )
    every = [
        judge_all(AnalysisSet.of(AnalysisSpec(plan), pl.concat([SEEN, fill])), plan.plan.criteria) for fill in fills
    ]
    estimates = np.array([[judged.estimate for judged in each] for each in every])
    ranges = Found(plan, SEEN, UNSEEN).sensitivity_analysis("missing_outcomes").criteria
    assert [each.worst_estimate for each in ranges] == approx(estimates.min(axis=0))
    assert [each.best_estimate for each in ranges] == approx(estimates.max(axis=0))


@pytest.mark.parametrize(("margin", "could_change"), [(0.001, True), (0.3, False)])
def test_says_whether_the_verdict_could_change(margin, could_change):
    observed = Found(study(decision=DECISION), SEEN)["accuracy"]
    found = Found(study(decision=DECISION, criteria=[criterion("accuracy", at_least=observed - margin)]), SEEN, UNSEEN)
    assert found.status("accuracy") == "met"
    assert found.sensitivity_analysis("missing_outcomes").verdict_could_change is could_change


def test_missing_share_is_given_by_each_action():
    figures = Found(study(decision=DECISION), SEEN, UNSEEN).sensitivity_analysis("missing_outcomes").figures
    acts, cares, missing = ROWS["prediction"].to_numpy() >= 0.2, ROWS["comparator"].to_numpy() > 0, np.arange(86) >= 80
    expected = [missing.mean(), *(missing[side].mean() for side in (acts, ~acts, cares, ~cares))]
    assert [figure.estimate for figure in figures] == approx(expected)


def test_trial_is_filled_in_against_the_model_arm():
    seen, unseen = frame(arm=[1, 0] * 48, event=[0] * 96), frame(arm=[1, 0] * 2, patient=range(96, 100))
    plan = study(scale=None, trial=TRIAL, criteria=[criterion("risk_difference", at_most=0)])
    (found,) = Found(plan, seen, unseen).sensitivity_analysis("missing_outcomes").criteria
    assert (found.worst, found.worst_estimate, found.best, found.best_estimate) == ("not_met", 0.04, "met", -0.04)


def test_continuous_outcomes_are_counted_but_not_filled_in():
    rows = frame(**continuous(50))
    analysis = Found(study("value", "value"), rows.head(40), rows.tail(10).drop("value")).findings.sensitivity_analyses[
        0
    ]
    assert ([figure.estimate for figure in analysis.figures], analysis.criteria) == ([0.2], [])
