"""Scores that react to an event which has come already. All the patients are simulated."""

import zlib

import numpy as np
import polars as pl
import pytest

from tests.service.test_hopeful_analyst import APPROVED
from tests.service.test_other_spellings import study
from tests.support.studies import cohort, firm

DATED = {"columns": {"date": "at"}, "outcome": {"date": "on"}}
ONLY_REACTS = ("met", {"concurrent_events"})


def seed_of(*design):
    """Each design needs patients of its own."""
    return zlib.crc32(repr(design).encode())


def knowing(at, already, later, *, skill=False, share=0.25):
    """The score is high for those who have had the event. Without `skill`, it is noise for the others."""
    table = cohort(1000, seed=(seed := seed_of(at, already, later, skill, share)))
    had = pl.Series(np.random.default_rng(seed + 1).random(1000) < share)
    risk = pl.col("risk") if skill else pl.col("risk").shuffle(seed=1)
    table = table.with_columns(outcome=pl.max_horizontal("outcome", had.cast(int)), risk=0.4 * risk + 0.5 * had)
    on = pl.when(had).then(pl.lit(already, pl.String)).when(pl.col("outcome") == 1).then(pl.lit(later))
    return table.with_columns(at=pl.lit(at), on=on)


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-03-01", "2024-03-01", "2024-06-01"),
        ("2024-03-01", "2024-03-01 08:30", "2024-06-01 08:30"),
        ("2024-03-20", "2024-03", "2024-06"),
        ("2024-03", "2024-03-02", "2024-06-01"),
        ("2024-11-20", "2024", "2025"),
        ("2024-03-01", None, "2024-06-01"),
    ],
)
def test_knowing_an_event_that_may_have_come_is_no_skill(team, dates):
    assert team.analyst.standing(study(team, knowing(*dates), DATED, criteria=firm())) == ONLY_REACTS


def test_a_model_that_also_foresees_the_later_events_is_approved(team):
    table = knowing("2024-03-01", "2024-03-01", "2024-06-01", skill=True)
    assert team.analyst.standing(study(team, table, DATED, criteria=firm())) == APPROVED


@pytest.mark.parametrize(("accept", "expected"), [([], ONLY_REACTS), (["concurrent_events"], APPROVED)])
def test_a_custodian_can_say_that_a_study_is_of_a_diagnosis(team, accept, expected):
    table = knowing("2024-03-01", "2024-03-01", "2024-03-02", share=0.7 + len(accept) / 100)
    described = DATED | {"standard": {"name": "Diagnosis", "accept": accept}}
    assert team.analyst.standing(study(team, table, described, criteria=firm())) == expected


def test_an_event_of_the_same_month_gave_no_warning(team):
    table = knowing("2024-03-21", "2024-03", "2024-06")
    report = study(team, table, DATED, design={"lead_time": "PT6H"})
    assert report["sample"]["too_late"] == (table["on"] == "2024-03").sum()


@pytest.mark.parametrize(
    ("records", "days_ahead", "labelled", "expected"),
    [
        ("max", 0, "every_row", ONLY_REACTS),
        ("max", 0, "last_row", ONLY_REACTS),
        ("mean", 0, "every_row", ONLY_REACTS),
        ("last", 0, "every_row", ONLY_REACTS),
        ("max", 1, "every_row", APPROVED),
        ("max", 1, "last_row", APPROVED),
    ],
)
def test_a_daily_score_has_to_rise_before_the_day_of_the_event(team, records, days_ahead, labelled, expected):
    rng, day, last = np.random.default_rng(seed_of(records, days_ahead, labelled)), pl.col("day"), pl.col("stay")
    stays = cohort(700, stay=rng.integers(2, 6, 700), ill=rng.random(700) < 0.3)
    table = stays.join(pl.DataFrame({"day": range(1, 6)}), how="cross").filter(day <= last)
    marked = pl.col("ill") & ((day == last) | (labelled == "every_row"))
    table = table.with_columns(
        risk=pl.Series(rng.uniform(0, 0.5, len(table))) + 0.3 * (pl.col("ill") & (day >= last - days_ahead)),
        outcome=marked.cast(int),
        at=pl.date(2024, 3, day),
        on=pl.when(marked).then(pl.date(2024, 3, last)),
    )
    assert team.analyst.standing(study(team, table, DATED, design={"records": records}, criteria=firm())) == expected
