"""What must hold for every metric in the table, in every design."""

import json
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.findings import Findings
from foreseal.stats.metrics import METRICS, describe_metrics
from tests.stats.cohorts import CARE, TRIAL, Found, binary, continuous, frame, study, survival

N = 240
DECISION = {"threshold": 0.2, "comparator": CARE, "capacity": 0.3, "cost": 0.01}
STAKES = {"benefit": {"column": "b"}, "harm": {"column": "h"}, "comparator": "treat_all"}
TEXTBOOK = {"censoring": "independent"}
ARM = np.arange(N) % 2
AGAINST_RISKS = {"threshold": 0.2, "comparator": {"column": "older", "cutoff": 0.25}}
OTHER_RISKS = (binary(N)["prediction"] + binary(N, seed=1)["prediction"]) / 2
WINDOW = {"flag_below": 5, "flag_at_or_above": 11}
DESIGNS = {
    "binary": ({"decision": DECISION}, binary(N)),
    "score": ({"scale": "score", "decision": {**DECISION, "cutoff": 0.3}}, binary(N)),
    "stakes": ({"decision": STAKES}, {**binary(N), "benefit": 2 + ARM, "harm": 1 + np.arange(N) % 3 / 4}),
    "case_control": ({"decision": DECISION, "prevalence": 0.2}, binary(N)),
    "survival": ({"outcome": "time", "decision": DECISION, "horizon": 5}, survival(N)),
    "textbook_survival": ({"outcome": "time", "decision": DECISION, "horizon": 5, "analysis": TEXTBOOK}, survival(N)),
    "compared": ({"decision": AGAINST_RISKS}, {**binary(N), "comparator": OTHER_RISKS}),
    "compared_case_control": ({"decision": AGAINST_RISKS, "prevalence": 0.2}, {**binary(N), "comparator": OTHER_RISKS}),
    "combined_survival": (
        {"outcome": "time", "decision": {**AGAINST_RISKS, "combine": "or"}, "horizon": 5, "analysis": TEXTBOOK},
        {**survival(N), "comparator": OTHER_RISKS},
    ),
    "window": ({"outcome": "value", "scale": "value", "decision": WINDOW}, continuous(N)),
    "continuous": ({"outcome": "value", "scale": "value", "decision": {"flag_below": 6}}, continuous(N)),
    "trial": ({"scale": None, "trial": TRIAL}, {"event": binary(N)["event"], "arm": ARM}),
    "timed_trial": (
        {"outcome": "time", "scale": None, "trial": TRIAL, "horizon": 5},
        {"time": survival(N)["time"], "status": survival(N)["status"], "arm": ARM},
    ),
    "measured_trial": (
        {"outcome": "value", "scale": None, "trial": TRIAL},
        {"value": continuous(N)["value"], "arm": ARM},
    ),
}
every_design = pytest.mark.parametrize("design", DESIGNS)


def found(design, rows=None, **changes):
    options, columns = DESIGNS[design]
    return Found(study(**options | changes), frame(**columns) if rows is None else rows)


@cache
def plain(design):
    return found(design).findings


def rows_of(design, **more):
    return frame(**DESIGNS[design][1], **more)


def numbers(results, *parts):
    return [getattr(result, part) for result in results for part in parts or ("estimate", "lower", "upper")]


def assert_sound(findings):
    assert Findings.model_validate(json.loads(findings.model_dump_json())) == findings
    for result in findings.results:
        metric = METRICS[result.metric]
        given = [number for number in (result.lower, result.estimate, result.upper) if number is not None]
        assert [metric.span[0], *given, metric.span[1]] == sorted([*metric.span, *given]), result
        assert len(given) == (3 if metric.has_interval else 1) or result.reason, result


@pytest.mark.parametrize(("name", "kind"), [(each.name, kind) for each in METRICS.values() for kind in each.estimators])
def test_every_metric_of_every_outcome_is_covered_here(name, kind):
    designs = [design for design, (options, _) in DESIGNS.items() if study(**options).dataset.outcome.kind == kind]
    results = [result for design in designs for result in plain(design).results if result.metric == name]
    assert any(result.estimate is not None for result in results)


def test_the_table_describes_each_metric_once():
    described = describe_metrics()
    assert len({info.name for info in described}) == len({info.label for info in described}) == len(described)
    unclaimed = {info.name for info in described if not info.claim and not info.name.endswith("_comparator")}
    assert unclaimed == {"prevalence", "action_rate", "delta_action_rate", "decisions_changed"}


