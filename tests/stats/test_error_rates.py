"""A seeded slice of the study in benchmarks/error_rates: the settings where the usual intervals fail worst."""

import pytest
from scipy.stats import binom

from benchmarks.error_rates.series import study_attempts, study_stages
from benchmarks.error_rates.settings import DESIGNS
from benchmarks.error_rates.simulation import RESCALED, false_approvals, metrics_of, simulate, truths
from foreseal.stats.metrics import METRICS

COHORTS = 300
BY_CHANCE = binom.ppf(0.995, COHORTS, 0.025) / COHORTS


def setting(design, name):
    return next(each for each in DESIGNS[design] if each.name.startswith(name))


@pytest.mark.parametrize(
    ("design", "name", "metrics"),
    [
        ("binary", "15 events in 800", ["delta_net_benefit", "sensitivity", "auroc"]),
        ("repeated", "15 patients", ["sensitivity", "brier"]),
        ("repeated", "200 patients, 10 rows", ["sensitivity", "delta_net_benefit"]),
        ("weighted", "30 events", ["sensitivity", "oe_ratio"]),
        ("weighted", "4,000 patients, 1 in 20", ["sensitivity", "calibration_slope", "auroc"]),
        ("trial", "240 patients of 12 rows", ["risk_difference"]),
        ("trial", "125 skewed", ["mean_difference"]),
        ("case_control", "15 cases", ["sensitivity", "ppv"]),
        ("time_to_event", "15 events", ["sensitivity", "net_benefit"]),
        ("continuous", "60 patients, skewed", ["mae", "mean_error"]),
    ],
)
def test_false_approvals_are_rare_where_the_bootstraps_are_not(design, name, metrics):
    chosen = setting(design, name)
    truth = truths(chosen, metrics)
    found = simulate(chosen, {metric: truth[metric] for metric in metrics}, [COHORTS], bootstrapped=100)
    assert all(summary["decisive"] > 0.95 for summary in found.values())
    assert max(map(false_approvals, found.values())) <= BY_CHANCE
    assert max(false_approvals(found[metrics[0]]), 0.025) < found[metrics[0]]["bootstrap"]


@pytest.mark.parametrize(
    ("design", "name", "metrics"),
    [
        ("missing", "1,000 patients", ["delta_net_benefit", "sensitivity"]),
        ("leaving", "150 patients", ["oe_ratio", "auroc"]),
        ("new_sites", "4 sites", ["oe_ratio"]),
        ("threshold", "3,000 patients, points", ["risk_at_threshold"]),
        ("contrasts", "400 patients", ["sensitivity"]),
        ("trial", "40 clusters", ["risk_difference"]),
        ("repeated", "200 patients, 10 rows", ["risk_near_threshold"]),
    ],
)
def test_false_approvals_are_rare_where_the_textbook_is_biased(design, name, metrics):
    chosen = setting(design, name)
    truth = truths(chosen, metrics)
    found = simulate(chosen, {metric: truth[metric] for metric in metrics}, [200])
    assert all(summary["decisive"] > 0.5 for summary in found.values())
    assert max(map(false_approvals, found.values())) <= binom.ppf(0.995, 200, 0.025) / 200


@pytest.mark.parametrize("name", ["5,000 patients, local", "5,000 patients, 2% events, local"])
def test_band_holds_a_local_rise_in_risk(name):
    chosen = setting("band", name)
    truth = {"risk_at_threshold": chosen.known()["risk_at_threshold"]}
    assert simulate(chosen, truth, [100])["risk_at_threshold"]["covered"] >= 0.9


def test_stages_keep_the_error_rate_and_save_patients():
    found = study_stages(setting("stages", "2,000 patients, 4 even"), ["delta_net_benefit"], [150])["delta_net_benefit"]
    assert false_approvals(found) <= binom.ppf(0.995, 150, 0.025) / 150
    assert found["power"] > 0.75 and found["saved_if_strong"] > found["saved"] > 0.1


def test_attempts_keep_the_error_rate_only_while_nothing_else_is_told():
    found = study_attempts(setting("attempts", "600 patients"), ["auroc"], [40])["auroc"]
    assert false_approvals(found) <= binom.ppf(0.995, 40, 0.025) / 40 < found["if_told_more"]


def test_the_study_measures_every_metric_that_has_an_interval():
    measured = {name for settings in DESIGNS.values() for each in settings for name in metrics_of(each)}
    assert measured | set(RESCALED) == {name for name, metric in METRICS.items() if metric.has_interval}
