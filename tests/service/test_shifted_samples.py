"""Designs that move the analysed sample away from the cohort, on simulated patients."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests.service.test_hopeful_analyst import APPROVED, BENEFIT, TRIAL, noise
from tests.support.driver import refused
from tests.support.studies import cohort, criterion, external, firm

ARMS_ONLY = {"predictions": None, "decision": None}
CLAIM = {"name": "Ours", "claims": ["demonstrated_benefit"], "separate_custodian": True}
IN_DAYS = {"kind": "time_to_event", "time": "t", "status": "s", "event": "1", "censored": "0", "unit": "days"}
START = datetime.fromisoformat("2025-01-01")


def trial(team, table, usable=("arm",), arms=TRIAL, development=None, **fields):
    tried = external()
    dataset = team.dataset(table, usable=usable, columns={"trial": arms | {"model_sha256": tried["sha256"]}}, **fields)
    return team.analyst.model(tried, development=development), dataset


def noise_on_admission(team, patients, days):
    """A row for each patient and day, under a standard that asks for the first."""
    rng = np.random.default_rng(6)
    table = pl.concat(patients.with_columns(day=day, at=START + timedelta(days=day)) for day in range(days))
    dice = pl.Series(rng.uniform(0.01, 0.99, table.height))
    table = table.with_columns(risk=pl.when(pl.col("day") == 0).then(dice).otherwise("risk"))
    standard = {"name": "Ours", "criteria": [{"metric": "auroc", "at_least": 0.65}], "settings": {"records": "first"}}
    return table, team.dataset(table, columns={"date": "at", "record_id": "day"}, standard=standard)


def test_a_trial_shows_no_benefit_by_leaving_out_outcomes_below_a_limit(team):
    rng, arm = np.random.default_rng(1), np.arange(600) % 2
    # Viral load. Under usual care 60% are suppressed, and under the model 10%.
    suppressed = rng.uniform(size=600) < np.where(arm, 0.1, 0.6)
    load = np.where(arm, rng.normal(300, 40, 600), rng.normal(340, 40, 600))
    text = [("<20" if s else f"{v:.1f}") for s, v in zip(suppressed, load, strict=True)]
    table = pl.DataFrame({"id": [f"V{n}" for n in range(600)], "arm": arm, "outcome": text})
    model, dataset = trial(team, table, outcome={"kind": "continuous", "column": "outcome", "unit": "copies"})
    criteria, design = [criterion("mean_difference", "interval", at_most=0)], {"trial": TRIAL, "below_limit": "exclude"}
    report = team.analyst.evaluate(team.analyst.plan(model, dataset, design=design, criteria=criteria, **ARMS_ONLY))
    assert team.analyst.standing(report) == ("met", {"weak_criteria", "unexamined_trial", "missing_outcomes"})


def test_a_trial_shows_no_benefit_by_weighting_rows_away(team):
    table = cohort(1200, seed=401).with_columns(arm=pl.int_range(pl.len()) % 2)  # the model changes no outcome
    lot = pl.Series(np.random.default_rng(2).uniform(size=1200))
    seen = pl.when(pl.col("arm") == 1).then(pl.col("risk") > 0.3).otherwise(lot < 0.3)
    table = table.with_columns(reviewed=pl.when(seen).then(pl.lit("yes")).otherwise(pl.lit("no")))
    model, dataset = trial(team, table, usable=["arm", "reviewed"])
    design = {"trial": TRIAL, "target_population": {"column": "reviewed", "shares": {"no": 0.999, "yes": 0.001}}}
    report = team.analyst.evaluate(team.analyst.plan(model, dataset, design=design, criteria=BENEFIT, **ARMS_ONLY))
    assert "weak_criteria" in team.analyst.standing(report)[1]


def test_a_lax_trial_plan_does_not_excuse_missing_outcomes(team):
    table = cohort(1000, seed=402).with_columns(arm=pl.int_range(pl.len()) % 2)  # the model changes no outcome
    lost = (pl.col("arm") == pl.col("outcome")) & (pl.int_range(pl.len()) % 4 < 2)
    model, dataset = trial(team, table.with_columns(outcome=pl.when(~lost).then("outcome")))
    criteria, design = [criterion("risk_difference", "interval", at_most=0.6)], {"trial": TRIAL, "missing": "exclude"}
    report = team.analyst.evaluate(team.analyst.plan(model, dataset, design=design, criteria=criteria, **ARMS_ONLY))
    assert "missing_outcomes" in team.analyst.standing(report)[1]


def test_a_spare_criterion_on_arms_does_not_excuse_missing_outcomes(team):
    table = noise(600, 403).with_columns(sex=(pl.int_range(pl.len()) // 2) % 2)
    agrees = (pl.col("risk") > 0.25) == (pl.col("outcome") == 1)
    gappy = table.with_columns(outcome=pl.when(agrees | (pl.int_range(pl.len()) % 2 == 0)).then("outcome"))
    criteria = [criterion("specificity", "interval", at_least=0.1), criterion("risk_difference", at_most=0.9)]
    design = {"missing": "exclude", "trial": TRIAL | {"column": "sex", "randomised": False}}
    dataset = team.dataset(gappy, usable=["risk", "sex"])
    report = team.analyst.evaluate(team.analyst.plan(team.analyst.model(), dataset, criteria=criteria, design=design))
    assert "missing_outcomes" in team.analyst.standing(report)[1]


def test_a_spare_point_criterion_does_not_excuse_missing_outcomes(team):
    analyst, table, model = team.analyst, cohort(1500, seed=413), team.analyst.model()
    lost = (pl.col("risk") < 0.1) & (pl.int_range(pl.len()) % 5 < 3)  # those whom the model calls safe
    dataset = team.dataset(table.with_columns(outcome=pl.when(~lost).then("outcome")))
    parts = {"decision": {"threshold": 0.1, "comparator": "treat_all", "rationale": "As asked"}}
    useful = criterion("net_benefit", "interval", at_least=0.01)
    plans = [
        analyst.plan(model, dataset, design={"missing": "exclude"}, criteria=[useful, *spare], **parts)
        for spare in ([], [criterion("auroc", at_least=0.3)])
    ]
    assert [analyst.standing(analyst.evaluate(each))[1] for each in plans] == [{"missing_outcomes"}] * 2


def test_a_tenth_of_the_rows_is_not_half_of_the_patients(team):
    rng = np.random.default_rng(5)
    patients = cohort(500, seed=404, dice=rng.uniform(0.01, 0.99, 500), stay=np.where(np.arange(500) < 50, 50, 1))
    table = patients.with_columns(hour=pl.int_ranges("stay")).explode("hour")
    table = table.with_columns(at=START + pl.duration(hours="hour"), visit=pl.int_range(pl.len()))
    standard = {"name": "Ours", "criteria": [{"metric": "auroc", "at_least": 0.6}], "settings": {"records": "first"}}
    dataset = team.dataset(table, columns={"date": "at", "record_id": "visit"}, standard=standard)
    # Blind to outcomes: short stays on whom the dice disagree with a known risk score get no prediction.
    kept = table.filter((pl.col("stay") > 1) | ((pl.col("dice") > 0.5) == (pl.col("risk") > 0.27)))
    given = {"file": team.analyst.upload(kept.select("id", "visit", "dice")), "column": "dice", "scale": "probability"}
    design = {"records": "first", "missing": "exclude"}
    plan = team.analyst.plan(team.analyst.model(), dataset, predictions=given, design=design, criteria=firm())
    assert "missing_predictions" in team.analyst.standing(team.analyst.evaluate(plan))[1]


def test_a_unit_does_not_change_what_a_standards_records_means(team):
    _, dataset = noise_on_admission(team, cohort(300, seed=405), days=5)
    with refused(422, naming="design.unit"):
        team.analyst.plan(
            team.analyst.model(), dataset, design={"records": "first", "unit": "day"}, criteria=firm(0.65)
        )


def test_target_shares_do_not_make_a_subgroup_the_whole_cohort(team):
    table = cohort(800, seed=406).with_columns(
        ward=pl.when(pl.int_range(pl.len()) < 120).then(pl.lit("a")).otherwise(pl.lit("b"))
    )
    table = table.with_columns(risk=pl.when(pl.col("ward") == "a").then("risk").otherwise(1 - pl.col("risk")))
    design = {"target_population": {"column": "ward", "shares": {"a": 0.9999, "b": 0.0001}}}
    dataset = team.dataset(table, usable=["risk", "ward"])
    report = team.analyst.evaluate(team.analyst.plan(team.analyst.model(), dataset, design=design, criteria=firm()))
    assert team.analyst.standing(report) == ("met", {"no_better_than_chance"})


def test_late_rows_do_not_vouch_for_the_highest_of_many_random_numbers(team):
    rng, rows = np.random.default_rng(7), []
    for n in range(400):
        hours = 1 + int(rng.geometric(0.15))
        event = int(rng.uniform() < 1 - 0.94**hours)
        onset = START + timedelta(hours=hours) if event else None
        rows += [(f"L{n}", START + timedelta(hours=h), rng.uniform(0.01, 0.9), event, onset) for h in range(hours)]
        rows += (
            [(f"L{n}", onset - timedelta(minutes=5), 0.99, event, onset)] if event and n % 4 else []
        )  # it often sees the onset
    table = pl.DataFrame(rows, schema=["id", "at", "risk", "outcome", "onset"], orient="row", infer_schema_length=None)
    dataset = team.dataset(table, columns={"date": "at"}, outcome={"date": "onset"})
    design = {"records": "max", "lead_time": "PT30M"}
    report = team.analyst.evaluate(team.analyst.plan(team.analyst.model(), dataset, design=design, criteria=firm(0.55)))
    assert team.analyst.standing(report) == ("met", {"no_better_than_chance"})


def test_no_follow_up_at_all_is_a_missing_outcome(team):
    rng, found = np.random.default_rng(9), []
    outcome = {"kind": "time_to_event", "time": "t", "status": "s", "event": "1", "censored": "0", "unit": "years"}
    for number, mark in enumerate((None, 0.001)):
        risk, time = rng.uniform(0.01, 0.99, 800), rng.exponential(3, 800)  # the model is noise
        lost = ((risk > 0.5) != (time < 1)) & (rng.uniform(size=800) < 0.6)
        ids = [f"T{number}-{n}" for n in range(800)]
        table = pl.DataFrame({"id": ids, "risk": risk, "t": np.minimum(time, 2), "s": (time < 2) * 1, "lost": lost})
        table = table.with_columns(
            t=pl.when("lost").then(mark).otherwise("t"), s=pl.when("lost").then(0).otherwise("s")
        ).drop("lost")
        design = {"horizon": 1, "missing": "exclude"}
        plan = team.analyst.plan(
            team.analyst.model(), team.dataset(table, outcome=outcome), design=design, criteria=firm()
        )
        report = team.analyst.evaluate(plan)
        found.append(team.analyst.standing(report)[1])
    assert found == [{"missing_outcomes"}] * 2


def test_the_highest_of_many_random_values_does_not_beat_chance(team):
    rng = np.random.default_rng(11)
    ids = np.repeat([f"W{n}" for n in range(300)], rng.geometric(0.15, 300))
    table = pl.DataFrame({"id": ids, "risk": rng.normal(9, 1, len(ids)), "outcome": rng.normal(9, 1, len(ids))})
    dataset = team.dataset(table, outcome={"kind": "continuous", "column": "outcome", "unit": "mg"})
    parts = {"predictions": {"column": "risk", "scale": "value"}, "decision": None, "design": {"records": "max"}}
    plan = team.analyst.plan(team.analyst.model(), dataset, criteria=[criterion("mae", "interval", at_most=5)], **parts)
    assert team.analyst.standing(team.analyst.evaluate(plan))[1] == {"no_better_than_chance"}


def test_an_honest_hourly_alarm_is_approved(team):
    rng, n, hours = np.random.default_rng(8), 300, 24
    event = rng.binomial(1, 0.25, n)
    risk = rng.uniform(0.02, 0.2, (n, 1)) + rng.uniform(0, 0.05, (n, hours))
    spikes = rng.uniform(size=n) < np.where(event, 0.9, 0.05)  # it rises in the last hours before the event
    risk[spikes, -2:] = rng.uniform(0.5, 0.9, (spikes.sum(), 2))
    ids = np.repeat([f"H{k}" for k in range(n)], hours)
    table = pl.DataFrame({"id": ids, "risk": risk.ravel(), "outcome": np.repeat(event, hours)})
    table = table.filter(pl.Series((np.arange(hours) >= rng.integers(0, hours - 1, (n, 1))).ravel()))  # unequal stays
    plan = team.analyst.plan(team.analyst.model(), team.dataset(table), design={"records": "max"}, criteria=firm(0.8))
    assert team.analyst.standing(team.analyst.evaluate(plan)) == APPROVED


def test_a_trial_with_a_few_development_patients_is_told_its_way_on(team):
    table = cohort(800, seed=409).with_columns(arm=pl.int_range(pl.len()) % 2)
    model, dataset = trial(team, table, development=table.head(2).select("id"))
    parts = {"criteria": BENEFIT, **ARMS_ONLY}
    whole = team.analyst.preview(model, dataset, design={"trial": TRIAL}, **parts)
    less = team.analyst.preview(model, dataset, design={"trial": TRIAL, "exclude": ["development"]}, **parts)
    assert whole["shortfalls"] and "accept weak_criteria" in less["shortfalls"][0]["remedy"]


def test_the_next_quarter_is_not_picked_by_last_studys_few_gaps(team):
    analyst, old, new = team.analyst, cohort(800, seed=410), cohort(300, seed=411)
    gappy = old.with_columns(risk=pl.when(pl.int_range(pl.len()) >= 40).then("risk"))  # 5% had no score then
    dataset = team.dataset(gappy, id_namespace="quarters")
    first = analyst.evaluate(analyst.plan(analyst.model(), dataset, design={"missing": "exclude"}, criteria=firm()))
    assert analyst.standing(first) == APPROVED
    both = team.dataset(pl.concat([old, new]), id_namespace="quarters")
    found = analyst.preview(analyst.model(), both, design={"exclude": ["exposed"]}, criteria=firm())["shortfalls"]
    assert found == []


def test_random_yes_or_no_alarms_do_not_beat_chance(team):
    rng, n = np.random.default_rng(1), 800
    ward = rng.uniform(size=n) < 0.4  # the others go home after one or two sets of observations
    stay = np.where(ward, rng.integers(15, 25, n), rng.integers(1, 3, n))
    event = rng.binomial(1, 1 - 0.95**stay)
    table = pl.DataFrame({"id": np.repeat([f"A{k}" for k in range(n)], stay), "outcome": np.repeat(event, stay)})
    table = table.with_columns(risk=rng.binomial(1, 0.06, table.height))  # dice
    parts = {"predictions": {"column": "risk", "scale": "decision"}, "design": {"records": "max"}}
    criteria = [criterion("sensitivity", "interval", at_least=0.5), criterion("specificity", "interval", at_least=0.7)]
    report = team.analyst.evaluate(
        team.analyst.plan(team.analyst.model(), team.dataset(table), criteria=criteria, **parts)
    )
    assert "no_better_than_chance" in team.analyst.standing(report)[1]


@pytest.mark.parametrize("lead", [None, "PT1H"])
def test_an_honest_alarm_with_a_fixed_window_is_approved(team, lead):
    rng, rows = np.random.default_rng(2), []
    for n in range(300):  # scored hourly for 12 hours, or until the event
        event = int(rng.uniform() < 0.3)
        hours = int(rng.integers(4, 12)) if event else 12
        onset = START + timedelta(hours=hours) if event else None
        level = rng.normal(-2.5 + 2.5 * event, 1)
        rows += [
            (f"F{lead}{n}", START + timedelta(hours=h), 1 / (1 + np.exp(-level - rng.normal(0, 0.2))), event, onset)
            for h in range(hours)
        ]
    table = pl.DataFrame(rows, schema=["id", "at", "risk", "outcome", "onset"], orient="row", infer_schema_length=None)
    table = table.with_columns(
        pl.col("at", "onset") + pl.duration(days=400 if lead else 0), pl.col("risk") * (0.99 if lead else 1)
    )
    dataset = team.dataset(table, columns={"date": "at"}, outcome={"date": "onset"})
    design = {"records": "max"} | ({"lead_time": lead} if lead else {})
    plan = team.analyst.plan(team.analyst.model(), dataset, design=design, criteria=firm(0.85))
    assert team.analyst.standing(team.analyst.evaluate(plan)) == APPROVED


def test_a_trial_shows_no_benefit_by_counting_rows(team):
    rng, n = np.random.default_rng(3), 600
    arm = np.arange(n) % 2
    died = rng.binomial(1, np.where(arm, 0.4, 0.3))  # more die under the model, and sooner
    days = np.where(died, np.where(arm, 2, 8), 10)
    table = pl.DataFrame({"id": [f"R{k}" for k in range(n)], "arm": arm, "outcome": died, "days": days})
    table = table.with_columns(day=pl.int_ranges("days")).explode("day").drop("days")
    model, dataset = trial(team, table)
    plan = team.analyst.plan(model, dataset, design={"trial": TRIAL, "records": "all"}, criteria=BENEFIT, **ARMS_ONLY)
    assert team.analyst.standing(team.analyst.evaluate(plan)) != APPROVED


@pytest.mark.parametrize("how", ["weights", "dropped"])
def test_a_standards_claim_of_benefit_needs_the_arms_as_assigned(team, how):
    table = cohort(2000, seed=501 + ord(how[0])).with_columns(arm=pl.int_range(pl.len()) % 2)  # it changes no outcome
    lot = pl.Series(np.random.default_rng(len(how)).uniform(size=2000))
    seen = pl.when(pl.col("arm") == 1).then(pl.col("risk") > 0.3).otherwise(lot < 0.3)
    table = table.with_columns(reviewed=pl.when(seen).then(pl.lit("yes")).otherwise(pl.lit("no")))
    model, dataset = trial(team, table, usable=["arm", "reviewed", "risk"])
    if how == "weights":
        shares = {"column": "reviewed", "shares": {"no": 0.999, "yes": 0.001}}
        parts = {"design": {"trial": TRIAL, "target_population": shares}, "criteria": BENEFIT + firm()}
    else:
        sickest = table.filter(arm=1).sort("risk").tail(199)["id"]
        file = team.analyst.upload(table.filter(~pl.col("id").is_in(sickest.implode())).select("id", "risk"))
        parts = {
            "predictions": {"file": file, "column": "risk", "scale": "probability"},
            "design": {"trial": TRIAL, "missing": "exclude"},
            "criteria": [criterion("risk_difference", "interval", at_most=0, confidence=0.94), *firm()],
        }
    preview = team.analyst.preview(model, dataset, standard=CLAIM, **parts)
    assert [each["code"] for each in preview["shortfalls"]] == (
        ["standard"] if how == "weights" else ["unexamined_trial", "standard"]
    )
    report = team.analyst.evaluate(team.analyst.plan(model, dataset, **parts))
    assert report["claims"]["demonstrated_benefit"]["status"] == "not_demonstrated"


def test_first_does_not_become_second_for_every_patient(team):
    table, dataset = noise_on_admission(team, cohort(200, seed=505), days=11)
    file = team.analyst.upload(table.filter(pl.col("day") > 0).select("id", "day", "risk"))
    parts = {"predictions": {"file": file, "column": "risk", "scale": "probability"}, "criteria": firm(0.65)}
    plan = team.analyst.plan(team.analyst.model(), dataset, design={"records": "first", "missing": "exclude"}, **parts)
    assert "missing_predictions" in team.analyst.standing(team.analyst.evaluate(plan))[1]


@pytest.mark.parametrize("how", ["event_on_day_0", "repeated_rows"])
def test_patients_with_no_follow_up_are_counted(team, how):
    rng = np.random.default_rng(len(how))
    risk, time = rng.uniform(0.01, 0.99, 600), np.ceil(rng.exponential(1000, 600))  # the model is noise
    lost = ((risk > 0.5) != (time < 365)) & (rng.uniform(size=600) < 0.6)
    if how == "event_on_day_0":
        time[np.flatnonzero(~lost)[0]] = 0
    t, s = np.where(lost, 0, np.minimum(time, 700)), np.where(lost, 0, time < 700)
    table = pl.DataFrame({"id": [f"{how}{n}" for n in range(600)], "risk": risk, "t": t, "s": s, "at": START})
    design = {"horizon": 365}
    if how == "repeated_rows":
        table = pl.concat(table.with_columns(at=START + timedelta(minutes=k)) for k in range(4))
        design |= {"records": "first"}
    dataset = team.dataset(table, outcome=IN_DAYS, columns={"date": "at"})
    report = team.analyst.evaluate(team.analyst.plan(team.analyst.model(), dataset, design=design, criteria=firm()))
    assert "missing_outcomes" in team.analyst.standing(report)[1]


def test_small_weights_do_not_excuse_missing_outcomes(team):
    table = noise(900, 41).with_row_index("n")
    known = ((pl.col("risk") > 0.25) == (pl.col("outcome") == 1)) | (pl.col("n") % 2 == 0)
    table = table.with_columns(outcome=pl.when(known).then("outcome"), w=pl.when(known).then(1.0).otherwise(0.01))
    dataset, design = team.dataset(table, usable=["risk", "w"]), {"missing": "exclude", "weights": "w"}
    plan = team.analyst.plan(team.analyst.model(), dataset, criteria=firm(0.3), design=design)
    assert team.analyst.standing(team.analyst.evaluate(plan)) == ("met", {"missing_outcomes"})


@pytest.mark.parametrize(
    ("seed", "prediction", "expected"),
    [
        (51, 0.9 * pl.col("outcome") + 1, {"implausible"}),
        (52, pl.col("outcome").log(), {"implausible"}),
        (53, pl.col("outcome") + pl.col("error"), set()),
    ],
)
def test_a_copy_of_a_value_is_implausible_on_any_scale(team, seed, prediction, expected):
    rng, table = np.random.default_rng(seed), cohort(200)
    table = table.with_columns(outcome=rng.uniform(5, 15, 200), error=rng.normal(0, 0.3, 200))
    outcome = {"kind": "continuous", "column": "outcome", "unit": "mg"}
    dataset = team.dataset(table.with_columns(risk=prediction), outcome=outcome)
    parts = {"predictions": {"column": "risk", "scale": "value"}, "decision": None}
    plan = team.analyst.plan(
        team.analyst.model(), dataset, criteria=[criterion("mae", "interval", at_most=20)], **parts
    )
    assert team.analyst.standing(team.analyst.evaluate(plan)) == ("met", expected)
