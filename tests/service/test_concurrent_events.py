"""Scores that react to an event which has come already. All the patients are simulated."""

import zlib

import numpy as np
import polars as pl
import pytest

from tests.service.test_hopeful_analyst import APPROVED
from tests.service.test_other_spellings import FAILED_BEFORE, VALUE, study
from tests.service.test_shifted_samples import IN_DAYS
from tests.support.studies import cohort, criterion, firm

pytestmark = pytest.mark.system

DATED = {"columns": {"date": "at"}, "outcome": {"date": "on"}}
ONLY_REACTS = ("met", {"concurrent_events"})
RANKING = {"criteria": firm(), "decision": None}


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
    assert team.analyst.standing(study(team, knowing(*dates), DATED, **RANKING)) == ONLY_REACTS


def test_a_model_that_also_foresees_the_later_events_is_approved(team):
    table = knowing("2024-03-01", "2024-03-01", "2024-06-01", skill=True)
    assert team.analyst.standing(study(team, table, DATED, **RANKING)) == APPROVED


@pytest.mark.parametrize(("accept", "expected"), [([], ONLY_REACTS), (["concurrent_events"], APPROVED)])
def test_a_custodian_can_say_that_a_study_is_of_a_diagnosis(team, accept, expected):
    table = knowing("2024-03-01", "2024-03-01", "2024-03-02", share=0.7 + len(accept) / 100)
    described = DATED | {"standard": {"name": "Diagnosis", "accept": accept}}
    assert team.analyst.standing(study(team, table, described, **RANKING)) == expected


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
        ("all", 0, "last_row", ONLY_REACTS),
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
    assert team.analyst.standing(study(team, table, DATED, design={"records": records}, **RANKING)) == expected


@pytest.mark.parametrize(("records", "days", "warned"), [("last", 3, True), ("max", 3, False), ("last", 1, False)])
def test_a_preview_says_that_the_last_of_several_rows_may_come_too_late(team, records, days, warned):
    table = cohort(200).join(pl.DataFrame({"day": range(1, days + 1)}), how="cross")
    table = table.with_columns(at=pl.date(2024, 3, "day"), on=pl.when(outcome=1).then(pl.date(2024, 3, 4)))
    design = {"records": records, "lead_time": "P1D"}
    preview = team.analyst.preview(team.analyst.model(), team.dataset(table, **DATED), design=design)
    assert any("use records: max" in each for each in preview["warnings"]) == warned


@pytest.mark.parametrize("timed", [1, 650])
def test_some_times_of_day_do_not_turn_the_other_days_into_midnights(team, timed):
    table, row = (
        knowing("2024-03-02", "2024-03-02 08:30", "2024-06-01 08:30", share=0.3 + timed / 1e4),
        pl.int_range(1000),
    )
    timed_at = pl.format("2024-03-02 07:{}", row % 50 + 10)
    table = table.with_columns(at=pl.when(row < timed).then(timed_at).otherwise("at")).filter(
        (row >= timed) | (pl.col("risk") < 0.5)
    )
    assert team.analyst.standing(study(team, table, DATED, **RANKING)) == ONLY_REACTS


@pytest.mark.parametrize("kind", ["binary", "lead time", "continuous"])
def test_any_result_of_the_same_day_may_have_been_known(team, kind):
    rng, table = np.random.default_rng(seed_of(kind)), cohort(1000, seed=seed_of(kind) + 1)
    back, described, parts = pl.Series(rng.random(1000) < 0.45), DATED, {"criteria": firm()}
    if kind == "lead time":
        parts["design"], back = {"lead_time": "PT1H"}, back & (table["outcome"] == 0)
    if kind == "continuous":
        table, described = table.with_columns(outcome=rng.random(1000)), DATED | {"outcome": VALUE | {"date": "on"}}
        parts = {"predictions": {"column": "risk", "scale": "value"}, "decision": None}
        parts["criteria"] = [criterion("mae", "interval", at_most=0.3)]
    table = table.with_columns(
        risk=pl.when(back).then(0.02 + 0.96 * pl.col("outcome")).otherwise(pl.Series(rng.uniform(0.1, 0.9, 1000))),
        at=pl.lit("2024-03-01"),
        on=pl.when(back).then(pl.lit("2024-03-01")).otherwise(pl.lit("2024-03-04")),
    )
    assert team.analyst.standing(study(team, table, described, **parts)) == ONLY_REACTS


