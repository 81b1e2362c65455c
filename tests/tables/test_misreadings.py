"""Files that could be read wrongly without a word. Each is read rightly, or refused with a remedy that works."""

import io
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter

from foreseal.schema.errors import BadData
from foreseal.tables import read_outcomes
from tests.tables.files import LIMITS, cohort_of, comparable, csv_of, dataset, parquet_of, source, table_of

HEADER = ["patient_id", "site", "risk", "outcome"]


def located(cohort, outcomes, **fields):
    """For each row of the cohort, its row in the file of outcomes."""
    document = dataset([], outcomes_follow=True, **fields)
    table = cohort_of(csv_of(cohort), [], outcomes_follow=True, **fields).table
    return read_outcomes(source(csv_of(outcomes)), document, LIMITS).index.locate(table, document).to_list()


def outcomes_of(ids):
    return {"patient_id": ids, "outcome": [place % 2 for place in range(len(ids))]}


def workbook(edit):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet = book.add_worksheet("Cohort")
        for number, row in enumerate([HEADER, ["A", "North", 0.1, 1], ["B", None, 0.2, 0], ["C", "South", 0.3, 0]]):
            sheet.write_row(number, 0, row)
        edit(sheet)
    return out.getvalue()


def test_outcomes_join_on_the_site_too_where_sites_number_their_own_patients():
    cohort = {"patient_id": [1, 1, 2], "site": ["North", "South", "South"]}
    outcomes = {"patient_id": [2, 1, 1], "site": ["SOUTH", "south", "north"], "outcome": [0, 1, 0]}
    columns = {"site": "site", "ids_per_site": True}
    assert located(cohort, outcomes, columns=columns) == [2, 1, 0]
    with pytest.raises(BadData, match="no column 'site'"):
        located(cohort, outcomes_of([1, 2]), columns=columns)


@pytest.mark.parametrize("blank", ["", "NA"])
def test_an_outcome_of_only_events_and_blanks_is_questioned(blank):
    with pytest.raises(BadData, match="Does blank mean no event"):
        cohort_of(csv_of({"patient_id": "ABC", "outcome": [1, blank, 1]}), [])


def test_a_file_that_lists_only_the_events_is_questioned():
    with pytest.raises(BadData, match="list only events"):
        located({"patient_id": "ABC"}, {"patient_id": "AC", "outcome": [1, 1]})


def test_a_join_that_matches_half_the_rows_is_refused_and_its_remedy_works():
    ids = [f"P{number}" for number in range(20)]
    respelt = [*ids[:10], *(id.replace("P", "P-") for id in ids[10:])]
    with pytest.raises(BadData, match="agree only in part"):
        located({"patient_id": ids}, outcomes_of(respelt))
    with_blanks = {"patient_id": [*respelt, *ids[10:]], "outcome": [0, 1] * 10 + [""] * 10}
    assert located({"patient_id": ids}, with_blanks) == [*range(10), *[None] * 10]


def test_a_join_survives_lost_zeros_unless_they_tell_patients_apart():
    assert located({"patient_id": ["007", "010", "123"]}, outcomes_of([123, 7, 10])) == [1, 2, 0]
    with pytest.raises(BadData, match="leading zeros"):
        located({"patient_id": ["007", "07", "123"]}, outcomes_of([123, 7]))


def test_each_date_stands_for_its_own_period():
    table = table_of(seen=["2023", "2024-02", "2024-03-05", "2024-03-05 14:30"])
    timed = datetime.fromisoformat("2024-03-05 14:30")
    starts = map(datetime.fromisoformat, ["2023-01-01", "2024-02-01", "2024-03-05"])
    ends = (datetime.fromisoformat(f"{day} 23:59:59.999999") for day in ["2023-12-31", "2024-02-29", "2024-03-05"])
    assert table.dates("seen").to_list() == [*starts, timed]
    assert table.latest("seen").to_list() == [*ends, timed]


