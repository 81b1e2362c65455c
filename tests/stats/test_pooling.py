"""Pooling, standard errors and intervals over sites or clusters, against independent formulas."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import logit
from statsmodels.stats.meta_analysis import combine_effects

from foreseal.stats.estimate import Undefined
from foreseal.stats.pooling import pool
from tests.stats.cohorts import CARE, TRIAL, Found, binary, criterion, frame, study

DECISION = {"threshold": 0.2, "comparator": CARE}


@pytest.mark.parametrize("seed", range(3))
def test_tau_is_the_fixed_point_of_the_reml_equation(seed):
    random = np.random.default_rng(seed)
    errors = random.uniform(0.05, 0.3, 9)
    values = random.normal(0.2, np.hypot(0.4, errors))
    between = 0.1
    for _ in range(500):
        weights = 1 / (errors**2 + between)
        mean = np.average(values, weights=weights)
        between = np.average((values - mean) ** 2 - errors**2, weights=weights**2) + 1 / weights.sum()
    pooled = pool(np.exp(values), errors, "log")
    assert (pooled.tau, pooled.estimate) == approx((between**0.5, np.exp(mean)), rel=1e-6)


def test_with_equal_errors_the_intervals_are_students():
    values = np.array([0.1, 0.5, 0.2, 0.9, 0.4])
    pooled = pool(values, [0.1] * 5, "identity")
    assert pooled.tau**2 == approx(combine_effects(values, np.full(5, 0.01)).tau2, rel=1e-6)
    assert pooled.limits == approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()), rel=1e-6)
    assert pooled.prediction == approx(stats.t.interval(0.95, 3, 0.42, np.hypot(pooled.tau, stats.sem(values))))


def test_sites_that_agree_exactly_still_have_an_interval():
    pooled = pool([0.8] * 4, [0.2] * 4, "logit")
    assert pooled.tau == 0 and logit(pooled.limits) == approx(stats.t.interval(0.95, 3, logit(0.8), 0.1))


@pytest.mark.parametrize(
    ("estimates", "errors"), [([0.5] * 3, [0.1] * 3), ([1.0] * 4, [0.1] * 4), ([0.5] * 4, [0] * 4)]
)
def test_what_cannot_be_pooled_is_undefined(estimates, errors):
    with pytest.raises(Undefined):
        pool(estimates, errors, "logit")


def test_standard_errors_are_the_textbooks_on_each_scale():
    columns = binary(800)
    found, events = Found(study(decision=DECISION), frame(**columns)), columns["event"].sum()
    hits = (columns["prediction"][columns["event"]] >= 0.2).sum()
    result = found.result("sensitivity")
    assert (result.scale, result.standard_error) == ("logit", approx((1 / hits + 1 / (events - hits)) ** 0.5, rel=1e-5))
    gain = (columns["prediction"] >= 0.2) * (columns["event"] - 0.2) / 0.8
    assert found.result("net_benefit").standard_error == approx(gain.std() / 800**0.5, rel=1e-5)
    assert found.result("interventions_avoided").standard_error == approx(
        4 * found.result("delta_expected_utility_all").standard_error, rel=1e-5
    )


def six_sites(ratios, n=6000, seed=0):
    columns, site = binary(n, seed), np.arange(n) % len(ratios)
    columns["prediction"] /= 2
    columns["event"] = np.random.default_rng([seed, 1]).random(n) < columns["prediction"] * np.array(ratios)[site]
    return columns, site


CALIBRATED = [criterion("oe_ratio", "interval", at_least=0.85, at_most=1.15)]


def test_sites_that_cancel_out_are_named_and_small_ones_are_not():
    columns, site = six_sites([0.4, 1, 1, 1, 1, 1.6])
    site[:9] = 6
    found = Found(study(decision=DECISION, criteria=CALIBRATED), frame(site=site, **columns))
    (failure,), ratio = found.findings.site_failures, found.findings.sites[0]
    assert (found.status("oe_ratio"), failure.failed, failure.sites) == ("met", ["S000", "S005"], 6)
    assert ratio.prediction.lower < 0.5 and ratio.pooled.lower < 1 < ratio.pooled.upper
    assert ratio.levels[1].estimate == approx(
        columns["event"][site == 1].sum() / columns["prediction"][site == 1].sum()
    )
    assert "S006" not in found.findings.model_dump_json()


def test_a_site_without_events_is_pooled_and_three_sites_are_not():
    columns, site = six_sites([0, 1, 1, 1], 2000)
    found = Found(study(decision=DECISION, criteria=CALIBRATED), frame(site=site, **columns))
    assert found.findings.sites[0].tau > 1
    three = Found(study(decision=DECISION, criteria=CALIBRATED), frame(site=site % 3, **columns)).findings.sites[0]
    assert (len(three.levels), three.pooled, three.tau, three.prediction) == (3, None, None, None)


def test_the_interval_for_new_sites_is_students_over_the_sites():
    columns, site = six_sites([0.4, 0.7, 1, 1, 1.3, 1.6])
    gain = np.bincount(site, (columns["prediction"] >= 0.2) * (columns["event"] - 0.2) / 0.8) / 1000
    found = Found(study(decision=DECISION, criteria=CALIBRATED, sites="new"), frame(site=site, **columns))
    lower, upper = stats.t.interval(0.95, 5, gain.mean(), stats.sem(gain) * 1.2**0.5)
    assert lower < 0 < gain.mean(), "so the log scale stretches the far side by its most"
    assert found.limits("net_benefit") == approx((lower, gain.mean() + (upper - gain.mean()) * (np.e - 1)))
    assert found.status("oe_ratio") == "inconclusive"


def test_a_subgroup_within_one_site_says_nothing_of_new_sites():
    columns, site = six_sites([1, 1], 1000)
    rows = frame({"ward": np.array(["a", "b"])[site]}, site=site, **columns)
    found = Found(study(decision=DECISION, sites="new", subgroups=["ward"]), rows)
    assert "without each site" in found.result("auroc", level="a").reason


def test_even_clusters_give_the_two_sample_t_interval_of_their_means():
    random, cluster = np.random.default_rng(5), np.arange(800) // 50
    event = random.random(800) < random.uniform(0.2, 0.7, 16)[cluster]
    means = event.reshape(16, 50).mean(axis=1)
    found = Found(study(scale=None, trial=TRIAL), frame(arm=cluster % 2, event=event, cluster=cluster))
    assert found.limits("risk_difference") == approx(
        tuple(stats.ttest_ind(means[1::2], means[::2]).confidence_interval())
    )
