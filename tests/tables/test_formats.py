import io
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import polars as pl
import pytest

from foreseal.schema.errors import BadData, TooLarge
from foreseal.settings import Limits
from tests.tables.files import cohort_of, parquet_of, workbook_of

HEADER = ["Patient ID", "site", "risk", "outcome"]
MORNING = datetime.fromisoformat("2024-04-03T08:30")


def test_a_workbook_is_read_by_value_from_the_sheet_that_has_the_columns():
    rows = [
        [],
        [None, "Extract"],
        [None, *HEADER, "day"],
        [None, "007", "Zürich", 1.234, 1, date(2024, 4, 3)],
        [],
        [None, 12345678901, True, "#N/A", 0, MORNING],
    ]
    content = workbook_of(Notes=[["About the risk"]], Empty=[], Data=rows)
    table = cohort_of(content, columns={"date": "day"}, format={"decimal_mark": "comma"}).table
    assert table.text("patient_id").to_list() == ["007", "12345678901"]
    assert table.text("site").to_list() == ["Zürich", "TRUE"]
    assert table.numbers("risk").to_list() == [1.234, None]
    assert table.dates("day").to_list() == [MORNING.replace(hour=0, minute=0), MORNING]
    assert [table.row_number(0), table.row_number(1)] == [4, 6]


def test_two_sheets_with_the_columns_need_a_choice():
    content = workbook_of(Train=[HEADER, [1, "a", 0.1, 1]], Test=[HEADER, [2, "a", "#DIV/0!", 1]])
    with pytest.raises(BadData, match=r"'Train', 'Test'.*format.sheet"):
        cohort_of(content)
    with pytest.raises(BadData, match="row 2: '#DIV/0!' is a spreadsheet's error"):
        cohort_of(content, format={"sheet": "test"}).table.numbers("risk")
    with pytest.raises(BadData, match="no sheet 'Other'"):
        cohort_of(content, format={"sheet": "Other"})


def test_an_id_too_long_for_a_spreadsheet_is_refused():
    with pytest.raises(BadData, match="rounded"):
        cohort_of(workbook_of(Data=[HEADER, [1234567890123456789, "a", 0.1, 1]]))


@pytest.mark.parametrize("spelt", ["1.23456789012346e+18", "1.2e+05", "1E+11"])
def test_an_id_with_an_exponent_is_refused(spelt):
    with pytest.raises(BadData, match=r"row 3.*rounded"):
        cohort_of(f"patient_id,outcome\n12e45,0\n{spelt},1\n".encode(), [])


@pytest.mark.parametrize(("kind", "bits"), [(pl.Float16, 11), (pl.Float32, 24), (pl.Float64, 53)])
def test_a_float_is_an_id_only_while_it_is_exact(kind, bits):
    def read(number):
        ids, counts = (pl.Series([value], dtype=pl.Float64).cast(kind) for value in (number, 2**bits))
        return cohort_of(parquet_of(patient_id=ids, count=counts, outcome=[1]), ["count"]).table

    table = read(2**bits - 1)
    assert (table.text("patient_id")[0], table.numbers("count")[0]) == (str(2**bits - 1), 2**bits)
    for number in 2**bits + 1, 2 ** (bits + 4) + 1:
        with pytest.raises(BadData, match="rounded"):
            read(number)


def test_an_archive_that_unpacks_past_the_limit_is_refused_unopened():
    content = io.BytesIO(workbook_of(Data=[HEADER]))
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b" " * 2_000_000)
    with pytest.raises(TooLarge, match="unpacks"):
        cohort_of(content.getvalue(), limits=Limits(file_bytes=1_000_000))


def test_a_sheet_with_a_cell_in_its_far_corner_does_not_end_the_process():
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(HEADER)
    book.active["XFD1048576"] = 1
    book.save(content)
    with pytest.raises((TooLarge, BadData), match=r"cohort.csv"):
        cohort_of(content.getvalue())


def test_parquet_types():
    content = parquet_of(
        patient_id=[7.0, 8.0, None],
        site=pl.Series(["a", "NA", None], dtype=pl.Categorical),
        risk=pl.Series([0.7, float("nan"), None], dtype=pl.Float32),
        dose=[Decimal("1.250"), None, None],
        day=pl.Series([MORNING, None, None]).dt.replace_time_zone("Europe/Zurich"),
        nested=[[1], [2], None],
        outcome=[1, 0, None],
    )
    table = cohort_of(content, ["site", "risk", "dose"], columns={"date": "day"}).table
    assert table.text("patient_id").to_list() == ["7", "8"]
    assert table.levels("site").to_list() == ["a", "NA"]
    assert (table.numbers("risk").to_list(), table.numbers("dose")[0]) == ([0.7, None], 1.25)
    assert table.dates("day")[0] == MORNING.replace(hour=6)
    with pytest.raises(BadData, match="'nested' holds List"):
        cohort_of(content, ["nested"])


@pytest.mark.parametrize("limit", [{"rows": 999}, {"file_bytes": 500_000}])
def test_parquet_limits_apply_to_what_it_unpacks_to(limit):
    content = parquet_of(patient_id=["x" * 1000] * 1000, outcome=[1] * 1000)
    assert len(content) < 10_000
    with pytest.raises(TooLarge, match="limit"):
        cohort_of(content, [], limits=Limits(**limit))


@pytest.mark.parametrize("content", [parquet_of(a=[1]), workbook_of(Data=[HEADER])], ids=["parquet", "xlsx"])
def test_a_file_cut_short_is_called_damaged(content):
    with pytest.raises(BadData, match="damaged"):
        cohort_of(content[:-40])


def test_a_decimal_mark_applies_to_text_cells_and_never_to_numbers():
    def read(*cells, **form):
        rows = [[number, "a", cell, 1] for number, cell in enumerate(cells)]
        return cohort_of(workbook_of(Data=[HEADER, *rows]), format=form).table.numbers("risk").to_list()

    assert read("7.500", 950, decimal_mark="comma") == [7500, 950]
    with pytest.raises(BadData, match="row 4: '1,5'"):
        read(1.125, 2.375, "1,5")


def test_whole_decimals_are_the_same_ids_as_integers():
    ids = pl.Series([Decimal("120.00"), Decimal("7.50")], dtype=pl.Decimal(12, 2))
    table = cohort_of(parquet_of(patient_id=ids, site=["a"] * 2, risk=[0.1] * 2, outcome=[1, 0])).table
    assert table.text("patient_id").to_list() == ["120", "7.50"]