def test_dates_that_come_after_the_look_undo_an_approval(team, place):
    table, model = knowing("2024-03-03", "2024-03-03", "2024-06-01"), team.analyst.model()
    first = study(team, table.drop("at", "on"), place, model, **RANKING)
    assert team.analyst.standing(first) == APPROVED
    study(team, table, DATED | place, model, **RANKING)
    assert team.analyst.standing(first) == FAILED_BEFORE


def test_a_copy_of_the_later_events_is_implausible(team):
    table = knowing("2024-03-04", "2024-03-04", "2024-06-01", share=0.04)
    later = (pl.col("on") == "2024-06-01").fill_null(False)
    report = study(team, table.with_columns(risk=pl.col("risk") / 10 + 0.8 * later), DATED, **RANKING)
    assert team.analyst.standing(report) == ("met", {"implausible"})


def test_events_of_the_same_day_do_not_excuse_missing_outcomes(team):
    table = knowing("2024-03-05", "2024-03-05", "2024-06-01", share=0.3)
    against = (pl.col("risk") < 0.5) & ((pl.col("risk") > 0.11) != (pl.col("outcome") == 1))
    table = table.with_columns(outcome=pl.when(~(against & (pl.int_range(pl.len()) % 5 < 2))).then("outcome"))
    report = study(team, table, DATED, design={"missing": "exclude"}, criteria=firm(0.55), decision=None)
    assert report["sensitivity_analyses"][0]["baseline_at_risk"][-1] == "before_outcomes"
    assert team.analyst.standing(report) == ("met", {"missing_outcomes"})


def test_a_placeholder_date_for_those_without_the_event_means_nothing(team):
    on = pl.when(outcome=1).then(pl.lit("2024-06-01")).when(pl.int_range(600) > 10).then(pl.lit("2024-03-01"))
    table = cohort(600).with_columns(at=pl.lit("2024-03-01"), on=on)
    assert team.analyst.standing(study(team, table, DATED, **RANKING)) == APPROVED


def test_a_device_may_be_compared_with_the_laboratory_at_each_visit(team):
    table, rng = cohort(200).join(pl.DataFrame({"month": [1, 2, 3]}), how="cross"), np.random.default_rng(9221)
    value, day = rng.normal(12, 2, 600), pl.date(2024, "month", 5)
    table = table.with_columns(
        outcome=value, risk=value + rng.normal(0, 0.8, 600), at=day, on=pl.when(pl.int_range(600) > 0).then(day)
    )
    parts = {"predictions": {"column": "risk", "scale": "value"}, "decision": None, "design": {"records": "equal"}}
    described, criteria = DATED | {"outcome": VALUE | {"date": "on"}}, [criterion("mae", "interval", at_most=1)]
    assert team.analyst.standing(study(team, table, described, criteria=criteria, **parts)) == APPROVED


def test_ruling_out_nearly_everyone_at_once_is_no_skill(team):
    rng = np.random.default_rng(9301)
    ill = rng.random(2000) < 0.08
    out = ~ill & (rng.random(2000) < 0.93)
    table = cohort(2000, outcome=ill.astype(int), risk=np.where(out, 0.05, 0.9) * rng.random(2000))
    table = table.with_columns(at=pl.lit("2024-03-01"), on=pl.Series(np.where(out, "2024-03-01", "2024-03-20")))
    table = table.with_columns(risk=pl.col("risk") + 0.05 * pl.Series(~out))
    assert team.analyst.standing(study(team, table, DATED, **RANKING)) == ONLY_REACTS


def test_nor_is_knowing_who_had_a_competing_event_at_once(team):
    rng = np.random.default_rng(9302)
    gone, onset = rng.random(1500) < 0.4, np.ceil(rng.exponential(60, 1500))
    table = cohort(1500, risk=rng.uniform(0.2, 0.5, 1500) - 0.2 * gone, t=onset * ~gone, s=1 + gone).drop("outcome")
    described = {"outcome": IN_DAYS | {"competing": ["2"]}}
    assert team.analyst.standing(study(team, table, described, design={"horizon": 30}, **RANKING)) == ONLY_REACTS


def test_a_day_that_was_exported_in_utc_is_still_a_day(team):
    table = knowing("2024-01-14T23:00:00Z", "2024-01-15T08:30:00Z", "2024-06-01T08:30:00Z")
    described = DATED | {"format": {"time_zone": "Europe/Zurich"}}
    assert team.analyst.standing(study(team, table, described, **RANKING)) == ONLY_REACTS


@pytest.mark.parametrize(("at", "warned"), [("2024-03-01 00:00:00", True), ("2024-03-01 00:00:01", False)])
def test_a_preview_says_that_midnight_is_taken_for_its_whole_day(team, at, warned):
    dataset = team.dataset(knowing(at, "2024-03-01 08:30", "2024-06-01 08:30"), **DATED)
    preview = team.analyst.preview(team.analyst.model(), dataset, design={"lead_time": "PT2H"})
    assert any("00:00:01" in each for each in preview["warnings"]) == warned


