"""The shortcuts for many rows give what the rows themselves would."""

import numpy as np
import pytest
from pytest import approx

from foreseal.stats import merging
from tests.stats.cohorts import Found, binary, frame, study, survival

DECISION = {"threshold": 0.215, "thresholds": [0.333], "comparator": {"model": "other"}, "capacity": 0.2}


def rows_for(design, n):
    random = np.random.default_rng(5)
    columns = survival(n) if design == "survival" else binary(n)
    columns["comparator"] = np.clip(columns["prediction"] + random.normal(0, 0.1, n), 0, 1).round(2)
    if design == "survival":
        columns["time"] += random.uniform(0, 0.1, n)
    if design == "weighted":
        columns["weight"] = random.lognormal(0, 1, n)
    if design == "two weights":
        columns["weight"] = random.choice([1e-12, 3], n)
    return frame(**columns)


@pytest.mark.parametrize(
    ("design", "options"),
    [
        ("binary", {}),
        ("binary", {"prevalence": 0.1}),
        ("weighted", {}),
        ("weighted", {"prevalence": 0.1}),
        ("two weights", {}),
        ("survival", {"outcome": "time", "horizon": 5}),
        ("survival", {"outcome": "time", "horizon": 5, "analysis": {"censoring": "independent"}}),
    ],
)
def test_merging_changes_no_result_and_sketching_no_curve(design, options, monkeypatch):
    plan, rows = study(decision=DECISION, **options), rows_for(design, 3000)
    monkeypatch.setattr(merging, "_SKETCH_FROM", 0)
    quick = Found(plan, rows)
    monkeypatch.setattr(merging, "_SKETCH_FROM", np.inf)
    monkeypatch.setattr(merging, "_MERGE_FROM", np.inf)
    exact = Found(plan, rows)
    for ours, theirs in zip(quick.findings.results, exact.findings.results, strict=True):
        assert (ours.estimate, ours.lower, ours.upper) == approx((theirs.estimate, theirs.lower, theirs.upper))
    ours, theirs = (np.array(list(dict(each.curves.decision.difference).values()))[:, :70] for each in (quick, exact))
    assert (np.abs(ours - theirs) < 0.02 * (theirs[2] - theirs[1])).all()
