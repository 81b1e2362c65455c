"""Worked examples and exercises from two teaching texts, on validating for a decision and on validity and utility."""

import numpy as np
import pytest
from pytest import approx

from tests.stats.cohorts import CARE, TRIAL, Found, binary, criterion, frame, study


def flags(found, false_alarms, events=20, others=80):
    return [1] * found + [0] * (events - found) + [1] * false_alarms + [0] * (others - false_alarms)


def hundred(model, care=None, criteria=None, analysis=None, **decision):
    """A fixed rule on 20 patients with the event and 80 without."""
    compared = {"comparator": flags(*care)} if care else {}
    decision = {"comparator": CARE if care else "treat_all", **decision}
    plan = study(scale="decision", decision=decision, criteria=criteria, analysis=analysis)
    return Found(plan, frame(prediction=flags(*model), event=flags(20, 0), **compared))


def two_groups(errors, shares):
    value = np.linspace(5, 15, 40)
    rows = frame(
        {"renal": ["typical"] * 20 + ["impaired"] * 20},
        prediction=value + np.repeat(errors, 20) * np.tile([1, -1], 20),
        value=value,
        weight=np.repeat(shares, 20) / 0.5,
    )
    target = {"column": "renal", "shares": dict(zip(("typical", "impaired"), shares, strict=True))}
    return Found(study("value", "value", criteria=[criterion("mae", at_most=1.5)], target_population=target), rows)


def test_sixty_held_out_patients_are_sixty_however_often_they_were_sampled():
    random = np.random.default_rng(1)
    value = random.lognormal(2, 0.4, 60)
    once = {"prediction": value + random.normal(0, 1, 60), "value": value, "patient": np.arange(60)}
    repeated = {name: np.repeat(column, 5) for name, column in once.items()}
    plan = study("value", "value")
    assert Found(plan, frame(**repeated)).limits("mae") == approx(Found(plan, frame(**once)).limits("mae"))


def test_safety_flag_meets_both_point_targets():
    targets = [criterion("sensitivity", at_least=0.85), criterion("specificity", at_least=0.8)]
    found = hundred((18, 12), criteria=targets, benefit=10, harm=1)
    assert (found["sensitivity"], found["specificity"]) == (0.9, 0.85)
    assert [judged.status for judged in found.findings.criteria] == ["met", "met"]


def test_twenty_events_do_not_establish_the_flags_sensitivity():
    targets = [criterion("sensitivity", at_least=0.85), criterion("sensitivity", "interval", id="sure", at_least=0.85)]
    by_point, by_interval = hundred((18, 12), criteria=targets, benefit=10, harm=1).findings.criteria
    assert by_point.imprecise
    assert by_interval.status == "inconclusive"


def test_safety_flag_costs_less_than_flagging_all_or_none():
    found = hundred((18, 12), benefit=10, harm=1)
    assert [found[f"expected_cost{of}"] for of in ("", "_all", "_none")] == approx([0.32, 0.8, 2])


def test_renal_groups_pass_in_the_target_population_but_not_as_sampled():
    found = two_groups((1.0, 2.4), (0.7, 0.3))
    assert (found["mae"], found.status("mae")) == (approx(1.42), "met")
    assert found.sensitivity_analysis("unweighted").figures[0].estimate == approx(1.7)
    assert found.result("mae", level="impaired").estimate == approx(2.4)


def test_exercise_records_of_one_patient_are_not_independent():
    columns = {name: np.repeat(column, 8) for name, column in binary(100).items()}
    plan = study(decision={"threshold": 0.2, "comparator": CARE})
    as_patients = Found(plan, frame(**columns, patient=np.repeat(np.arange(100), 8)))
    as_rows = Found(plan, frame(**columns))
    assert np.ptp(as_patients.limits("brier")) > 2.5 * np.ptp(as_rows.limits("brier"))


def test_exercise_small_mean_error_can_hide_missed_crossings_of_a_limit():
    rows = frame(prediction=[5.0] * 90 + [9.9] * 10, value=[5.1] * 90 + [10.2] * 10)
    found = Found(study("value", "value", decision={"flag_at_or_above": 10}), rows)
    assert (found["mae"], found["sensitivity"]) == (approx(0.12), 0)


def test_exercise_24_of_30_events_flagged():
    rows = frame(prediction=flags(24, 0, events=30), event=flags(30, 0, events=30))
    found = Found(study(scale="decision", decision={"threshold": 0.2, "comparator": "treat_all"}), rows)
    assert found["sensitivity"] == 0.8
    assert found.limits("sensitivity") == approx((0.6143, 0.9229), abs=1e-4)


def test_exercise_error_in_an_80_to_20_population():
    found = two_groups((1.2, 3.0), (0.8, 0.2))
    assert (found["mae"], found.status("mae")) == (approx(1.56), "not_met")