@pytest.mark.parametrize(("without_event", "expected"), [(True, {"missing_outcomes"}), (False, set())])
def test_after_outcome_may_not_thin_out_the_patients_without_the_event(team, without_event, expected):
    table, early = cohort(1500, seed=9310 + without_event), pl.int_range(1500) % 5 < 2
    on = pl.when(early & (pl.col("outcome") != without_event)).then(pl.lit("2024-02-27"))
    table = table.with_columns(at=pl.lit("2024-03-01"), on=on.when(outcome=1).then(pl.lit("2024-06-01")))
    report = study(team, table, DATED, design={"exclude": ["after_outcome"]}, **RANKING)
    assert team.analyst.standing(report) == ("met", expected)


@pytest.mark.parametrize(
    ("accept", "expected"), [(["concurrent_events"], APPROVED), ([], ("met", {"concurrent_events", "earlier_failure"}))]
)
def test_diagnoses_are_no_failed_tries_for_whoever_accepts_them(team, accept, expected):
    model, described = team.analyst.model(), DATED | {"standard": {"name": "Diagnosis", "accept": accept}}
    for hospital in range(4):
        table = knowing("2024-03-06", "2024-03-06", "2024-03-07", share=0.6 + hospital / 100 + len(accept) / 20)
        report = study(team, table, described, model, **RANKING)
    assert team.analyst.standing(report) == expected


def test_nor_the_sessions_without_the_event_of_patients_who_have_it_at_others(team):
    rng, day = np.random.default_rng(9315), pl.date(2024, 3, pl.col("session") * 3)
    table = cohort(200).join(pl.DataFrame({"session": range(1, 11)}), how="cross")
    table = table.with_columns(outcome=rng.binomial(1, table["risk"]), at=day)
    early = (pl.col("outcome") == 0) & (pl.col("risk") > 0.3)
    table = table.with_columns(on=day + pl.duration(days=pl.when(early).then(-1).otherwise(1)))
    report = study(team, table, DATED, design={"exclude": ["after_outcome"], "records": "all"}, **RANKING)
    assert team.analyst.standing(report) == ("met", {"missing_outcomes"})


@pytest.mark.parametrize(("metric", "share"), [("auroc", 0.6), ("sensitivity", 0.8)])
def test_events_that_had_come_already_may_not_carry_a_model_over_its_bound(team, metric, share):
    table = knowing("2024-03-08", "2024-03-08", "2024-06-01", skill=True, share=share)
    table = table.with_columns(pl.col("risk") + np.random.default_rng(4).uniform(0, 0.1, 1000))
    assert team.analyst.standing(study(team, table, DATED, criteria=firm(0.9, metric=metric))) == ONLY_REACTS


@pytest.mark.parametrize(
    ("metric", "bound", "skill", "expected"),
    [
        ("net_benefit", 0.1, 0.3, ONLY_REACTS),
        ("delta_net_benefit", 0, 0.3, ONLY_REACTS),
        ("net_benefit", 0.1, 2, APPROVED),
    ],
)
def test_utility_may_not_rest_on_events_that_had_come(team, metric, bound, skill, expected):
    rng = np.random.default_rng(seed_of(metric, skill))
    risk, had = 1 / (1 + np.exp(-rng.normal(-1.2, skill, 4000))), rng.random(4000) < 0.15
    table = cohort(4000, at=["2024-03-09"] * 4000).with_columns(
        risk=np.where(had, 0.9, risk), outcome=np.maximum(had, rng.binomial(1, risk))
    )
    on = pl.when(pl.Series(had)).then("at").when(outcome=1).then(pl.lit("2024-06-01"))
    decision = {"threshold": 0.5, "comparator": "treat_all", "rationale": "Alarms are costly"}
    report = study(team, table.with_columns(on=on), DATED, decision=decision, criteria=firm(bound, metric=metric))
    assert team.analyst.standing(report) == expected


def test_events_of_day_0_that_were_foreseen_like_the_others_cost_no_ppv(team):
    table = cohort(4000).rename({"outcome": "s"})
    table = table.with_columns(t=pl.when(s=0).then(40).when(pl.int_range(4000) % 5 < 2).then(0).otherwise(9))
    parts = {"design": {"horizon": 30}, "criteria": firm(0.47, metric="ppv")}
    assert team.analyst.standing(study(team, table, {"outcome": IN_DAYS}, **parts)) == APPROVED
