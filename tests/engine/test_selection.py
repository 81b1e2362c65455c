import numpy as np
import pytest
from polars.testing import assert_frame_equal

from foreseal.engine.analysis_set.final_rows import blind_rows
from foreseal.engine.analysis_set.predictions import score
from foreseal.engine.analysis_set.selection import select
from foreseal.schema.errors import BadData, BadModel, UnsoundPlan
from foreseal.settings import Limits
from tests.engine.blind import AS_TRIAL, AS_VALUES, SURVIVAL, TRIAL, criterion, decision, run, study_of
from tests.tables.files import LIMITS, table_of

FOUR = {"risk": [0.8, 0.3, 0.3, 0.1], "outcome": [1, 1, 0, 0]}
TWICE = {**FOUR, "patient_id": list("AABB")}
DATED = {"columns": {"date": "day"}}
DAYS = ["2024-01-02", "2024-01-01", "2024-01-01", "2024-01-03"]
EXCLUDE = {"missing": "exclude"}
CARE = decision(comparator={"column": "care"})
PERCENT = {"column": "risk", "scale": "percent"}
OWN_FILE = {"column": "risk", "scale": "probability", "file": "f"}
ARMS = ["model", "usual", "Model", "usual"]


def linear(link="logit", **coefficients):
    return {"kind": "regression", "link": link, "intercept": 0, "coefficients": coefficients}


def target(**shares):
    return {"target_population": {"column": "ward", "shares": shares}}


@pytest.mark.parametrize(
    ("data", "parts", "error", "naming"),
    [
        ({**FOUR, "risk": [80, 30, 30, 10]}, {}, BadData, "'risk', row 2.*percent"),
        ({**FOUR, "risk": [80, 130, 30, 10]}, {"predictions": PERCENT}, BadData, "row 3.*0 to 100"),
        (FOUR, {"predictions": PERCENT}, BadData, "fractions"),
        (FOUR, {"predictions": {"column": "risk", "scale": "decision"}}, BadData, "not 0 or 1"),
        ({**FOUR, "risk": [0.8, "", 0.3, 0.1]}, {}, BadData, "'risk', row 3.*design.missing"),
        ({**FOUR, "outcome": [1, 1, "NA", 0]}, {}, BadData, "'outcome'.*row 4"),
        ({**FOUR, "outcome": [""] * 4}, {"design": EXCLUDE}, BadData, "no row"),
        ({**FOUR, "x": [1, "", 1, 1]}, {"predictor": linear(x=1)}, BadData, "'x', row 3"),
        ({**FOUR, "x": [1, 2, 0, 0]}, {"predictor": linear("identity", x=1)}, BadModel, "0 to 1.*row 3"),
        ({**FOUR, "care": [1, 2, 0, 0]}, {"decision": CARE}, BadData, "comparator.cutoff"),
        ({**FOUR, "care": [1] * 4}, {"decision": CARE}, BadData, "'care' acts in every"),
        (
            {**FOUR, "care": [1, 1, 0, 0], "outcome": [1, 0, "", ""]},
            {"decision": CARE, "design": EXCLUDE},
            BadData,
            "only referred patients",
        ),
        ({**FOUR, "w": [1, 0, 1, 1]}, {"design": {"weights": "w"}}, BadData, "'w', row 3.*above 0"),
        (TWICE, {}, UnsoundPlan, "design.records"),
        (TWICE, {"design": {"records": "first"}}, UnsoundPlan, "columns.date"),
        ({**TWICE, "day": ["2024-01-01"] * 4}, {**DATED, "design": {"records": "last"}}, BadData, "which is last"),
        ({**TWICE, "day": [*DAYS[:3], ""]}, {**DATED, "design": {"records": "last"}}, BadData, "'day', row 5"),
        ({**TWICE, "ward": list("abaa")}, {"design": {"records": "max", "subgroups": ["ward"]}}, BadData, "varies"),
        ({**TWICE, "care": [1, 0, 0, 0]}, {"decision": CARE, "design": {"records": "mean"}}, UnsoundPlan, "use max"),
        (
            {"patient_id": "AAB", "risk": [0.1] * 3, "time": [1, 2, 3], "status": [0, 1, 0]},
            {"outcome": SURVIVAL, "design": {"horizon": 2, "records": "max"}},
            UnsoundPlan,
            "follow-up",
        ),
        ({**FOUR, "ward": list("aabc")}, {"design": target(a=0.5, b=0.5)}, BadData, "'c', which has no share"),
        ({**FOUR, "ward": list("aaaa")}, {"design": target(a=0.5, b=0.5)}, BadData, "level 'b'"),
        ({**FOUR, "ward": ["a\nb"] * 4}, {"design": {"subgroups": ["ward"]}}, BadData, "control character"),
        (
            {**FOUR, "ward": list("abcd")},
            {"design": {"subgroups": ["ward"]}, "limits": Limits(subgroup_levels=3)},
            UnsoundPlan,
            "limit is 3",
        ),
        (
            {**FOUR, "ward": list("abcd")},
            {"design": {"subgroups": ["ward"]}, "limits": Limits(results=100)},
            UnsoundPlan,
            "results",
        ),
        ({**FOUR, "outcome": [1, "<0.5", 2, 3]}, AS_VALUES, UnsoundPlan, "design.below_limit"),
        ({**FOUR, "arm": [*ARMS[:3], "other"]}, {**AS_TRIAL, "design": {"trial": TRIAL}}, BadData, "'arm', row 5"),
        ({**FOUR, "arm": ["model"] * 4}, {**AS_TRIAL, "design": {"trial": TRIAL}}, BadData, "'usual'"),
        ({**TWICE, "arm": ARMS}, {**AS_TRIAL, "design": {"trial": TRIAL, "records": "all"}}, BadData, "both arms"),
        (
            {**FOUR, "arm": ARMS, "ward": list("aabb")},
            {**AS_TRIAL, "design": {"trial": {**TRIAL, "cluster": "ward"}}},
            BadData,
            "'ward' is in both arms",
        ),
        (FOUR, {"predictions": OWN_FILE, "supplied": {"patient_id": ["00"], "risk": [0.1]}}, BadData, "leading zeros"),
        (TWICE, {"predictions": OWN_FILE, "supplied": {"patient_id": "AB", "risk": [0.1, 0.2]}}, BadData, "record_id"),
    ],
)
def test_what_can_fail_fails_while_blind(data, parts, error, naming):
    with pytest.raises(error, match=naming):
        run(data, **parts)


