from datetime import datetime

import polars as pl

from foreseal.tables.outcome_values import OutcomeValues


def test_outcomes_that_were_stored_without_an_onset_are_given_that_of_their_day():
    day, instant = map(datetime.fromisoformat, ["2024-03-01", "2024-03-02 08:30"])
    ends = [day.replace(hour=23, minute=59, second=59, microsecond=999_999), instant, None]
    stored = OutcomeValues(pl.DataFrame({"event": [True, True, False], "outcome_date": ends})).to_bytes()
    rows = OutcomeValues.from_bytes(stored).rows
    assert (rows["outcome_date"].to_list(), rows["outcome_onset"].to_list()) == (ends, [day, instant, None])