@every_design
def test_results_are_in_range_and_counted_beforehand(design):
    assert_sound(plain(design))
    assert len(plain(design).results) == AnalysisSpec(study(**DESIGNS[design][0])).count_results(0)
    for result in plain(design).results:
        assert (result.lower is not None) == METRICS[result.metric].has_interval or result.reason


@every_design
def test_row_order_and_patient_codes_change_nothing(design):
    random = np.random.default_rng(0)
    rows = rows_of(design, patient=random.integers(0, 90, N), weight=random.lognormal(0, 0.5, N))
    relabelled = rows.sample(fraction=1, shuffle=True, seed=1).with_columns(4_000_000_000 - pl.col("patient") * 7)
    assert found(design, relabelled).findings == found(design, rows).findings


@every_design
def test_the_scale_of_the_weights_changes_nothing(design):
    weighted = found(design, rows_of(design, weight=np.full(N, 1e-200))).findings
    assert numbers(weighted.results) == approx(numbers(plain(design).results))


@every_design
def test_a_weight_counts_as_that_many_rows(design):
    weight = np.random.default_rng(0).integers(1, 4, N)
    weighted = found(design, rows_of(design, weight=weight)).findings.results
    repeated = found(design, rows_of(design)[np.repeat(np.arange(N), weight)]).findings.results
    for ours, theirs in zip(weighted, repeated, strict=True):
        # Knots are placed among unweighted rows, so the two calibration curves differ a little.
        # So are the knots of the models for censoring.
        from_curve = "curve" in METRICS[ours.metric].definition or design == "survival"
        assert ours.estimate == approx(theirs.estimate, abs=0.05 if from_curve else 1e-8), ours.metric


@every_design
def test_copies_of_each_row_do_not_narrow_an_interval(design):
    tenfold = found(design, rows_of(design)[np.repeat(np.arange(N), 10)]).findings.results
    for once, copied in zip(plain(design).results, tenfold, strict=True):
        if None not in (once.lower, once.upper, copied.lower, copied.upper):
            assert copied.upper - copied.lower >= 0.85 * (once.upper - once.lower) - 1e-12, once.metric


@every_design
def test_more_confidence_never_narrows_an_interval(design):
    laxer = found(design, analysis=DESIGNS[design][0].get("analysis", {}) | {"confidence": 0.8})
    for at_95, at_80 in zip(plain(design).results, laxer.findings.results, strict=True):
        if at_95.lower is not None and at_95.upper is not None:
            assert at_95.lower - 1e-12 <= at_80.lower <= at_80.upper <= at_95.upper + 1e-12, at_95.metric


@pytest.mark.parametrize("design", [name for name in DESIGNS if "case_control" not in name])
def test_a_subgroup_is_analysed_as_a_cohort_of_its_own(design):
    rows = rows_of(design, groups={"Site": ["North"] * 150 + ["South"] * 85 + [None] * 5})
    results = found(design, rows, subgroups=["site"]).findings.results
    north = [result for result in results if result.subgroup and result.subgroup.level == "North"]
    assert {result.subgroup.column for result in north} == {"site"}
    assert numbers(north) == approx(numbers(found(design, rows.head(150)).findings.results))
    assert len(results) == 3 * len(north)


ODD = {
    "prediction": [0, 1, 0.2, 0.5, 1e-300, 1 - 1e-16],
    "measurement": [0, 1, -3, 6, 1e-300, 1e200, 1.7e308, -1.7e308],
    "weight": [1, 1, 1e-300, 1e300, 3],
    "time": [0, 1, 5, 9],
    "status": [0, 1, 2],
    "benefit": [1, 1e-300, 1e300],
    "patient": range(6),
}


@every_design
@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(data=st.data(), n=st.integers(0, 12))
def test_odd_data_gives_nulls_with_reasons_and_never_an_error(design, data, n):
    def column(name):
        measured = name == "value" or (name == "prediction" and design in ("continuous", "window", "score"))
        values = ODD["measurement"] if measured else ODD.get("benefit" if name == "harm" else name, [0, 1])
        drawn = data.draw(st.lists(st.sampled_from(values), min_size=n, max_size=n), label=name)
        return np.array(drawn, dtype=float)

    extras = data.draw(st.lists(st.sampled_from(["weight", "patient"]), unique=True))
    rows = frame(
        site=np.arange(n) % 4 if n else None, **{name: column(name) for name in [*DESIGNS[design][1], *extras]}
    )
    assert_sound(found(design, rows, least=1, sites=data.draw(st.sampled_from([None, "new"])) if n else None).findings)
