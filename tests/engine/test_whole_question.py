"""Further analyses, lead times, bands, characteristics and blind warnings."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from pytest import approx

from foreseal.engine.analysis.characteristics import characteristics
from foreseal.engine.analysis.results import analyse
from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.final_rows import blind_rows
from foreseal.engine.analysis_set.traits import with_traits
from foreseal.engine.planning.assurance import assure
from foreseal.engine.planning.metric_names import meant_by
from foreseal.engine.planning.size_warnings import size_warnings
from foreseal.engine.planning.validation import check_plan
from foreseal.schema.errors import UnsoundPlan
from foreseal.schema.planning import Anticipated, ValueSampleSizeRequest
from foreseal.stats.sample_size import value_sample_size
from tests.engine.blind import AS_VALUES, criterion, decision, run, study_of
from tests.tables.files import BINARY, LIMITS, table_of


def test_an_analysis_overrides_key_by_key_and_inherits_no_criteria():
    changes = {"id": "lax", "decision": {"threshold": 0.1}, "design": {"weights": None}}
    study = study_of(("risk", "w"), design={"weights": "w", "missing": "exclude"}, analyses=[changes])
    plan = study.further["lax"].plan
    assert (plan.decision.threshold, plan.decision.comparator) == (0.1, "treat_all")
    assert (plan.design.weights, plan.design.missing, plan.criteria) == (None, "exclude", [])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"design": {"horizn": None}}, "in 'a', design.horizn: there is no such field"),
        ({"decision": {"threshold": 2}}, "in 'a', decision.threshold"),
        ({"criteria": [criterion()]}, "an id of its own"),
        ({"design": {"horizon": 5}}, "in 'a', design.horizon"),
        ({"design": {"independence": "Other"}}, "cannot change it"),
        ({"predictions": {"column": "risk", "scale": "probability", "file": "f"}}, "one predictions file"),
        ({"decision": {"comparator": {"model": "other"}}}, "the plan's own"),
    ],
)
def test_an_unsound_analysis_is_refused_by_name(changes, words):
    with pytest.raises((ValidationError, UnsoundPlan), match=words):
        check_plan(study_of(analyses=[{"id": "a", **changes}]), LIMITS)


def test_a_second_reader_cannot_lose_sensitivity():
    choice = decision(comparator={"column": "reader"}, combine="or")
    study = study_of(("risk", "reader"), decision=choice, criteria=[criterion("delta_sensitivity", at_least=-0.05)])
    with pytest.raises(UnsoundPlan, match="cannot fail"):
        check_plan(study, LIMITS)


def test_the_stored_set_keeps_each_analysis_and_exposes_their_union():
    data = {"risk": [0.1, 0.5, 0.7], "outcome": [0, 1, 1]}
    first, last = (run(data, removed={"exposed": mask}).blind_set for mask in ([0, 0, 1], [1, 0, 0]))
    stored = BlindAnalysisSet.from_bytes(replace(first, further={"rest": last}).to_bytes())
    assert stored.rows.equals(first.rows) and stored.further["rest"].rows.equals(last.rows)
    assert stored.positions.tolist() == [0, 1, 2]


def test_a_late_or_undated_event_is_missed_by_both_and_a_false_alarm_still_counts():
    data = {
        "risk": [0.9, 0.9, 0.9, 0.9, 0.1],
        "news": [7, 7, 7, 7, 1],
        "at": ["2024-03-01 11:00", "2024-03-01 11:01", "2024-03-01 08:00", "2024-03-01 11:59", "2024-03-01 08:00"],
        "outcome": [1, 1, 1, 0, 0],
        "on": ["2024-03-01 12:00", "2024-03-01 12:00", "", "2024-03-01 12:00", ""],
    }
    parts = {"outcome": BINARY | {"date": "on"}, "columns": {"date": "at"}, "design": {"lead_time": "PT1H"}}
    done = run(data, decision=decision(comparator={"column": "news", "cutoff": 5}), **parts)
    findings = analyse(done.study, done.analysed)
    assert dict(findings.counts.model) == dict(findings.counts.comparator) == {"tp": 1, "fp": 1, "fn": 2, "tn": 1}
    assert done.analysed.sample.too_late == 2
    assert "oe_ratio" not in {result.metric for result in findings.results}


def test_an_alert_after_a_units_event_is_late_though_its_own_row_has_none():
    data = {
        "patient_id": [1, 1, 2],
        "risk": [0.1, 0.9, 0.1],
        "at": ["2024-03-01 08:00", "2024-03-01 13:00", "2024-03-01 08:00"],
        "outcome": [1, 0, 0],
        "on": ["2024-03-01 12:00", "", ""],
    }
    design = {"lead_time": "PT1H", "records": "max"}
    done = run(data, outcome=BINARY | {"date": "on"}, columns={"date": "at"}, design=design)
    assert done.column("prediction") == [0.1, 0.1]


def test_a_cut_opens_its_band_and_a_gap_is_a_level():
    data = {"risk": [0.1] * 4, "age": [49.9, 50, 70, ""], "outcome": [0, 1, 0, 1]}
    done = run(data, design={"subgroups": [{"column": "age", "cuts": [50, 70]}]})
    assert done.column("group:age") == ["under 50", "50 to under 70", "70 or more", "(unknown)"]


def test_characteristics_hide_small_cells_and_compare_with_development():
    age, sex = np.arange(100.0), ["F"] * 47 + ["M"] * 50 + ["X"] * 3
    data = {"risk": [0.1] * 100, "age": age, "sex": sex, "outcome": [1] * 4 + [0] * 96}
    done = run(data, smallest=10, development={"file": "f", "patient_id": "id"})
    listed = table_of(id=range(100), age=age + 10)
    done.blind_set = with_traits(done.study, done.blind_set, table_of(risk=data["risk"], age=age, sex=sex), listed)
    _, ages, sexes = characteristics(done.study, done.analysed.traits, done.blind_set.development)
    assert (ages.mean, ages.standardised_difference) == approx((49.5, -10 / age.std(ddof=1)), abs=1e-3)
    assert [each.mean for each in ages.by_outcome.values()] == [None, None]
    assert {each.level: each.rows for each in sexes.levels} == {"F": None, "M": 50}


def blind(count, **parts):
    values = np.linspace(0.05, 0.6, count)
    done = run({"risk": values, "outcome": np.arange(count) % 2}, **parts)
    return done.study, blind_rows(done.study, done.blind_set)


def test_a_study_that_is_too_small_is_told_so_while_blind():
    values = AS_VALUES | {"criteria": [criterion("mae", at_most=1, rule="interval")]}
    assert "only from 40 patients" in size_warnings(*blind(30, **values))[0]
    assert size_warnings(*blind(60, **values)) == []
    strict = [criterion("sensitivity", at_least=0.95, rule="interval")]
    assert "no interval from 50 patients" in size_warnings(*blind(50, criteria=strict))[0]


def test_assurance_for_values_follows_the_anticipated_error():
    planned = blind(200, **AS_VALUES)  # the mean absolute error is 0.8 standard deviations, and must be at most 1
    assert [assure(*planned, Anticipated(error_sd=sd)).all_met for sd in (0.9, 1.7)] == [1, 0]


def test_the_sample_size_for_a_mean_error_is_the_textbooks():
    request = ValueSampleSizeRequest(error_sd=10, r_squared=0.5, widths={"mean_error": 2})
    assert value_sample_size(request).patients == 385


def test_only_a_name_that_means_the_same_is_suggested():
    names = {"AUC": "auroc", "sensitivty": "sensitivity", "mse": None, "mape": None, "auprc": None, "delta_ppv": None}
    assert {name: meant_by(name) for name in names} == names


def test_odd_columns_are_described_or_left_out_and_never_stop_an_unblinding():
    odd = {
        "blank": [""] * 40,
        "huge": np.linspace(-1, 1, 40) * 1.7e308,
        "notes": [f"note {number}" for number in range(40)],
        "long": ["x" * 300, "a"] * 20,
    }
    data = {"patient_id": np.arange(40) // 2, "risk": [0.1] * 40, "site": ["N", "", "S", "S"] * 10, **odd}
    parts = {"design": {"records": "max"}, "development": {"file": "f", "patient_id": "id"}}
    done = run(data | {"outcome": [0] * 20 + [1] * 20}, smallest=5, columns={"site": "site"}, **parts)
    cohort = table_of(risk=data["risk"], site=data["site"], **odd)
    listed = table_of(id=range(40), blank=range(40), huge=odd["notes"], long=odd["blank"])
    done.blind_set = BlindAnalysisSet.from_bytes(with_traits(done.study, done.blind_set, cohort, listed).to_bytes())
    found = {
        each.column: each for each in characteristics(done.study, done.analysed.traits, done.blind_set.development)
    }
    assert list(found) == ["risk", "site", "blank", "huge", "long"]
    assert (found["blank"].missing, found["blank"].levels, found["huge"].sd) == (20, [], None)


def test_a_copy_of_the_outcome_shows_through_a_lead_time():
    event = np.arange(40) < 10
    onset = ["2024-01-01T00:30:01"] * 5 + ["2024-01-01T05:00:01"] * 5 + [None] * 30
    data = {"risk": 0.1 + 0.8 * event, "outcome": event * 1, "at": ["2024-01-01T00:00:01"] * 40, "on": onset}
    found = run(data, outcome=BINARY | {"date": "on"}, columns={"date": "at"}, design={"lead_time": "PT1H"})
    baseline = {each.id: each.estimate for each in analyse(found.study, found.analysed).baseline}
    assert (baseline["better_than_chance"], baseline["as_predicted"]) == (1, 1)