def test_reference_that_flips_labels_hides_true_agreement():
    found = hundred((14, 8), threshold=0.2, analysis={"reference_error": [0, 0.1, 0.2]})
    exact, noisy, impossible = found.sensitivity_analysis("reference_error").figures
    assert exact.estimate == found["accuracy"] == 0.86
    assert 0.1 + (1 - 2 * 0.1) * noisy.estimate == approx(0.86)
    assert impossible.estimate is None and impossible.reason


def test_threshold_follows_from_benefit_and_harm():
    assert hundred((14, 8), benefit=4, harm=1).result("net_benefit").threshold == 0.2


def test_net_benefit_is_utility_in_units_of_one_benefit():
    found = hundred((14, 8), benefit=4, harm=1)
    assert found["expected_utility"] == approx((4 * 14 - 8) / 100) == 4 * found["net_benefit"]


@pytest.mark.parametrize("threshold", [0.1, 0.2, 0.4])
def test_treating_all_helps_just_where_prevalence_exceeds_the_threshold(threshold):
    assert hundred((14, 8), threshold=threshold)["net_benefit_all"] == approx(
        (0.2 - threshold) / (1 - threshold), rel=1e-9, abs=0
    )


def test_perfect_rule_has_the_prevalence_as_its_net_benefit():
    found = hundred((20, 0), threshold=0.35)
    assert (found["net_benefit"], found["standardized_net_benefit"]) == (0.2, 1)


def test_less_accurate_rule_has_more_net_benefit():
    new, existing = hundred((14, 8), care=(12, 4), benefit=4, harm=1), hundred((12, 4), benefit=4, harm=1)
    assert (new["accuracy"], existing["accuracy"]) == (0.86, 0.88)
    assert (new["net_benefit"], new["net_benefit_comparator"], new["net_benefit_all"]) == (0.12, 0.11, 0)


def test_gain_comes_from_the_six_changed_decisions():
    found = hundred((14, 8), care=(12, 4), benefit=4, harm=1)
    assert (found["decisions_changed"], found["delta_expected_utility"], found["delta_net_benefit"]) == (
        0.06,
        0.04,
        0.01,
    )


def test_valid_model_is_useless_where_care_already_does_the_same():
    found = hundred((20, 0), care=(20, 0), threshold=0.2)
    assert (found["accuracy"], found["delta_net_benefit"]) == (1, 0)


@pytest.mark.parametrize(("cost", "advantage"), [(0.02, 0.005), (0.04, 0), (0.08, -0.01)])
def test_cost_of_the_model_can_erase_its_advantage(cost, advantage):
    found = hundred((14, 8), care=(12, 4), benefit=4, harm=1, cost=cost)
    assert (found["delta_net_benefit"], found["break_even_cost"]) == (advantage, 0.04)


def test_patients_with_their_own_stakes_have_their_own_thresholds():
    rows = frame(prediction=[0.3] * 3, event=[1, 1, 0], benefit=[9, 1, 0.7], harm=[1, 1, 0.3])
    stakes = {"benefit": {"column": "b"}, "harm": {"column": "h"}, "comparator": "treat_none"}
    found = Found(study(decision=stakes), rows)
    assert (found["action_rate"], found["expected_utility"]) == approx((2 / 3, (9 - 0.3) / 3))


def test_miscalibrated_score_moves_the_boundary_and_acting_there_recovers_the_loss():
    columns = binary(25_000)
    odds = columns["prediction"] / (1 - columns["prediction"])
    rows = frame(**{**columns, "prediction": 3 * odds / (1 + 3 * odds)})
    decision = {"threshold": 0.2, "comparator": CARE}
    at_threshold = Found(study(decision=decision), rows)
    at_boundary = Found(study(decision={**decision, "cutoff": 3 / 7}), rows)
    lower, upper = at_threshold.limits("calibration_boundary")
    assert lower < 3 / 7 < upper
    assert at_boundary["net_benefit"] - at_threshold["net_benefit"] == approx(
        at_threshold["net_benefit_lost"], abs=0.003
    )


def test_decision_curve_varies_the_preference_even_for_a_fixed_rule():
    curve = hundred((14, 8), threshold=0.2).curves.decision
    assert curve.model.estimate == approx([0.14 - 0.08 * t / (1 - t) for t in curve.thresholds])


def test_beating_all_and_none_is_not_beating_current_care():
    found = hundred((12, 4), care=(14, 8), threshold=0.2)
    assert found["net_benefit"] > max(found["net_benefit_all"], 0)
    assert found["delta_net_benefit_best"] == -0.01


def test_randomised_comparison_is_the_difference_of_the_arms_means():
    rows = frame(arm=[1] * 100 + [0] * 100, event=flags(10, 0) + flags(20, 0))
    assert Found(study(scale=None, trial=TRIAL), rows)["risk_difference"] == -0.1
