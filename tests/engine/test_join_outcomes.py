import numpy as np
import pandas as pd
import pytest
from polars.testing import assert_frame_equal

from foreseal.engine.analysis.join_outcomes import dated_after_outcome
from foreseal.engine.analysis_set.final_rows import blind_rows
from tests.engine.blind import AS_VALUES, SURVIVAL, decision, run
from tests.tables.files import BINARY

DATED = {"columns": {"date": "day"}, "outcome": {**BINARY, "date": "on"}}


def hourly(seed):
    rng, n = np.random.default_rng(seed), 300
    return pd.DataFrame(
        {
            "patient_id": rng.integers(0, 40, n),
            "stay": rng.integers(1, 3, n),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(n), "h"),
            "risk": rng.random(n).round(3),
            "news": rng.integers(0, 9, n),
            "outcome": rng.choice(["0", "1", ""], n, p=[0.55, 0.15, 0.3]),
        }
    )


@pytest.mark.parametrize("records", ["first", "last", "max", "mean"])
@pytest.mark.parametrize("unit", [None, "stay"])
def test_reduction_agrees_with_pandas_and_accounts_for_every_row(records, unit):
    frame = hourly(seed=len(records))
    design = {"records": records, "unit": unit, "missing": "exclude"}
    decisions = decision(comparator={"column": "news", "cutoff": 5})
    analysed = run(frame.to_dict("list"), columns={"date": "day"}, design=design, decision=decisions).analysed

    keys = ["patient_id", *filter(None, [unit])]
    units = frame[frame.outcome != ""].sort_values("day").groupby(keys)
    expected = units.agg({"risk": records, "news": records, "outcome": records.replace("mean", "max")})
    found = analysed.rows.select("prediction", "comparator", "event").to_numpy().round(9)
    assert sorted(found.tolist()) == sorted(expected.astype(float).to_numpy().round(9).tolist())
    outcomes = frame.sort_values("day").groupby(keys).outcome
    unsettled = outcomes.agg(lambda each: "" in set(each) and "1" not in set(each))
    missing = outcomes.agg(records) == "" if records in ("first", "last") else unsettled
    assert (analysed.whole.height, analysed.whole["missing"].sum()) == (len(missing), missing.sum())
    sample = analysed.sample
    assert sample.rows == len(frame) - sum(exclusion.rows for exclusion in sample.excluded) - sample.merged_rows
    assert sample.patients == frame[frame.outcome != ""].patient_id.nunique()


def test_the_mean_of_equal_risks_is_that_risk():
    data = {"patient_id": "AAA", "risk": [0.7] * 3, "outcome": [0, 1, 0]}
    assert run(data, design={"records": "mean"}).column("prediction") == [0.7]


def test_target_weights_give_each_level_its_share_on_top_of_sampling_weights():
    data = {"risk": [0.5] * 5, "outcome": [1, 0, 1, 0, ""], "ward": list("aAabb"), "w": [1, 1, 2, 4, 2]}
    target = {"column": "Ward", "shares": {"a": 0.75, "B": 0.25}}
    analysed = run(data, design={"target_population": target, "weights": "w", "missing": "exclude"}).analysed
    assert analysed.rows["weight"].to_list() == pytest.approx([1.5, 1.5, 3, 2])
    assert analysed.whole["weight"].to_list() == pytest.approx([1.875, 1.875, 3.75, 5 / 3, 5 / 6])
    assert analysed.rows["group:Ward"].to_list() == list("AAAb")


def test_the_first_record_is_chosen_after_values_below_the_limit_are_excluded():
    data = {"patient_id": "AAB", "day": ["2024-01-01", "2024-02-01", "2024-01-01"], "risk": [1, 2, 3]}
    found = run(
        {**data, "outcome": ["<0.05", "2.5", "3.5"]},
        columns={"date": "day"},
        design={"records": "first", "below_limit": "exclude"},
        **AS_VALUES,
    )
    assert found.column("value") == [2.5, 3.5]