def test_a_declared_zone_places_only_the_times_that_have_none():
    cells = ["2024-01-15 00:30", "2024-07-15 00:30", "2024-07-15 00:30Z", "2024-03-31 02:30"]
    in_utc = ["2024-01-14 23:30", "2024-07-14 22:30", "2024-07-15 00:30", "2024-03-31 01:30"]
    table = table_of(form={"time_zone": "Europe/Zurich"}, seen=cells)
    assert table.dates("seen").to_list() == list(map(datetime.fromisoformat, in_utc))
    with pytest.raises(BadData, match=r"give format\.time_zone"):
        table_of(seen=cells).dates("seen")
    with pytest.raises(BadData, match="not the name of a zone"):
        table_of(form={"time_zone": "Zurich"}, seen=cells).dates("seen")


def test_columns_on_two_clocks_are_compared_only_once_the_zone_is_given():
    cells = {"patient_id": "A", "risk": [0.1], "at": ["2024-07-15 08:00Z"], "taken": ["2024-07-15 09:30"]}
    content, columns = csv_of({**cells, "outcome": [0]}), {"date": "at", "recorded_at": {"risk": "taken"}}
    with pytest.raises(BadData, match=r"zone of 'taken' as format\.time_zone"):
        cohort_of(content, ["risk"], columns=columns)
    table = cohort_of(content, ["risk"], columns=columns, format={"time_zone": "Europe/Zurich"}).table
    assert table.dates("taken")[0] < table.dates("at")[0]


def test_declared_missing_marks_replace_the_usual_ones():
    table = table_of(form={"missing": [-99, "unknown"]}, age=["-99.0", "Unknown", "", "41"], region=["NA"] * 4)
    assert table.numbers("age").to_list() == [None, None, None, 41]
    assert table.text("region").to_list() == ["NA"] * 4


def test_a_missing_code_applies_to_typed_numbers_but_not_to_ids():
    content = parquet_of(patient_id=[999, 1], site=["NA", "EU"], risk=[999.0, 0.5], outcome=[0, 1])
    table = cohort_of(content, format={"missing": ["999"]}).table
    assert pl.DataFrame([table.text("patient_id"), table.text("site"), table.numbers("risk")]).rows() == [
        ("999", "NA", None),
        ("1", "EU", 0.5),
    ]


def test_an_error_cell_is_refused_until_it_is_declared_missing():
    with pytest.raises(BadData, match="row 3: '#REF!' is a spreadsheet's error"):
        table_of(site=["North", "#REF!"])
    assert table_of(form={"missing": ["#REF!"]}, site=["North", "#REF!"]).text("site").to_list() == ["North", None]


def test_a_formula_that_was_never_calculated_is_not_read_as_zero():
    with pytest.raises(BadData, match="column 'risk', row 3, has a formula"):
        cohort_of(workbook(lambda sheet: sheet.write_formula("C3", "=C2*2")))


def test_cells_merged_downwards_are_filled_and_hidden_rows_are_counted():
    def edit(sheet):
        sheet.merge_range("B2:B3", "North")
        sheet.set_row(3, options={"hidden": True})
        sheet.write_formula("E2", "=C2*2")  # in a column that is not read

    table = cohort_of(workbook(edit)).table
    assert table.text("site").to_list() == ["North", "North", "South"]
    assert table.reading.hidden_rows == 1


def test_cells_merged_sideways_are_refused():
    with pytest.raises(BadData, match="column 'site', row 3, is merged"):
        cohort_of(workbook(lambda sheet: sheet.merge_range("B3:C3", "Withdrew")))


@pytest.mark.parametrize("footer", ["```", "-----", "(2 rows)", "Source: hospital records"])
def test_a_line_under_the_table_is_not_a_patient(footer):
    with pytest.raises(BadData, match=r"row 4: .* delete"):
        cohort_of(f"patient_id,outcome\nA,1\nB,0\n{footer}\n", [])


def test_an_id_with_a_space_is_a_patient_if_its_row_has_a_value():
    assert cohort_of("patient_id,outcome\nA,1\nB,0\nC bis,0\n", []).patients == 3


@pytest.mark.parametrize("cell", ["$81.5", "81,5 €", "81.5 kg/m²", "\uff18\uff11.\uff15"])
def test_a_unit_or_wide_digits_do_not_hide_a_copied_value(cell):
    assert comparable(table_of(value=[cell, "12A"]), "value")[0].to_list() == [81.5, None]
