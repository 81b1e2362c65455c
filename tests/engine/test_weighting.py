"""Weights for missing outcomes and for equal patients, and the plan's other new fields, from the file onwards."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from foreseal.engine.analysis.join_outcomes import join_outcomes
from foreseal.engine.analysis.results import analyse
from foreseal.engine.planning.missing_outcomes import preview_missing_outcomes
from foreseal.schema.errors import BadData, UnsoundPlan
from tests.engine.blind import SURVIVAL, criterion, run

EXCLUDE = {"missing": "exclude"}


def table(*cells, names=("risk",)):
    """Each cell is the values of `names`, then its numbers of events, of non-events and of missing outcomes."""
    rows = [
        (*cell[:-3], outcome) for cell in cells for outcome, n in zip("10 ", cell[-3:], strict=True) for _ in range(n)
    ]
    return dict(zip([*names, "outcome"], map(list, zip(*rows, strict=True)), strict=True))


VERIFIED = table((0.5, 90, 90, 20), (0.1, 10, 190, 600))


def estimate(found, metric):
    results = analyse(found.study, found.analysed).results
    return next(result.estimate for result in results if result.metric == metric and not result.subgroup)


def test_partial_verification_gives_begg_and_greenes_estimate_with_complete_cases_beside_it():
    found = run(VERIFIED, design=EXCLUDE)
    analyses = {each.kind: each for each in analyse(found.study, found.analysed).sensitivity_analyses}
    beside = next(figure for figure in analyses["complete_cases"].figures if figure.label == "Sensitivity")
    assert (beside.reported.estimate, beside.estimate) == approx((100 / 140, 0.9), abs=0.003)
    assert list(analyses) == ["missing_outcomes", "complete_cases"] and found.excluded == {"missing_outcome": 620}


def test_a_few_gaps_leave_complete_cases():
    found = run(table((0.5, 90, 90, 0), (0.1, 10, 90, 19)), design=EXCLUDE)
    assert estimate(found, "sensitivity") == 0.9
    assert preview_missing_outcomes(found.study, found.blind_set).weighted is False


def test_the_preview_shows_the_fit():
    found = run(VERIFIED, design=EXCLUDE)
    fit = preview_missing_outcomes(found.study, found.blind_set)
    assert [(group.rows, group.with_outcome) for group in fit.groups] == [(200, 0.9), (800, 0.25)]
    assert [group.mean_weight for group in fit.groups] == approx([10 / 9, 4], abs=0.01)


def test_an_analysis_set_that_was_stored_without_chances_is_weighted_too():
    found = run(VERIFIED, design=EXCLUDE)
    older = replace(found.blind_set, rows=found.blind_set.rows.drop("chance"))
    assert join_outcomes(found.study, older, found.values).rows.equals(found.analysed.rows)


def test_a_group_with_almost_no_outcomes_is_refused_while_blind():
    with pytest.raises(BadData, match=r"800 rows, all where the model does not act.*random sample"):
        run(table((0.5, 90, 90, 20), (0.1, 1, 19, 780)), design=EXCLUDE)


@pytest.mark.parametrize("wards", [("medical", "surgical"), (1, 7), ("medical", "")])
def test_gaps_that_follow_a_named_column_are_weighted_for_it(wards):
    data = table((0.3, wards[0], 200, 200, 0), (0.3, wards[1], 10, 90, 300), names=("risk", "ward"))
    assert estimate(run(data, design=EXCLUDE), "prevalence") == approx(0.42)
    assert estimate(run(data, design=EXCLUDE | {"adjust_for": ["ward"]}), "prevalence") == approx(0.3, abs=0.003)


def test_gaps_that_follow_a_number_are_weighted_for_it():
    random = np.random.default_rng(0)
    age = random.uniform(20, 90, 6000).round(1)
    event, seen = random.random(6000) < age / 100, random.random(6000) < 1.1 - age / 100
    data = {"risk": [0.3] * 6000, "age": age, "outcome": np.where(seen, event * 1, "")}
    found = run(data, design=EXCLUDE | {"adjust_for": ["age"]})
    assert estimate(found, "prevalence") == approx(event.mean(), abs=0.015) and event[seen].mean() < event.mean() - 0.06


def test_a_unit_has_an_outcome_if_any_of_its_rows_has():
    data = {name: values * 2 for name, values in VERIFIED.items()}
    data |= {"patient_id": [*range(1000)] * 2, "outcome": VERIFIED["outcome"] + [""] * 1000}
    assert estimate(run(data, design=EXCLUDE | {"records": "max"}), "sensitivity") == approx(100 / 140, abs=0.003)


@pytest.mark.parametrize(
    ("records", "expected", "label"), [("all", 0.8, "Sensitivity by row"), ("equal", 0.5, "Sensitivity")]
)
def test_a_figure_says_whether_it_counts_rows_or_patients(records, expected, label):
    found = run(
        {"patient_id": list("AAAAB"), "risk": [0.5] * 4 + [0.1], "outcome": [1] * 5}, design={"records": records}
    )
    assert estimate(found, "sensitivity") == approx(expected)
    assert label in [metric.label for metric in analyse(found.study, found.analysed).metrics]


def test_exclusions_that_leave_a_few_patients_are_refused_before_their_values_are_read():
    data = {"risk": [0.3] * 3 + [""] * 17, "weight": [-1] * 20, "outcome": [0, 1] * 10}
    with pytest.raises(BadData, match=r"fewer patients .* min_group_size of 10"):
        run(data, smallest=10, design=EXCLUDE | {"weights": "weight"})


def test_exclusions_after_unblinding_that_leave_a_few_patients_leave_no_results():
    outcome = {"name": "level", "kind": "continuous", "column": "outcome", "unit": "mg/L"}
    parts = {
        "predictions": {"column": "risk", "scale": "value"},
        "decision": None,
        "criteria": [criterion("mae", at_most=1)],
    }
    data = {"risk": range(20), "outcome": ["4"] * 2 + ["<1"] * 18}
    found = run(data, smallest=10, outcome=outcome, design={"below_limit": "exclude"}, **parts)
    assert found.excluded == {"below_limit": 18, "too_few_patients": 2} and estimate(found, "mae") is None


@pytest.mark.parametrize(
    ("parts", "field"),
    [
        ({"design": {"adjust_for": ["ward"]}}, "design.adjust_for: it has no effect"),
        ({"design": EXCLUDE | {"adjust_for": ["outcome"]}}, "design.adjust_for: 'outcome' holds the outcome"),
        ({"design": {"sites": "new"}}, "design.sites: it needs"),
        ({"design": {"sites": "new"}, "columns": {"site": "ward"}}, "two or more sites"),
        ({"analysis": {"censoring": "independent"}}, "analysis.censoring"),
        ({"analysis": {"error_cap": 2}}, "analysis.error_cap"),
        (
            {
                "outcome": SURVIVAL,
                "design": {"horizon": 1, "adjust_for": ["ward"]},
                "analysis": {"censoring": "independent"},
            },
            "design.adjust_for: it has no effect",
        ),
    ],
)
def test_an_option_that_could_do_nothing_is_refused(parts, field):
    with pytest.raises((UnsoundPlan, BadData), match=field):
        run({"risk": [0.1, 0.5], "ward": ["a", "a"], "outcome": [0, 1]}, **parts)
