import numpy as np
import pytest
from pytest import approx

from tests.stats.cohorts import CARE, TRIAL, Found, binary, continuous, frame, study, survival

DECISION = {"threshold": 0.2, "comparator": CARE}


@pytest.mark.parametrize(
    ("plan", "columns"),
    [
        (study(decision=DECISION), binary(600)),
        (study(decision=DECISION), {**binary(600), "patient": np.arange(600) // 3}),
        (study("time", decision=DECISION, horizon=5), survival(600)),
    ],
    ids=["binary", "repeated", "censored"],
)
def test_decision_curve_passes_through_the_results(plan, columns):
    found = Found(plan, frame(**columns))
    curve = found.curves.decision
    at = curve.thresholds.index(0.2)
    for band, metric in ((curve.model, "net_benefit"), (curve.difference, "delta_net_benefit")):
        assert (band.estimate[at], band.lower[at], band.upper[at]) == approx((found[metric], *found.limits(metric)))


def test_calibration_curve_marks_the_boundary_and_the_observed_risk_on_each_side():
    columns = binary(5000)
    q = columns["prediction"] = columns["prediction"] ** 0.6
    found = Found(study(decision=DECISION), frame(**columns))
    curve, boundary = found.curves.calibration, found["calibration_boundary"]
    assert (curve.crossings, curve.disagreement) == ([boundary], [(0.2, boundary)])
    assert np.interp(boundary, curve.predicted, curve.observed.estimate) == approx(0.2, abs=1e-3)
    assert (curve.below.observed, curve.above.observed) == approx(
        [columns["event"][side].mean() for side in (q < 0.2, q >= 0.2)]
    )


def test_groups_stand_where_there_is_no_smooth_curve():
    rows = frame(prediction=[0.1] * 90 + [0.6] * 20, event=np.arange(110) % 5 == 0, comparator=np.arange(110) % 2)
    curve = Found(study(decision=DECISION), rows).curves.calibration
    assert (curve.predicted, [group.rows for group in curve.groups]) == ([], [90, 20])


@pytest.mark.parametrize("copies", [1, 6])
def test_no_group_is_smaller_than_the_dataset_allows(copies):
    repeat = np.repeat(np.arange(130), copies)
    curves = Found(study(decision=DECISION, least=25), frame(**binary(130))[repeat]).curves
    assert min(group.rows for group in curves.calibration.groups) >= 25 * copies
    assert sum(group.rows for group in curves.calibration.groups) == 130 * copies
    q, y = binary(130)["prediction"], binary(130)["event"]
    assert np.histogram(q, curves.distribution.edges)[0].min() >= 25
    assert curves.distribution.series[0].shares == approx(np.histogram(q[y], curves.distribution.edges)[0] / y.sum())
    assert q.min() < curves.calibration.predicted[0] < curves.calibration.predicted[-1] < q.max()

    curves = Found(study("value", "value", least=25), frame(**continuous(130))[repeat]).curves
    assert min(group.rows for group in curves.agreement) >= 25 * copies
    assert min(curves.errors.series[0].shares) * 130 > 24.99


@pytest.mark.parametrize("copies", [1, 3])
def test_no_two_cuts_of_any_plots_hold_a_few_patients_between_them(copies):
    columns = binary(400)
    q, other = columns["prediction"], columns["prediction"][::-1] ** 0.7
    rows = frame(**columns | {"comparator": other})[np.repeat(np.arange(400), copies)]
    curves = Found(study(decision={"threshold": 0.215, "comparator": {"model": "other"}}), rows).curves
    thresholds = [0.215, *curves.decision.thresholds]
    deciles = np.cumsum([group.rows for group in curves.calibration.groups]) // copies
    for values, cuts, more in ((q, thresholds + curves.distribution.edges, deciles), (other, thresholds, [])):
        assert np.diff(np.unique([0, *np.searchsorted(np.sort(values), cuts), *more, 400])).min() >= 10
    assert len(thresholds) > 15 and len(deciles) >= 9


def test_cohort_smaller_than_one_group_has_no_grouped_plots():
    curves = Found(study(decision=DECISION), frame(**binary(9))).curves
    assert curves.decision is None and curves.calibration is None and curves.distribution is None


def test_cluster_trial_counts_patients_but_its_interval_counts_clusters():
    cluster = np.arange(1200) // 60
    columns = {"arm": cluster % 2, "event": np.random.default_rng(0).random(1200) < (cluster % 5) / 8}
    by_patient, by_cluster = (
        Found(study(scale=None, trial=TRIAL), frame(**columns, **more)) for more in ({}, {"cluster": cluster})
    )
    assert [(arm.level, arm.patients) for arm in by_cluster.curves.arms] == [("guided", 600), ("usual", 600)]
    assert np.ptp(by_cluster.limits("risk_difference")) > 2.5 * np.ptp(by_patient.limits("risk_difference"))
