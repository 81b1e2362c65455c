"""The risk where the model starts to act, risks of exactly 0, and capped errors."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import logit
from statsmodels.stats.proportion import proportion_confint

from tests.stats.cohorts import CARE, Found, binary, continuous, frame, study

AGAINST_ALL = {"threshold": 0.2, "comparator": "treat_all"}


def levels(values, sizes, events):
    event = np.concatenate([np.arange(size) < number for size, number in zip(sizes, events, strict=True)])
    return frame(prediction=np.repeat(values, sizes), event=event)


@pytest.mark.parametrize("cutoff", [2, 1.5])
def test_a_points_score_has_the_risk_of_the_first_level_that_acts(cutoff):
    rows = levels(range(5), [400, 500, 300, 200, 100], [8, 15, 21, 80, 70])
    found = Found(study(scale="score", decision={**AGAINST_ALL, "cutoff": cutoff}), rows)
    assert (found["risk_at_threshold"], *found.limits("risk_at_threshold")) == approx(
        (0.07, *proportion_confint(21, 300, method="beta"))
    )
    assert "points score" in found.result("calibration_boundary").reason


def test_a_few_calibrated_risks_give_the_threshold_between_them():
    rows = levels([0.05, 0.15, 0.35], [1000] * 3, [50, 150, 350])
    assert Found(study(decision=AGAINST_ALL), rows)["risk_at_threshold"] == approx(0.2)


def test_no_risk_is_given_for_fewer_patients_than_a_group():
    found = Found(study(decision=AGAINST_ALL), levels([0.05, 0.2, 0.6], [100, 9, 100], [5, 1, 60]))
    assert found["risk_at_threshold"] is None and found["risk_near_threshold"] is None


def test_risk_near_the_threshold_is_the_mean_excess_in_its_window():
    columns, weight = binary(600), np.random.default_rng(0).lognormal(0, 0.5, 600)
    near = np.abs(logit(columns["prediction"]) - logit(0.2)) <= 0.5
    excess = np.average(columns["event"] - columns["prediction"], weights=weight * near)
    found = Found(study(decision={**AGAINST_ALL, "comparator": CARE}), frame(**columns, weight=weight))
    assert found["risk_near_threshold"] == approx(0.2 + excess)


@pytest.mark.parametrize(("scale", "stands_for_zero"), [(1, 0.001), (0.01, None)])
def test_a_risk_of_zero_counts_as_a_small_risk_in_a_logit(scale, stands_for_zero):
    columns = binary(1000)
    risks, zero = np.maximum(columns["prediction"], 0.01) * scale, np.arange(1000) < 10

    def slope(least):
        return Found(
            study(decision=AGAINST_ALL), frame(prediction=np.where(zero, least, risks), event=columns["event"])
        )

    assert slope(0)["calibration_slope"] == approx(
        slope(stands_for_zero or risks[~zero].min() / 2)["calibration_slope"]
    )


def test_a_cap_bounds_each_error_and_the_interval_allows_for_one_unseen_at_the_cap():
    columns = continuous(100)
    errors = np.abs(columns["prediction"] - columns["value"])
    tight, loose = (Found(study("value", "value", analysis={"error_cap": cap}), frame(**columns)) for cap in (3, 50))
    squared = np.mean(np.minimum(errors, 3) ** 2)
    assert (tight["rmse"], tight["r_squared"]) == approx((squared**0.5, 1 - squared / columns["value"].var()))
    assert loose["rmse"] == approx(np.mean(errors**2) ** 0.5) and loose.limits("rmse")[1] > 50 * 0.036**0.5
