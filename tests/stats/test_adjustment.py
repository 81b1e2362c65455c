"""The fits behind weights and stand-ins against independent ones, and their estimates against a known truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import CoxPHFitter
from pytest import approx
from scipy.special import expit

from foreseal.stats.nuisance import chance_of, design_of, fit_hazards
from foreseal.stats.stand_ins import CensoringModel
from foreseal.stats.survival import EVENT, Censoring, FollowUp
from tests.stats.cohorts import CARE, TRIAL, Found, frame, study, survival

DECISION = {"threshold": 0.2, "comparator": CARE}


def test_chances_agree_with_statsmodels():
    random = np.random.default_rng(0)
    x, weight = random.normal(size=(2, 4000)), random.lognormal(0, 0.3, 4000)
    happened = random.random(4000) < expit(1 + x[0] - 0.5 * x[1])
    expected = sm.GLM(happened, sm.add_constant(x.T), sm.families.Binomial(), freq_weights=weight).fit().predict()
    assert chance_of(happened, design_of(x, 4000), weight) == approx(expected, abs=1e-3)


def test_hazards_agree_with_lifelines_on_tied_times():
    random = np.random.default_rng(1)
    x = random.normal(size=(2, 3000))
    ends, lost = (np.floor(random.exponential(12 / rate)) for rate in (np.exp(0.6 * x[0] - 0.3 * x[1]), np.ones(3000)))
    step, failed = np.minimum(ends, lost).astype(int), ends <= lost
    fitted = CoxPHFitter().fit(pd.DataFrame({"a": x[0], "b": x[1], "step": step, "failed": failed}), "step", "failed")
    design = design_of(x, 3000)
    ours = fit_hazards(failed, step, step.max() + 1, design, np.ones(3000))
    assert np.linalg.lstsq(design.T, np.log(ours.relative))[0] == approx(fitted.params_.to_numpy(), abs=0.005)


def test_without_covariates_stand_ins_are_the_textbooks_pseudo_values():
    columns = survival(300)
    follow_up, weight = FollowUp.until(5, np.ceil(columns["time"] * 4) / 4, columns["status"]), np.ones(300)
    outcome, known = CensoringModel(follow_up, np.empty((0, 300)), weight).stand_ins()
    assert outcome == approx(Censoring(follow_up, weight).pseudo_values())
    assert known == approx(Censoring(follow_up, weight).weights())


def test_gathering_censoring_times_keeps_the_risk_where_most_share_one_time():
    random = np.random.default_rng(2)
    ends, lost = (
        random.exponential(4, 50_000),
        np.where(random.random(50_000) < 0.6, 1.01, random.uniform(0, 9, 50_000)),
    )
    exact, mass = FollowUp.until(5, np.minimum(ends, lost), (ends <= lost) * 1), np.ones(50_000)
    fine, coarse = (
        np.mean(each.ended(EVENT) * Censoring(each, mass).weights()) for each in (exact, exact.coarsened(32, mass))
    )
    assert coarse == approx(fine, abs=3e-4)


def censored(random, risk, leaving):
    """Weibull times with this risk at 5 and a competing event, and lognormal times of leaving at this log rate."""
    ends = 5 * (random.exponential(size=len(risk)) / -np.log1p(-risk)) ** 0.7
    other, lost = random.exponential(30, len(risk)), random.lognormal(1.8 - leaving, 1)
    first = np.minimum(ends, other)
    status = (first <= lost) * np.where(ends < other, 1, 2)
    return {"time": np.minimum(first, lost), "status": status}, (ends < other) & (ends <= 5)


@pytest.mark.parametrize("design", ["plain", "repeated and weighted"])
def test_stand_ins_recover_what_full_follow_up_would_show(design):
    random, n = np.random.default_rng(3), 40_000
    z = random.normal(size=n)
    shared = {"prediction": expit(-1.4 + 1.3 * z), "comparator": z + random.normal(size=n) > 0.5}
    if design != "plain":
        shared |= {"patient": np.arange(n) // 2, "weight": random.lognormal(0.2 * z, 0.3)}
    seen, event = censored(random, expit(-1.1 + z), 0.5 * z + 0.3 * shared["comparator"])
    truth = Found(study(decision=DECISION), frame(**shared, event=event))
    found = Found(study("time", decision=DECISION, horizon=5), frame(**shared, **seen))
    for metric in ("delta_net_benefit", "sensitivity", "auroc", "brier", "oe_ratio", "calibration_slope"):
        lower, upper = found.limits(metric)
        assert lower < truth[metric] < upper and upper - lower < 3 * np.ptp(truth.limits(metric)), metric
    textbook = next(each for each in found.sensitivity_analysis("censoring").figures if "expected" in each.label)
    assert textbook.upper < truth["oe_ratio"]


def test_each_arm_of_a_trial_has_its_own_model_of_leaving():
    """There is no effect, but the frail leave the model's arm sooner and the comparator's arm later."""
    random, n = np.random.default_rng(4), 20_000
    arm, frail = np.arange(n) % 2, random.random(n) < 0.5
    seen, _ = censored(random, np.where(frail, 0.6, 0.1), np.where(arm == frail, 0.8, -0.5))
    plan = study("time", None, trial=TRIAL, horizon=5)
    assert Found(plan, frame(**seen, arm=arm)).limits("risk_difference")[1] < -0.02
    lower, upper = Found(plan, frame(**seen, arm=arm, **{"adjust:frail": frail})).limits("risk_difference")
    assert lower < 0 < upper < 0.04
