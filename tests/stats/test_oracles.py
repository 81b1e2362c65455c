"""Agreement with independent implementations, on simulated data."""

import dcurves
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import AalenJohansenFitter, KaplanMeierFitter
from patsy import dmatrix
from pytest import approx
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from foreseal.stats.discrimination import DELONG_FROM
from tests.stats.cohorts import CARE, TRIAL, Found, binary, continuous, frame, study, survival

DECISION = {"threshold": 0.2, "comparator": CARE}
TEXTBOOK = {"censoring": "independent"}
SEEDS = range(3)


def curves_of(table, model):
    return table[table["model"] == model]["net_benefit"].to_numpy()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("prevalence", [None, 0.07])
def test_decision_curve_agrees_with_dcurves(seed, prevalence):
    columns = binary(700, seed)
    curve = Found(study(decision={**DECISION, "cost": 0.01}, prevalence=prevalence), frame(**columns)).curves.decision
    data = pd.DataFrame(columns).astype(float)
    options = {"thresholds": curve.thresholds, "harm": {"prediction": 0.01}, "prevalence": prevalence}
    table = dcurves.dca(data, "event", ["prediction", "comparator"], **options)
    for ours, theirs in ((curve.model, "prediction"), (curve.comparator, "comparator"), (curve.treat_all, "all")):
        assert ours.estimate == approx(curves_of(table, theirs), abs=1e-9)


def test_net_benefit_at_a_horizon_agrees_with_dcurves():
    columns = survival(600)
    columns["status"] = (columns["status"] == 1).astype(int)
    columns["time"] = columns["time"] + 0.03  # dcurves censors at the horizon what we count as event-free
    curve = Found(
        study("time", decision=DECISION, horizon=5, least=1, analysis=TEXTBOOK), frame(**columns)
    ).curves.decision
    options = {"thresholds": [0.1, 0.2, 0.4], "time": 5, "time_to_outcome_col": "time"}
    table = dcurves.dca(pd.DataFrame(columns).astype(float), "status", ["prediction"], **options)
    assert [curve.model.estimate[index] for index in (9, 19, 39)] == approx(curves_of(table, "prediction"))


