from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foreseal.schema.errors import BadData
from foreseal.schema.matching import level_key
from foreseal.tables import Table
from tests.tables.files import comparable, table_of


def stored(table):
    return Table.from_bytes(table.to_bytes(), "the cohort")


def moment(text):
    return datetime.fromisoformat(text)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2.5", "+.5", "1e-3", "007"], [1, -2.5, 0.5, 0.001, 7]),
        (["", "NA", "n/a", "NaN", "null", "#N/A", "1"], [None] * 6 + [1]),
        (["0,5", "1,234", "1,5E-3"], [0.5, 1.234, 0.0015]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1\u202f234,5", "\u22123"], [1234.5, -3]),
        (["1'234.5"], [1234.5]),
        (["1.234", "12"], [1.234, 12]),
        (["TRUE", "false", "Yes"], [1, 0, 1]),
    ],
)
def test_numbers(cells, expected):
    assert table_of(x=cells).numbers("x").to_list() == expected


@pytest.mark.parametrize(
    ("cells", "naming"),
    [
        (["1", "high"], "row 3: 'high' is not a number"),
        (["1", "-inf"], "row 3: '-inf' is infinite"),
        (["1e999"], "infinite"),
        (["1", "-"], "not a number"),
        (["1", "12%"], "not a number"),
        (["1", "1 2"], "not a number"),
        (["0.5", "0.25", "0,5"], "row 4.*another decimal mark"),
        (["1,234", "12"], "format.decimal_mark"),
    ],
)
def test_what_is_not_plainly_a_number_is_refused(cells, naming):
    with pytest.raises(BadData, match=f"'cohort.csv', column 'x'.*{naming}"):
        table_of(x=cells).numbers("x")


def test_the_rest_of_the_file_settles_an_ambiguous_number():
    assert table_of(x=["1,234"], y=["0.5"]).numbers("x")[0] == 1234
    assert table_of(x=["1,234"], y=["0,5"]).numbers("x")[0] == 1.234
    assert table_of(";", x=["1,234"]).numbers("x")[0] == 1.234
    assert table_of(form={"decimal_mark": "comma"}, x=["1.234"]).numbers("x")[0] == 1234
    with pytest.raises(BadData, match="decimal_mark"):
        table_of(";", x=["1.234"], y=["0,5"]).numbers("x")
    with pytest.raises(BadData, match="decimal_mark"):
        table_of(";", x=["1.234"] * 3000, y=[*range(2999), "0,5"]).numbers("x")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *(
            (cell, "2024-03-31")
            for cell in (
                *("2024-03-31", "2024/3/31", "20240331", "31.03.2024", "3/31/24", "31-Mar-24", "31MAR2024"),
                *("31 March 2024", "March 31st, 2024", "Sunday, 31 Mar 2024", "31. 3. 2024"),
            )
        ),
        ("2024-03-31T14:05", "2024-03-31T14:05"),
        ("2024-03-31 14:05:09.25", "2024-03-31T14:05:09.25"),
        ("2024-03-31T14:05:09.1234567Z", "2024-03-31T14:05:09.123456"),
        ("2024-03-31T00:30:00+05:30", "2024-03-30T19:00"),
        ("2024-03-31 14:05:00-04", "2024-03-31T18:05"),
        ("3/31/2024 12:05 AM", "2024-03-31T00:05"),
        ("3/31/2024, 2:05:00 p.m.", "2024-03-31T14:05"),
        ("31MAR2024:14:05:00", "2024-03-31T14:05"),
        ("04/04/99", "1999-04-04"),
        ("2024-03", "2024-03-01"),
        ("2024", "2024-01-01"),
    ],
)
def test_dates_as_people_write_them(cell, expected):
    assert table_of(day=[cell, ""]).dates("day").to_list() == [moment(expected), None]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.lists(st.datetimes(moment("1900-01-01"), moment("2100-01-01")), min_size=1, max_size=8),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%d %b %Y %I:%M:%S %p", "%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S"]),
)
def test_dates_agree_with_the_standard_library(moments, layout):
    table = table_of(form={"date_order": "day_first"}, day=[at.replace(tzinfo=UTC).strftime(layout) for at in moments])
    assert table.dates("day").to_list() == [at.replace(microsecond=0) for at in moments]