def test_a_level_is_hidden_by_its_patients_not_its_rows():
    data = {"patient_id": "ABCCC", "risk": [0.5] * 5, "outcome": [1, 0, 1, 0, 0], "ward": ["Main"] * 2 + ["Rare"] * 3}
    analysed = run(data, smallest=2, design={"subgroups": ["ward"], "records": "all"}).analysed
    assert analysed.rows["group:ward"].to_list() == ["Main", "Main", None, None, None]
    assert analysed.rows["group:ward"].dtype.categories.to_list() == ["Main"]
    assert [(size.subgroup.level, size.patients) for size in analysed.sample.levels] == [("Main", 2)]
    assert [hidden.model_dump() for hidden in analysed.sample.hidden_levels] == [
        {"column": "ward", "levels": 1, "rows": 3}
    ]


@pytest.mark.parametrize(
    ("rule", "values", "excluded"), [("half", [2, 0.025, 3], {}), ("exclude", [2, 3], {"below_limit": 1})]
)
def test_values_below_the_limit(rule, values, excluded):
    done = run({"risk": [1, 1, 1], "outcome": [2, "< 0.05", 3]}, **AS_VALUES, design={"below_limit": rule})
    assert (done.column("value"), done.excluded, done.analysed.sample.below_limit) == (values, excluded, 1)


def test_rows_after_the_outcome_are_found_or_left_out_before_the_last_is_chosen():
    data = {
        "patient_id": "AAAB",
        "day": ["2024-01-01 09:00", "2024-01-02 09:00", "2024-01-03 09:00", "2024-01-01 09:00"],
        "on": ["2024-01-02"] * 3 + [""],
        "risk": [0.1, 0.2, 0.9, 0.3],
        "outcome": [1, 1, 1, 0],
    }
    kept = run(data, **DATED, design={"records": "last"})
    assert dated_after_outcome(kept.study, kept.blind_set, kept.values) == (1, 1)
    left_out = run(data, **DATED, design={"records": "last", "exclude": ["after_outcome"]})
    assert dated_after_outcome(left_out.study, left_out.blind_set, left_out.values) == (0, 0)
    assert (left_out.column("prediction"), left_out.excluded) == ([0.2, 0.3], {"after_outcome": 1})
    every = {"records": "all"}
    for undated in (run(data, design=every), run({**data, "on": [""] * 4}, **DATED, design=every)):
        assert dated_after_outcome(undated.study, undated.blind_set, undated.values) is None


@pytest.mark.parametrize(("outcome", "rows", "lost"), [(["<1", 2], 1, 1), (["<1", "<1"], 0, 2)])
def test_exclusions_after_unblinding_may_empty_a_level_or_the_sample(outcome, rows, lost):
    design = {"below_limit": "exclude", "target_population": {"column": "ward", "shares": {"a": 0.5, "b": 0.5}}}
    sample = run({"risk": [1, 1], "outcome": outcome, "ward": "ab"}, **AS_VALUES, design=design).analysed.sample
    assert (sample.rows, sample.lost_target_levels) == (rows, lost)


def test_follow_up_is_counted_at_the_horizon():
    data = {"risk": [0.5] * 6, "time": [5, 6, 5, 4, 3, 7], "status": [1, 1, 0, 0, 2, 2]}
    sample = run(data, outcome=SURVIVAL, design={"horizon": 5}).analysed.sample
    assert (sample.events, sample.censored, sample.competing_events) == (1, 1, 1)


def test_blind_rows_are_the_analysed_rows_less_the_outcome():
    done = run(hourly(seed=9).to_dict("list"), design={"records": "max", "missing": "exclude"})
    assert_frame_equal(
        blind_rows(done.study, done.blind_set), done.analysed.rows.drop("event", "excess", "scores", "steps", "span")
    )