@pytest.mark.parametrize("seed", SEEDS)
def test_weighted_metrics_agree_with_scikit_learn(seed):
    columns = binary(500, seed)
    q = columns["prediction"] = columns["prediction"].round(2)
    y, weight = columns["event"], np.random.default_rng(seed).lognormal(0, 1, 500)
    found = Found(study(decision=DECISION), frame(**columns, weight=weight))
    expected = {
        "auroc": metrics.roc_auc_score(y, q, sample_weight=weight),
        "brier": metrics.brier_score_loss(y, q, sample_weight=weight),
        "scaled_brier": metrics.r2_score(y, q, sample_weight=weight),
        "sensitivity": metrics.recall_score(y, q >= 0.2, sample_weight=weight),
        "specificity": metrics.recall_score(~y, q < 0.2, sample_weight=weight),
        "ppv": metrics.precision_score(y, q >= 0.2, sample_weight=weight),
        "npv": metrics.precision_score(~y, q < 0.2, sample_weight=weight),
        "accuracy": metrics.accuracy_score(y, q >= 0.2, sample_weight=weight),
    }
    assert {name: found[name] for name in expected} == approx(expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_errors_agree_with_scikit_learn_and_statsmodels(seed):
    columns, weight = continuous(200, seed), np.random.default_rng(seed).lognormal(0, 1, 200)
    y, predicted = columns["value"], columns["prediction"]
    found = Found(study("value", "value", analysis={"fold": 1.3}), frame(**columns, weight=weight))
    expected = {
        "mean_error": np.average(predicted - y, weights=weight),
        "mae": metrics.mean_absolute_error(y, predicted, sample_weight=weight),
        "rmse": metrics.root_mean_squared_error(y, predicted, sample_weight=weight),
        "r_squared": metrics.r2_score(y, predicted, sample_weight=weight),
        "calibration_slope": sm.WLS(y, sm.add_constant(predicted), weight).fit().params[1],
        "geometric_mean_ratio": stats.gmean(predicted / y, weights=weight),
        "fold_error": stats.gmean(np.maximum(predicted / y, y / predicted), weights=weight),
        "within_fold": np.average(np.maximum(predicted / y, y / predicted) <= 1.3, weights=weight),
    }
    assert {name: found[name] for name in expected} == approx(expected)


@pytest.mark.parametrize(("n", "tolerance"), [(800, 1e-7), (60_000, 1e-5)], ids=["by_row", "binned"])
def test_calibration_agrees_with_statsmodels(n, tolerance):
    columns = binary(n)
    columns["prediction"] = columns["prediction"] ** 0.8
    y, x = columns["event"].astype(float), logit(columns["prediction"])
    found = Found(study(decision=DECISION, analysis={"calibration_knots": 5}), frame(**columns))
    line = sm.GLM(y, sm.add_constant(x), sm.families.Binomial()).fit()
    shift = sm.GLM(y, np.ones(n), sm.families.Binomial(), offset=x).fit()
    assert found["calibration_slope"] == approx(line.params[1], abs=tolerance)
    assert found["calibration_intercept"] == approx(shift.params[0], abs=tolerance)
    assert np.ptp(found.limits("calibration_slope")) == approx(np.ptp(line.conf_int()[1]), rel=0.08)

    low, *inner, high = np.quantile(x, np.linspace(0.05, 0.95, 5))
    spline = "cr(x, knots=inner, lower_bound=low, upper_bound=high) - 1"
    basis = np.asarray(dmatrix(spline, {"x": np.append(x, logit(0.2)), "inner": inner, "low": low, "high": high}))
    eta = sm.GLM(y, basis[:-1], sm.families.Binomial()).fit().predict(basis)
    wrong = (eta[:-1] >= 0.2) != (columns["prediction"] >= 0.2)
    assert found["risk_at_threshold"] == approx(eta[-1], abs=tolerance)
    assert found["ici"] == approx(np.abs(eta[:-1] - columns["prediction"]).mean(), abs=tolerance)
    assert found["boundary_disagreement"] == approx(wrong.mean(), abs=10 * tolerance)
    assert found["net_benefit_lost"] == approx(np.mean(wrong * np.abs(eta[:-1] - 0.2) / 0.8), abs=tolerance)


def test_slope_over_patients_agrees_with_the_cluster_sandwich():
    random = np.random.default_rng(3)
    patient = np.repeat(np.arange(400), 5)
    x = random.normal(-1, 1, 400)[patient] + random.normal(0, 0.3, 2000)
    y = random.random(2000) < expit(x + random.normal(0, 2, 400)[patient])
    found = Found(
        study(decision={"threshold": 0.2, "comparator": "treat_all"}),
        frame(prediction=expit(x), event=y, patient=patient),
    )
    line = sm.GLM(y, sm.add_constant(x), sm.families.Binomial()).fit(cov_type="cluster", cov_kwds={"groups": patient})
    assert found.limits("calibration_slope") == approx(tuple(line.conf_int()[1]), abs=0.004)


def test_auroc_interval_is_delongs_on_the_logit_scale():
    columns = binary(900)
    q, y = columns["prediction"].round(2), columns["event"]
    wins = (q[y, None] > q[~y]) + (q[y, None] == q[~y]) / 2
    area = wins.mean()
    assert y.sum() * (1 - area) > DELONG_FROM
    error = np.sqrt(wins.mean(1).var(ddof=1) / y.sum() + wins.mean(0).var(ddof=1) / (~y).sum()) / (area * (1 - area))
    found = Found(study(decision=DECISION), frame(**{**columns, "prediction": q}))
    assert found.limits("auroc") == approx(tuple(expit(stats.norm.interval(0.95, logit(area), error))))


@pytest.mark.parametrize("confidence", [0.6, 0.95, 0.999])
@pytest.mark.parametrize(("hits", "n"), [(0, 1), (1, 1), (0, 30), (1, 30), (15, 30), (29, 30), (30, 30), (700, 5000)])
@pytest.mark.parametrize("prevalence", [None, 0.01])
def test_plain_proportions_are_clopper_pearson(hits, n, confidence, prevalence):
    rows = frame(prediction=np.arange(n + 7) < hits, event=np.arange(n + 7) < n)
    decision = {"threshold": 0.2, "comparator": "treat_all"}
    plan = study(scale="decision", decision=decision, analysis={"confidence": confidence}, prevalence=prevalence)
    assert Found(plan, rows).limits("sensitivity") == approx(
        proportion_confint(hits, n, 1 - confidence, "beta"), abs=1e-9
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_risk_at_a_horizon_agrees_with_lifelines(seed):
    columns, weight = survival(400, seed), np.random.default_rng(seed).integers(1, 5, 400)
    plan = study("time", decision=DECISION, horizon=4, analysis=TEXTBOOK)
    either = columns["status"] > 0
    free = KaplanMeierFitter().fit(columns["time"], either, weights=weight).predict(4)
    assert Found(plan, frame(**{**columns, "status": either * 1}, weight=weight))["prevalence"] == approx(1 - free)

    untied = {**columns, "time": columns["time"] + np.random.default_rng(seed).uniform(0, 0.01, 400)}
    competing = AalenJohansenFitter(calculate_variance=False).fit(untied["time"], untied["status"], 1)
    assert Found(plan, frame(**untied))["prevalence"] == approx(competing.cumulative_density_.loc[:4].iloc[-1, 0])


@pytest.mark.parametrize("events", [(0, 4), (12, 30), (80, 60)])
def test_risk_difference_agrees_with_statsmodels_newcombe(events):
    rows = frame(arm=np.arange(200) < 80, event=np.append(np.arange(80) < events[0], np.arange(120) < events[1]))
    expected = confint_proportions_2indep(events[0], 80, events[1], 120, method="newcomb")
    assert Found(study(scale=None, trial=TRIAL), rows).limits("risk_difference") == approx(expected)
