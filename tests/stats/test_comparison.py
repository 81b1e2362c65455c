"""The comparator's metrics, combined rules, windows and criteria on levels, against independent oracles."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import logit
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, precision_score, recall_score, roc_auc_score

from foreseal.stats.disclosure import hidden_cells
from tests.stats.cohorts import CARE, Found, binary, continuous, criterion, frame, study, survival

OLDER = {"threshold": 0.2, "comparator": {"column": "older", "cutoff": 0.3}}


def with_older_model(columns):
    return columns | {"comparator": (columns["prediction"] + binary(len(columns["prediction"]), 1)["prediction"]) / 2}


def test_weighted_metrics_match_scikit_learn():
    columns, weight = with_older_model(binary(900)), np.random.default_rng(3).lognormal(0, 0.5, 900)
    found, (q, y, r) = Found(study(decision=OLDER), frame(**columns, weight=weight)), columns.values()
    for name, score, ours, theirs in [
        ("auroc", roc_auc_score, q, r),
        ("brier", brier_score_loss, q, r),
        ("sensitivity", recall_score, q >= 0.2, r >= 0.3),
        ("specificity", lambda y, acts, **more: recall_score(~y, ~acts, **more), q >= 0.2, r >= 0.3),
    ]:
        model, comparator = (score(y, each, sample_weight=weight) for each in (ours, theirs))
        assert (found[f"{name}_comparator"], found[f"delta_{name}"]) == approx((comparator, model - comparator))
    assert found["ppv_comparator"] == approx(precision_score(y, r >= 0.3, sample_weight=weight))
    assert found["delta_action_rate"] == approx(np.average((q >= 0.2) * 1 - (r >= 0.3), weights=weight))
    line = LogisticRegression(C=1e12, tol=1e-10).fit(logit(q)[:, None], y, sample_weight=weight)
    assert found["recalibration_intercept"] == approx(line.intercept_[0], abs=1e-3)


@pytest.mark.parametrize("censoring", ["adjusted", "independent"])
def test_under_censoring_a_difference_is_that_of_its_two_metrics(censoring):
    plan = study("time", decision=OLDER, horizon=5, analysis={"censoring": censoring})
    found = Found(plan, frame(**with_older_model(survival(600))))
    for name in ("sensitivity", "specificity", "action_rate", "auroc", "brier"):
        assert found[f"delta_{name}"] == approx(found[name] - found[f"{name}_comparator"], abs=1e-9)


def test_what_a_second_reader_adds_has_an_exact_interval():
    columns = binary(500)
    q, y, reader = columns.values()
    found = Found(study(decision={"threshold": 0.2, "comparator": CARE, "combine": "or"}), frame(**columns))
    exact = binomtest(int(((q >= 0.2) & ~reader & y).sum()), int(y.sum())).proportion_ci()
    assert found.limits("delta_sensitivity") == approx(tuple(exact))


@pytest.mark.parametrize("combine", ["or", "and"])
def test_a_useless_model_does_not_borrow_the_comparators_skill(combine):
    columns = binary(4000)
    columns["prediction"] = np.random.default_rng(5).random(4000) < (0.05 if combine == "or" else 0.95)
    plan = study(scale="decision", decision={"threshold": 0.3, "comparator": CARE, "combine": combine})
    found = Found(plan, frame(**columns))
    assert found.limits("youden_index")[0] > 0
    met = {judged.id for judged in found.findings.baseline if judged.status == "met"}
    assert met.isdisjoint({"better_than_chance", "beats_comparator"})


def test_each_side_of_a_window_is_that_limit_alone():
    rows = frame(**continuous(400))
    both = Found(study("value", "value", {"flag_below": 5, "flag_at_or_above": 11}), rows)
    for side, limit in (("below", {"flag_below": 5}), ("above", {"flag_at_or_above": 11})):
        assert both.limits(f"ppv_{side}") == approx(Found(study("value", "value", limit), rows).limits("ppv"))
    q, y = (~rows[name].is_between(5, 11, "left").to_numpy() for name in ("prediction", "value"))
    assert both["sensitivity"] == approx(recall_score(y, q))


def test_a_contrast_is_newcombes_interval_and_wider_where_levels_share_patients():
    columns, sex = binary(800), np.tile(["F", "M"], 400)
    gap = criterion("prevalence", "interval", at_most=0.1, contrast={"column": "sex", "level": "F", "versus": "M"})
    plan = study(decision=OLDER, criteria=[gap], subgroups=["sex"])
    (apart,) = Found(plan, frame({"sex": sex}, **columns)).findings.criteria
    first, second = (binomtest(int(columns["event"][sex == level].sum()), 400) for level in "FM")
    down = np.hypot(first.statistic - first.proportion_ci().low, second.proportion_ci().high - second.statistic)
    assert (apart.estimate, apart.estimate - apart.lower) == approx((first.statistic - second.statistic, down))
    (paired,) = Found(plan, frame({"sex": sex}, **columns, patient=np.arange(800) // 2)).findings.criteria
    assert paired.lower < apart.lower and paired.upper > apart.upper


def test_every_level_must_be_met_and_the_worst_is_named():
    columns, ward = binary(3000), np.tile(["A", "B", "C"], 1000)
    columns["prediction"][1::3] = np.random.default_rng(0).random(1000)
    each = criterion("auroc", "interval", at_least=0.65, subgroup={"column": "ward", "every": True})
    (judged,) = Found(
        study(decision=OLDER, criteria=[each], subgroups=["ward"]), frame({"ward": ward}, **columns)
    ).findings.criteria
    assert (judged.status, judged.every, judged.subgroup.level) == ("not_met", True, "B")


def test_no_hidden_cell_can_be_found_by_subtraction():
    patients = np.array([[3, 40, 50], [30, 60, 70], [0, 80, 90]])
    hidden = hidden_cells(patients, 10)
    assert hidden[0, 0] and not hidden.all()
    for axis in (0, 1):
        assert all(total == 0 or total >= 10 for total in (patients * hidden).sum(axis=axis))


@pytest.mark.parametrize("seed", range(40))
def test_no_small_cell_can_be_solved_from_the_totals(seed):
    random = np.random.default_rng(seed)
    rows, columns = random.integers(2, 6, 2)
    patients = random.choice([0, 3, 7, 40, 100], (rows, columns), p=[0.15, 0.1, 0.05, 0.4, 0.3])
    patients[0], patients[:, 0] = patients[0] | 1, patients[:, 0] | 1  # so that no row or column is empty
    hidden = hidden_cells(patients, 10).ravel()
    assert hidden[((patients > 0) & (patients < 10)).ravel()].all()
    totals = np.vstack([np.kron(np.eye(rows), np.ones(columns)), np.kron(np.ones(rows), np.eye(columns))])
    known = np.vstack([totals, np.eye(rows * columns)[~hidden]])
    for cell in np.eye(rows * columns)[hidden]:
        assert np.linalg.matrix_rank(np.vstack([known, cell])) > np.linalg.matrix_rank(known)
