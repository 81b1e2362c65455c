"""An outcome that is a cut of another is no new question. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest

from foreseal.integrity.linkage.outcome_agreement import RowOutcomes, agreement
from tests.service.test_hopeful_analyst import APPROVED
from tests.service.test_series import add, look, stages
from tests.support.driver import check, refused
from tests.support.studies import cohort, criterion, firm

TIMED = {"kind": "time_to_event", "time": "time", "status": "status", "event": "1", "censored": "0", "unit": "years"}


def onsets(rng, risk):
    return rng.exponential(1 / -np.log1p(-risk))


def followed(times, until):
    return pl.DataFrame({"time": np.minimum(times, until), "status": (times <= until).astype(np.uint8)})


def compared(first, second):
    patients = np.arange(len(first), dtype=np.uint64)
    pairs, ids = pl.DataFrame({"patient": patients, "other": patients}), pl.Series(patients).cast(pl.String)
    undated = pl.Series(dtype=pl.Datetime).clear(len(first))
    sides = RowOutcomes(patients, first, undated), RowOutcomes(patients, second, undated)
    assert agreement(*sides, pairs, ids) == agreement(*sides[::-1], pairs, ids)
    return agreement(*sides, pairs, ids)


def forms(rng, risk, entry):
    """One draw of each patient's onset, as several datasets would record it."""
    times = onsets(rng, risk)
    return {
        "by one year": pl.DataFrame({"event": times <= 1}),
        "free at one year": pl.DataFrame({"event": times > 1}),
        "first extract": followed(times, entry),
        "later extract": followed(times, entry + 8),
        "later, in days": followed(times, entry + 8).with_columns((pl.col("time") * 365.25).round()),
        "value": pl.DataFrame({"value": -np.log(times)}),
    }


NESTED = [
    ("by one year", "later extract"),
    ("free at one year", "later, in days"),
    ("first extract", "later extract"),
    ("first extract", "later, in days"),
    ("by one year", "value"),
    ("free at one year", "value"),
]


@pytest.mark.parametrize("patients", [150, 3000])
@pytest.mark.parametrize("seed", range(5))
def test_a_cut_is_recognised_and_another_draw_from_the_same_risks_is_not(seed, patients):
    rng = np.random.default_rng(seed)
    risk, entry = cohort(patients, seed)["risk"].to_numpy(), rng.uniform(0.2, 1.5, patients)
    ours, others = forms(rng, risk, entry), forms(rng, risk, entry)
    assert {compared(ours[first], ours[second]) for first, second in NESTED} == {"nested"}
    assert {compared(first, second) for first in ours.values() for second in others.values()} <= {
        "unknown",
        "unrelated",
    }


def test_two_files_that_were_sorted_are_not_nested():
    rng = np.random.default_rng(1)
    first, second = (np.sort(rng.exponential(3, 500)) for _ in range(2))
    assert compared(pl.DataFrame({"event": first <= 1}), followed(second, 5)) == "unknown"


def both_forms(team, seed):
    table = cohort(500, seed)
    times = onsets(np.random.default_rng(seed), table["risk"].to_numpy())
    binary = team.dataset(table.with_columns(outcome=(times <= 1).astype(int)))
    return binary, team.dataset(table.hstack(followed(times, 9)), outcome={"name": "time to relapse", **TIMED})


def test_the_same_outcome_as_a_time_to_event_is_a_second_look(team):
    analyst, (binary, timed) = team.analyst, both_forms(team, 7001)
    assert analyst.evaluate(analyst.plan(analyst.model(), binary, criteria=firm(0.95)))["verdict"] == "not_met"
    with refused(409, "not_independent", naming="before this plan was frozen"):
        analyst.unblind(analyst.plan(analyst.model(), timed, criteria=firm(), design={"horizon": 1}))
    with refused(422, naming="same patients"):
        team.custodian.declare(timed, binary)


def test_both_forms_are_independent_if_both_plans_came_first(team):
    analyst, (binary, timed) = team.analyst, both_forms(team, 7002)
    first = analyst.plan(analyst.model(), binary, criteria=firm())
    second = analyst.plan(analyst.model(), timed, criteria=firm(), design={"horizon": 1})
    reports = [analyst.evaluate(plan) for plan in (first, second)]
    assert [analyst.standing(each) for each in reports] == [APPROVED, APPROVED]
    assert check(reports[1], "prior_exposure")["status"] == "noted"


def test_a_look_at_the_other_form_does_not_stop_a_study_in_stages(team):
    analyst, (binary, timed) = team.analyst, both_forms(team, 7003)
    staged = analyst.plan(analyst.model(), binary, **stages(0.74, patients=3000))
    other = analyst.plan(analyst.model(), timed, criteria=firm(), design={"horizon": 1})
    assert look(team, staged)["verdict"] == "continue"
    analyst.evaluate(other)
    add(team, binary, cohort(2500))
    assert analyst.standing(look(team, staged)) == APPROVED


def test_a_later_episode_of_a_stable_measurement_is_new(team, place):
    analyst, rng = team.analyst, np.random.default_rng(4)
    size = rng.normal(28, 5, 400)
    table, fields = cohort(400, 7004).with_columns(risk=size + rng.normal(0, 4, 400)), {"columns": {"date": "day"}}
    value = {"name": "BMI", "kind": "continuous", "column": "outcome", "unit": "kg/m2"}
    first = team.dataset(table.with_columns(outcome=size, day=pl.lit("2024-03-01")), outcome=value, **fields, **place)
    parts = {"predictions": {"column": "risk", "scale": "value"}, "decision": None}
    analyst.evaluate(analyst.plan(analyst.model(), first, criteria=[criterion("mae", at_most=9)], **parts))
    for day, drift, status in (("2026-03-01", 1, "noted"), ("2024-03-01", 1, "failed"), ("2024-03-02", 0, "failed")):
        now = size + rng.normal(0, drift, 400)
        obese = cohort(400, 7004).with_columns(outcome=(now >= 30).astype(int), day=pl.lit(day))
        preview = analyst.preview(analyst.model(), team.dataset(obese, outcome={"name": "obese"}, **fields, **place))
        assert check(preview, "prior_exposure")["status"] == status