def test_refusals_show_no_cell_and_no_small_level():
    data = {**FOUR, "ward": ["Main", "Main", "Main", "Secret"]}
    on_ward = decision(comparator={"column": "ward"})
    for parts in ({"design": target(Main=1)}, {"decision": on_ward}):
        with pytest.raises(BadData) as caught:
            run(data, smallest=2, **parts)
        assert "Secret" not in str(caught.value) and "'Main'" not in str(caught.value)


def test_a_small_level_and_an_absent_one_are_refused_alike():
    messages = set()
    for last in ("Rare", "Main"):
        criteria = [criterion(at_least=0.1, subgroup={"column": "ward", "level": "rare"})]
        with pytest.raises(UnsoundPlan, match=r"criteria\[0\].subgroup") as caught:
            run({**FOUR, "ward": ["Main"] * 3 + [last]}, smallest=2, design={"subgroups": ["ward"]}, criteria=criteria)
        messages.add(str(caught.value))
    assert len(messages) == 1


def test_a_percentage_typed_as_the_threshold_is_on_it():
    assert run({**FOUR, "risk": [2.9, "57 %", 100, 1e-7]}, predictions=PERCENT).column("prediction") == pytest.approx(
        [0.029, 0.57, 1, 1e-9], rel=0, abs=1e-24
    )


def test_supplied_predictions_join_by_id():
    supplied = {"patient_id": [3, 9, 1, 0], "risk": [0.4, 0.9, 0.2, 0.1]}
    done = run({"outcome": FOUR["outcome"]}, predictions=OWN_FILE, supplied=supplied, design=EXCLUDE)
    assert (done.column("prediction"), done.excluded) == ([0.1, 0.2, 0.4], {"missing_value": 1})


def test_a_second_model_is_scored_as_the_comparator():
    done = run({**FOUR, "x": [0.1, 0.2, 0.3, 0.4]}, rival=linear("identity", x=2))
    assert done.column("comparator") == [0.2, 0.4, 0.6, 0.8]


def test_one_stake_per_patient_gives_both_columns():
    stakes = decision(threshold=None, benefit={"column": "b"}, harm=2)
    done = run({**FOUR, "b": [4, 1, 9, 19]}, decision=stakes, criteria=[criterion("expected_utility")])
    assert (done.column("benefit"), done.column("harm")) == ([4, 1, 9, 19], [2] * 4)


def test_a_trial_without_a_decision_needs_no_inputs():
    done = run({**FOUR, "arm": ARMS}, **AS_TRIAL, predictor=linear(absent=1), design={"trial": TRIAL})
    assert done.analysed.rows.columns == ["patient", "arm", "event"]
    assert done.column("arm") == [True, False, True, False]


def test_removed_rows_are_counted_once_and_need_no_values():
    data = {"risk": ["", 0.3, 0.3, 0.1], "outcome": ["", 1, 0, 0]}
    done = run(data, removed={"development": [1, 0, 0, 0], "exposed": [1, 1, 0, 0]})
    assert done.excluded == {"development": 1, "exposed": 1}
    assert done.blind_set.positions.tolist() == [2, 3]


@pytest.mark.parametrize("records", ["all", "first", "last", "max", "mean"])
def test_records_is_harmless_where_no_patient_repeats(records):
    assert_frame_equal(run(FOUR, design={"records": records}).analysed.rows, run(FOUR).analysed.rows)


def test_only_the_chosen_records_are_exposed():
    done = run({**TWICE, "day": DAYS}, **DATED, design={"records": "first"})
    assert done.blind_set.positions.tolist() == [1, 2]


def test_a_plan_can_be_checked_before_the_outcomes_arrive():
    study, table = study_of(), table_of(risk=FOUR["risk"])
    blind_set = select(study, table, score(study, table, None, {}, LIMITS), None, {}, LIMITS)
    assert blind_rows(study, blind_set)["prediction"].to_list() == FOUR["risk"]


def test_what_the_job_gets_holds_no_id_and_no_outcome_value():
    rng = np.random.default_rng(1)
    data = {"patient_id": [f"MRNSECRET{i // 2}" for i in range(200)], "risk": rng.random(200)}
    stored = {
        run(
            {**data, "outcome": [f"<{x}" if x < 0.3 else x for x in rng.random(200)]}, **AS_VALUES, design=design
        ).blind_set.to_bytes()
        for design in [{"records": "max", "below_limit": "exclude"}] * 2
    }
    assert len(stored) == 1
    assert b"MRNSECRET" not in stored.pop()
