import numpy as np
import pytest
from pytest import approx

from foreseal.stats.survival import EVENT, Censoring, FollowUp
from tests.stats.cohorts import CARE, TRIAL, Found, binary, criterion, frame, study, survival

PLAN = study("time", decision={"threshold": 0.2, "comparator": CARE}, horizon=5)
AGAINST_ALL = study("time", decision={"threshold": 0.2, "comparator": "treat_all"}, horizon=5)


def test_pseudo_values_are_the_influence_of_each_row_on_the_risk():
    columns, mass = survival(60), np.random.default_rng(0).lognormal(0, 0.5, 60)
    follow_up = FollowUp.until(5, columns["time"], columns["status"])

    def risk(mass):
        return np.average(follow_up.ended(EVENT), weights=mass * Censoring(follow_up, mass).weights())

    influence = np.array([(risk(mass + 1e-6 * row) - risk(mass - 1e-6 * row)) / 2e-6 for row in np.eye(60)])
    assert Censoring(follow_up, mass).pseudo_values() == approx(risk(mass) + mass.sum() * influence, abs=1e-6)


@pytest.mark.parametrize(
    ("time", "status", "risk"),
    [
        ([5, 5, 9, 9], [1, 0, 0, 0], 0.25),
        ([1, 5, 5, 5], [1, 0, 0, 0], 0.25),
        ([2, 2, 3, 9], [1, 0, 1, 0], 0.625),
        ([1, 2, 3, 4], [2, 0, 1, 2], 0.375),
        ([1, 2, 3, 4], [1, 1, 1, 0], None),
    ],
    ids=["event_at_horizon", "censored_at_horizon", "event_before_tied_censoring", "all_ended", "too_short"],
)
def test_risk_at_the_horizon(time, status, risk):
    assert (
        Found(PLAN, frame(prediction=[0.5] * 4, comparator=[0, 1] * 2, time=time, status=status))["prevalence"] == risk
    )


def test_without_censoring_every_result_is_the_binary_one():
    columns = binary(500)
    event = columns.pop("event")
    timed = Found(PLAN, frame(**columns, time=np.where(event, 2, 9), status=event * 1)).findings.results
    plain = Found(study(decision=PLAN.plan.decision.model_dump()), frame(**columns, event=event)).findings.results
    for ours, theirs in zip(timed, plain, strict=True):
        assert (ours.estimate, ours.lower, ours.upper) == approx((theirs.estimate, theirs.lower, theirs.upper))


def test_calibration_respects_censoring():
    found = Found(PLAN, frame(**survival(20_000)))
    for metric, truth in (("calibration_intercept", 0), ("calibration_slope", 1), ("calibration_boundary", 0.2)):
        lower, upper = found.limits(metric)
        assert lower < truth < upper < lower + 0.12


def test_short_follow_up_of_one_group_leaves_the_other_groups_metrics():
    rows = frame(prediction=[0.8, 0.7, 0.1, 0.1], comparator=[0, 0, 1, 1], time=[1, 2, 6, 7], status=[1, 0, 0, 0])
    found = Found(PLAN, rows)
    assert found["net_benefit"] is None and "follow-up" in found.result("net_benefit").reason
    assert (found["net_benefit_comparator"], found["npv"]) == (-0.125, 1)


def followed(*groups):
    """Each group is a number of patients, their prediction, their time and their status."""
    counts, *columns = zip(*groups, strict=True)
    return {
        name: np.repeat(values, counts) for name, values in zip(("prediction", "time", "status"), columns, strict=True)
    }


def test_a_group_that_is_poorly_followed_has_the_interval_of_those_who_stayed():
    rows = followed((995, 0.05, 1, 0), (5, 0.05, 9, 0), (400, 0.4, 2, 1), (600, 0.4, 9, 0))
    found = Found(AGAINST_ALL, frame(**rows))
    assert found["npv"] > 0.98 and found.limits("npv")[0] < 0.6


LOPSIDED = followed((300, 0.05, 2, 1), (700, 0.05, 9, 0), (700, 0.4, 1, 0), (180, 0.4, 2, 1), (120, 0.4, 9, 0))


def test_losing_the_high_risk_patients_does_not_make_sparing_the_others_look_useful():
    """The spared have a risk of 0.3, above the threshold, but the textbook's pooled risk hides that."""
    found = Found(AGAINST_ALL, frame(**LOPSIDED))
    assert found["delta_net_benefit"] == approx(-0.5 * (0.3 - 0.7 * 0.25), abs=1e-3)
    beside = next(each for each in found.sensitivity_analysis("censoring").figures if "comparator" in each.label)
    assert beside.estimate > 0 > beside.reported.estimate == found["delta_net_benefit"]


@pytest.mark.parametrize(("columns", "status"), [(LOPSIDED, "inconclusive"), (survival(2000), "met")])
def test_the_textbook_estimators_decide_nothing_where_leaving_follows_the_prediction(columns, status):
    criteria = [criterion("prevalence", "interval", at_least=0.01)]
    decision, analysis = {"threshold": 0.2, "comparator": "treat_all"}, {"censoring": "independent"}
    rows = frame(**columns).drop("comparator", strict=False)
    assert (
        Found(study("time", "probability", decision, criteria, analysis, horizon=5), rows).status("prevalence")
        == status
    )


def test_no_interval_decides_where_a_group_was_never_followed_to_the_horizon():
    found = Found(AGAINST_ALL, frame(**followed((500, 0.05, 1, 0), (200, 0.4, 2, 1), (300, 0.4, 9, 0))))
    assert found["npv"] is None and "extrapolated" in found.result("delta_net_benefit").reason
    assert {judged.status for judged in found.findings.baseline} == {"inconclusive"}


def test_an_early_event_does_not_narrow_a_trial_whose_patients_were_nearly_all_lost():
    def limits(events):
        arms = [followed((early, 0, 1, 1), (295 - early, 0, 2, 0), (5, 0, 9, 0)) for early in (events, 15)]
        rows = {name: np.concatenate([arm[name] for arm in arms]) for name in ("time", "status")}
        plan = study("time", None, trial=TRIAL, horizon=5)
        return Found(plan, frame(**rows, arm=np.arange(600) < 300)).limits("risk_difference")

    assert limits(1)[1] > limits(0)[1] > 0