def test_a_duration_agrees_with_the_same_numbers_as_times_but_not_with_who_died():
    times = np.random.default_rng(2).exponential(5, 200)
    assert compared(pl.DataFrame({"value": times}), followed(times, 99)) == "agree"
    assert compared(pl.DataFrame({"value": times}), followed(times, 4)) == "nested"
    died = pl.DataFrame({"time": times, "status": np.where(np.arange(200) % 7, 2, 1)})
    assert compared(pl.DataFrame({"value": times}), died) == "unknown"


@pytest.mark.parametrize("step", [1, 7, 30])
def test_two_events_of_one_stay_are_not_nested_however_coarse_their_times(step):
    rng = np.random.default_rng(step)
    for _ in range(10):
        frailty, stay = rng.lognormal(0, 1, 500), np.ceil(rng.exponential(6, 500))
        first, second = (followed(rng.exponential(20 / frailty), stay) for _ in range(2))
        coarse = (pl.col("time") / step).ceil()
        assert compared(first.with_columns(coarse), second.with_columns(coarse)) in ("unknown", "unrelated")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shared_censoring", [True, False])
def test_two_milestones_whose_times_bunch_together_are_two_outcomes(shared_censoring, seed):
    rng = np.random.default_rng(seed)
    lost = np.where(rng.random((2, 800)) < 0.06, 1, 30)
    first, second = (followed(rng.integers(2, 5, 800), lost[0 if shared_censoring else at]) for at in range(2))
    assert (compared(first, second), compared(first, first)) == ("unrelated", "agree")


def test_sets_of_any_size_leave_room_for_a_declaration():
    matched = pl.DataFrame({"event": np.arange(31 * 40) % 31 == 0})
    assert compared(matched, matched) == "agree_or_matched"


@pytest.mark.parametrize(
    ("form", "status"), [("change", "failed"), ("out of range", "failed"), ("another visit", "noted")]
)
def test_a_value_is_seen_in_its_change_from_baseline_and_in_its_range(team, place, form, status):
    table = cohort(600)
    rng, value = np.random.default_rng(table["outcome"].sum()), pl.col("outcome")
    table = table.with_columns(before=rng.normal(140, 12, 600).round(1))
    first, later = (table.with_columns(outcome=(pl.col("before") + rng.normal(0, 9, 600)).round(1)) for _ in range(2))
    described = place | {
        "usable": ["risk", "before"],
        "outcome": {"kind": "continuous", "column": "outcome", "unit": "mmHg"},
    }
    parts = {"predictions": {"column": "before", "scale": "value"}, "decision": None}
    parts["criteria"] = [criterion("mae", "interval", at_most=7)]
    team.analyst.evaluate(team.analyst.plan(team.analyst.model(), team.dataset(first, **described), **parts))
    if form == "out of range":
        again, outcome, parts = first.with_columns(outcome=(~value.is_between(125, 160)).cast(int)), {}, {}
    else:
        again, outcome = (
            (first if form == "change" else later).with_columns(value - pl.col("before")),
            described["outcome"],
        )
    dataset = team.dataset(again, **described | {"outcome": outcome | {"name": form}})
    assert check(team.analyst.preview(team.analyst.model(), dataset, **parts), "prior_exposure")["status"] == status


def test_the_largest_numbers_in_a_usable_column_stop_no_comparison():
    rng, patients = np.random.default_rng(5), np.arange(100, dtype=np.uint64)
    huge, undated = (
        pl.Series([1.7e308] * 8 + [None] * 8 + [*range(84)], strict=False),
        pl.Series(dtype=pl.Datetime).clear(100),
    )
    sides = (
        RowOutcomes(patients, pl.DataFrame({"value": rng.random(100)}), undated, lambda rows: [huge[rows]])
        for _ in "ab"
    )
    pairs = pl.DataFrame({"patient": patients, "other": patients})
    assert agreement(*sides, pairs, pl.Series(patients).cast(pl.String)) in ("unknown", "unrelated")


def test_a_peak_is_a_cut_of_the_values_that_it_came_from(team):
    rng = np.random.default_rng(9470)
    levels = pl.concat([cohort(300).select("id")] * 4).with_columns(risk=rng.normal(9, 2, 1200))
    levels = levels.with_columns(outcome=pl.col("risk") + rng.normal(0, 1, 1200))
    parts = {"predictions": {"column": "risk", "scale": "value"}, "decision": None}
    parts["criteria"] = [criterion("mae", "interval", at_most=2)]

    def look(table, name, **design):
        dataset = team.dataset(table, outcome={"kind": "continuous", "column": "outcome", "unit": "mg", "name": name})
        return team.analyst.evaluate(team.analyst.plan(team.analyst.model(), dataset, design=design, **parts))

    look(levels, "level", records="all")
    peaks = levels.group_by("id").agg(pl.col("risk").mean(), pl.col("outcome").max())
    assert check(look(peaks, "peak level"), "prior_exposure")["status"] == "failed"
