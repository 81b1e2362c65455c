import re
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from foreseal.schema.errors import BadData
from foreseal.schema.models import Development
from foreseal.tables import OutcomeIndex, read_development, read_outcomes, read_predictions
from tests.engine.blind import CONTINUOUS, SURVIVAL
from tests.tables.files import BINARY, LIMITS, cohort_of, csv_of, dataset, source

PER_RECORD = dataset([], columns={"record_id": "visit"}, outcomes_follow=True)


def outcomes_of(outcome, /, **columns):
    rows = len(next(iter(columns.values())))
    return cohort_of(csv_of({"patient_id": range(rows), **columns}), [], outcome).outcomes


def visits():
    content = "patient_id,visit\nA,1\nA,2\nB,1\n007,1\n"
    return cohort_of(content, [], columns={"record_id": "visit"}, outcomes_follow=True).table


def test_only_declared_columns_are_kept_and_the_outcome_is_not_among_them():
    table = cohort_of(
        "patient_id,name,site,risk,outcome\n1,Secret,a,0.1,Died\n", outcome={**BINARY, "event": "died"}
    ).table
    assert table.columns == ["patient_id", "site", "risk"]
    assert b"Secret" not in table.to_bytes() and b"Died" not in table.to_bytes()


def test_the_blind_parts_do_not_depend_on_outcome_values():
    def blind_parts(*outcome):
        content = csv_of({"patient_id": "ABC", "x": ["1,234"] * 3, "outcome": outcome})
        cohort = cohort_of(content, ["x"], CONTINUOUS)
        return cohort.table.to_bytes(), cohort.outcomes.index.to_bytes()

    assert blind_parts("<0.5", "2.5", "") == blind_parts("100,25", "<7", "NA")


def test_binary_levels():
    outcomes = outcomes_of({**BINARY, "event": "Yes"}, outcome=[" yes", "NO", "no", "n/a"])
    assert outcomes.values.rows["event"].to_list() == [True, False, False, None]


@pytest.mark.parametrize(
    ("outcome", "columns", "naming"),
    [
        (BINARY, {"outcome": [1, 2, 0, 0]}, "'outcome', row 3: '2'"),
        (BINARY, {"outcome": ["Yes", "No"]}, "neither the event"),
        ({**BINARY, "non_event": "0"}, {"outcome": [1, 2]}, "row 3: '2'"),
        (CONTINUOUS, {"outcome": [1, ">50"]}, "row 3.*not a number"),
        (CONTINUOUS, {"outcome": [1, "<0"]}, "row 3.*not positive"),
        (SURVIVAL, {"time": [1, -1], "status": [0, 1]}, "'time', row 3.*negative"),
        (SURVIVAL, {"time": [1, 1], "status": [0, 3]}, "'status', row 3"),
    ],
)
def test_bad_outcomes_are_refused(outcome, columns, naming):
    with pytest.raises(BadData, match=naming):
        outcomes_of(outcome, **columns)


def test_follow_up_lacking_either_part_is_missing():
    assert outcomes_of(SURVIVAL, time=[1, "", 2], status=[2, 1, ""]).index.missing.to_list() == [False, True, True]


def test_a_cohort_cannot_bring_the_outcomes_that_are_said_to_follow():
    assert cohort_of("patient_id,outcome\n1,\n", [], outcomes_follow=True).outcomes is None
    with pytest.raises(BadData, match="outcomes_follow"):
        cohort_of("patient_id,outcome\n1,1\n", [], outcomes_follow=True)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("patient_id,outcome\n8,1\nB,0\nA,1\n", [2, 2, 1, None]),
        ("visit,patient_id,outcome\n2,A,1\n1,007,0\n1,B,\n", [None, 0, None, 1]),
    ],
)
def test_outcomes_join_exactly_by_patient_or_by_record(content, rows):
    index = OutcomeIndex.from_bytes(read_outcomes(source(content), PER_RECORD, LIMITS).index.to_bytes())
    assert index.locate(visits(), PER_RECORD).to_list() == rows
    assert index.count_missing(visits(), PER_RECORD) == rows.count(None)


@pytest.mark.parametrize(
    ("content", "naming"),
    [
        ("patient_id,outcome\nA,1\nA,0\n", "row 3.*add the column 'visit'"),
        ("patient_id,visit,outcome\nA,1,1\nA,1,0\n", "row 3.*same 'visit'"),
        ("patient_id,outcome\nC,1\n", "no row of the outcomes matches"),
    ],
)
def test_an_ambiguous_or_empty_join_is_refused(content, naming):
    with pytest.raises(BadData, match=naming):
        read_outcomes(source(content), PER_RECORD, LIMITS).index.count_missing(visits(), PER_RECORD)


@pytest.mark.parametrize("content", ["MRN\n007\n\n8\n", "Training set\nmrn\r\n007\r\n8", "x;MRN;y;y\n1;007;;\n2;8;;\n"])
def test_a_development_list_may_have_one_column(content):
    table = read_development(source(content), Development(file="f", patient_id="mrn"), LIMITS)
    assert table.text("mrn").to_list() == ["007", "8"]
    assert (table.has("x"), table.has("y")) == (";" in content, False)


@pytest.mark.parametrize(
    ("cell", "end"), [("2023", "2023-12-31"), ("2024-02", "2024-02-29"), ("2023-06-30", "2023-06-30")]
)
def test_development_lasts_to_the_end_of_its_last_period(cell, end):
    table = read_development(source(f"id,on\n1,{cell}\n"), Development(file="f", patient_id="id", date="on"), LIMITS)
    assert table.dates("on")[0] == datetime.fromisoformat(f"{end}T23:59:59.999999")


@pytest.mark.parametrize(
    ("rows", "naming"), [("A,0.1\nA,0.2", "second prediction"), ("A,high", "'high' is not a number")]
)
def test_a_bad_predictions_file_is_refused(rows, naming):
    with pytest.raises(BadData, match=naming):
        read_predictions(source(f"patient_id,risk\n{rows}"), dataset([]), "risk", LIMITS)


def test_polars_spills_no_rows_to_disk_when_memory_is_short(tmp_path):
    script = """
import polars as pl
pl.LazyFrame({"warm": [1]}).collect(engine="streaming")
from tests.tables.files import cohort_of
cohort_of("patient_id,outcome\\n" + "".join(f"patient-number-{i},1\\n" for i in range(400_000)), [])
"""
    short = {"POLARS_OOC_MEMORY_BUDGET_MB": "1", "POLARS_OOC_LOG_METRICS": "1", "POLARS_OOC_SPILL_DIR": str(tmp_path)}
    root = Path(__file__).parents[2]
    child = subprocess.run([sys.executable, "-c", script], env=short, cwd=root, capture_output=True, check=True)
    assert set(re.findall(rb"written=([0-9.]+)", child.stderr)) == {b"0.0"}
