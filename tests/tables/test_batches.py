"""A batch joined to a cohort. Each cell must keep the meaning that it has in its own file."""

from dataclasses import replace
from datetime import date, datetime

import pytest

from foreseal.schema.errors import BadData
from foreseal.tables import Table, read_outcomes
from foreseal.tables.batches import with_batch
from tests.tables.files import LIMITS, cohort_of, csv_of, dataset, parquet_of, source

DATED = {"usable": [], "columns": {"date": "seen"}}


def stored(cohort):
    return replace(cohort, table=Table.from_bytes(cohort.table.to_bytes(), "the cohort"))


def joined(*files, usable=("risk",), **fields):
    """As the service does it: what has come so far is stored, and read again for each batch."""
    whole, *batches = (cohort_of(file, usable, **fields) for file in files)
    for batch in batches:
        whole = with_batch(stored(whole), batch, dataset(usable, **fields))
    return stored(whole)


def rows(ids, separator=",", outcome="10", **columns):
    return csv_of({"patient_id": list(ids), **columns, "outcome": list(outcome)}, separator)


@pytest.mark.parametrize("order", [1, -1])
def test_decimal_commas_meet_decimal_points(order):
    # Alone in a file with points, 1.250 is a fraction. Beside decimal commas it is over a thousand.
    commas, points = rows("AB", ";", risk=["0,5", "1.250"]), rows("CD", risk=["0.25", "1.250"])
    whole = joined(*[commas, points][::order], rows("EF", risk=["3", ""]))
    first, second = [[0.5, 1250], [0.25, 1.25]][::order]
    assert whole.table.numbers("risk").to_list() == [*first, *second, 3, None]


def test_day_first_dates_meet_iso_dates():
    whole = joined(rows("AB", seen=["03/04/2024", "25/04/2024"]), rows("CD", seen=["2024-05-06", "2024-07"]), **DATED)
    days = [date(2024, 4, 3), date(2024, 4, 25), date(2024, 5, 6)]
    assert whole.table.dates("seen").dt.date().to_list() == [*days, date(2024, 7, 1)]
    assert whole.table.latest("seen").dt.date().to_list() == [*days, date(2024, 7, 31)]


def test_day_first_dates_meet_month_first_dates():
    files = rows("AB", seen=["03/04/2024", "25/04/2024"]), rows("CD", seen=["03/04/2024", "04/25/2024"])
    assert joined(*files, **DATED).table.dates("seen").dt.month().to_list() == [4, 4, 3, 4]


def test_a_time_zone_in_only_one_file_is_refused():
    files = rows("AB", seen=["2024-05-06 10:00"] * 2), rows("CD", seen=["2024-05-06 10:00Z"] * 2)
    with pytest.raises(BadData, match="time zone in only one"):
        joined(*files, **DATED)


def test_parquet_follows_csv():
    first = rows(["1", "2"], risk=["0.5", "NA"], ward=["NA", "b"], seen=["2024-01-02", "2024-01-03"])
    times = [datetime.fromisoformat("2024-02-01 09:30")] * 2
    later = parquet_of(patient_id=[3, 4], risk=[1.234, None], ward=["NA", "B"], seen=times, outcome=[0, 1])
    whole = joined(first, later, usable=["risk", "ward"], columns={"date": "seen"})
    assert whole.table.text("patient_id").to_list() == ["1", "2", "3", "4"]
    assert whole.table.numbers("risk").to_list() == [0.5, None, 1.234, None]
    assert whole.table.levels("ward").to_list() == [None, "B", "NA", "B"]  # NA is a level in Parquet
    assert whole.table.dates("seen").dt.strftime("%m-%d %H").to_list() == ["01-02 00", "01-03 00", *["02-01 09"] * 2]
    assert whole.outcomes.values.rows["event"].to_list() == [True, False, False, True]


def test_outcomes_from_a_file_of_their_own_are_put_row_for_row():
    document = dataset(["risk"], outcomes_follow=True)
    first = cohort_of(csv_of({"patient_id": list("ABC"), "risk": [1, 2, 3]}), ["risk"], outcomes_follow=True)
    outcomes = read_outcomes(source(rows("CA")), document, LIMITS)
    whole = with_batch(replace(first, outcomes=outcomes), cohort_of(rows("DE", risk=[4, 5]), ["risk"]), document)
    assert whole.outcomes.values.rows["event"].to_list() == [False, None, True, True, False]
    assert whole.outcomes.index.locate(whole.table, document).to_list() == [0, None, 2, 3, 4]


@pytest.mark.parametrize("again", ["1000", "1e+03", "1000.0"])
def test_a_patient_whom_the_cohort_has_is_refused(again):
    with pytest.raises(BadData, match=r"row 3: .* is a patient whom the dataset has already"):
        joined(rows(["1000", "1001"], risk=[1, 2]), rows(["1002", again], risk=[1, 2]))


def test_a_new_patient_may_have_several_rows():
    whole = joined(rows("AA", risk=[1, 2]), rows("BB", risk=[3, 4]))
    assert (whole.patients, whole.table.codes("patient_id").to_list()) == (2, [0, 0, 1, 1])


def test_an_id_keeps_its_key_whatever_the_other_file_writes():
    # Where every id ends in .000 it is a fraction of zeros. Among other ids it would be a thousands separator.
    whole = joined(rows(["12.000", "13.000"], risk=[1, 2]), rows(["14", "15"], risk=[3, 4]))
    assert whole.table.keys("patient_id").to_list() == ["12", "13", "14", "15"]


def test_codes_that_look_like_numbers_keep_their_zeros():
    whole = joined(rows("AB", code=["1.10", "1.1"]), rows("CD", code=["1.10", "2.5"]), usable=["code"])
    assert whole.table.levels("code").to_list() == ["1.10", "1.1", "1.10", "2.5"]