def test_one_plain_date_or_the_format_settles_the_order():
    assert table_of(day=["03/04/2024", "13/04/2024"]).dates("day")[0] == moment("2024-04-03")
    assert table_of(day=["03/04/2024", "04/13/2024"]).dates("day")[0] == moment("2024-03-04")
    assert table_of(form={"date_order": "month_first"}, day=["03/04/2024"]).dates("day")[0] == moment("2024-03-04")


@pytest.mark.parametrize(
    ("cells", "order", "naming"),
    [
        (["01/01/2024", "03/04/2024"], None, "row 3.*date_order"),
        (["13/04/2024", "14/04/2024", "04/13/2024"], None, "row 4.*another order"),
        (["13/04/2024"], "month_first", "month_first"),
        (["2024-02-30"], None, "not a date"),
        (["2024-02-01 25:00"], None, "not a date"),
        (["2024-02-01 08:00:00", "2024-02-31 08:00:00"], None, "row 3.*not a date"),
        (["24-03-31", "24-04-02"], None, "year first or last"),
        (["45382"], None, "not a date"),
        (["2024-02-01T08:00Z", "2024-02-01T08:00"], None, "row 3.*time zone"),
    ],
)
def test_doubtful_dates_are_refused(cells, order, naming):
    with pytest.raises(BadData, match=naming):
        table_of(form={"date_order": order}, day=cells).dates("day")


def test_levels_merge_as_documents_match_them_and_keep_the_first_spelling():
    cells = ["b", " B ", "1.0", "1", "01", "", "É", "é"]
    levels = table_of(ward=cells).levels("ward").to_list()
    assert levels == ["B", "B", "1", "1", "01", None, "É", "É"]
    assert [level_key(level or "") for level in levels] == list(map(level_key, cells))


def test_compact_storage_loses_no_spelling():
    rng = np.random.default_rng(0)
    measured = [*map(str, rng.random(5000)), "0.10", "007", "0.00001", "NA", "2"]
    columns = {"measured": measured, "worded": [*measured[:-2], " 2 ", "high"], "few": rng.choice(["01", "1"], 5005)}
    table = stored(table_of(**columns))
    for name, cells in columns.items():
        assert table.text(name).to_list() == [None if cell == "NA" else cell.strip() for cell in cells]
    assert table.numbers("measured").tail(5).to_list() == [0.1, 7, 1e-5, None, 2]
    assert len(table_of(x=measured).to_bytes()) < 0.8 * len(table_of(x=columns["worded"]).to_bytes())


def test_a_stored_table_names_the_row_but_not_the_cell_or_the_file():
    with pytest.raises(BadData) as caught:
        stored(table_of(x=["1", "HIV"])).numbers("X")
    assert str(caught.value).startswith("the cohort, column 'X', row 3: the value is not a number;")


def test_content_is_comparable_across_ways_of_saving_it():
    one = table_of(n=["0.50", "7"], mixed=["1.5", "High"], day=["2024-03-31", ""])
    other = table_of(";", n=["0,5", "007"], mixed=["1,5", "HIGH "], day=["31.03.2024", "NA"])
    for column in ("n", "mixed", "day"):
        assert [part.to_list() for part in comparable(one, column)] == [p.to_list() for p in comparable(other, column)]
    assert [part.to_list() for part in comparable(one, "mixed")] == [[1.5, None], [None, "high"]]


def test_polars_spells_floats_as_it_did_when_cells_were_stored():
    """A long numeric column is stored as floats. Were they spelt otherwise, stored ids and levels would change."""
    spelt = ["100000.0", "0.1", "-2.5", "0.00001", "1e-7", "123456789012345.0", "1e+16", "0.30000000000000004"]
    assert pl.Series(spelt).cast(pl.Float64).cast(pl.String).to_list() == spelt
