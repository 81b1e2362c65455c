"""Units of several rows, and trials' claims, on simulated patients."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from tests.service.test_hopeful_analyst import APPROVED, BENEFIT, TRIAL, noise
from tests.service.test_shifted_samples import ARMS_ONLY, CLAIM, IN_DAYS, START, trial
from tests.support.driver import refused
from tests.support.studies import cohort, criterion, firm


def test_a_subgroup_made_after_randomisation_shows_no_benefit(team):
    table = cohort(1500, seed=601).with_columns(arm=pl.int_range(pl.len()) % 2)  # it changes no outcome
    lot = pl.Series(np.random.default_rng(1).uniform(size=1500))
    seen = pl.when(pl.col("arm") == 1).then(pl.col("risk") > 0.3).otherwise(lot < 0.3)
    table = table.with_columns(reviewed=pl.when(seen).then(pl.lit("yes")).otherwise(pl.lit("no")))
    model, dataset = trial(team, table, usable=["arm", "reviewed", "risk"], standard=CLAIM)
    part = criterion("risk_difference", "interval", at_most=0, subgroup={"column": "reviewed", "level": "no"})
    design = {"trial": TRIAL, "subgroups": ["reviewed"]}
    with refused(422, naming="whole cohort"):
        team.analyst.plan(model, dataset, design=design, criteria=[part, *firm()])


def test_the_remedy_for_a_few_rows_does_not_approve_harm(team):
    rng, arm = np.random.default_rng(2), np.arange(800) % 2
    table = pl.DataFrame(
        {"id": [f"H{n}" for n in range(800)], "arm": arm, "outcome": rng.binomial(1, np.where(arm, 0.35, 0.2))}
    )
    standard = {"name": "Ours", "accept": ["weak_criteria"]}
    model, dataset = trial(team, table, development=table.head(3).select("id"), standard=standard)
    parts = {
        "design": {"trial": TRIAL, "exclude": ["development"]},
        "criteria": [criterion("risk_difference", "interval", at_most=0.3)],
    }
    report = team.analyst.evaluate(team.analyst.plan(model, dataset, **parts, **ARMS_ONLY))
    assert team.analyst.standing(report) != APPROVED


def test_a_claim_that_cannot_be_supported_is_told_before_the_look(team):
    rng = np.random.default_rng(3)
    table = cohort(1000, seed=603).with_columns(arm=pl.int_range(pl.len()) % 2)
    table = table.with_columns(outcome=rng.binomial(1, table["risk"] * (1 - 0.5 * table["arm"])))
    table = table.with_columns(risk=pl.when(pl.int_range(pl.len()) > 0).then("risk"))  # one patient has no score
    model, dataset = trial(team, table, usable=["arm", "risk"], standard=CLAIM)
    parts = {"design": {"trial": TRIAL, "missing": "exclude"}, "criteria": BENEFIT + firm()}
    assert [each["code"] for each in team.analyst.preview(model, dataset, **parts)["shortfalls"]] == ["standard"]


def stays(seed, n, name, score, short=(2, 6), long=(20, 40)):
    rng = np.random.default_rng(seed)
    event = rng.binomial(1, 0.25, n)
    stay = np.where(rng.uniform(size=n) < np.where(event, 0.85, 0.15), rng.integers(*long, n), rng.integers(*short, n))
    table = pl.DataFrame({"id": np.repeat([f"{name}{k}" for k in range(n)], stay), "outcome": np.repeat(event, stay)})
    return table.with_columns(risk=score(rng, event, stay))


def test_an_honest_steady_score_is_approved_where_the_sick_stay_longer(team):
    def score(rng, event, stay):  # the number of rows has no part in it
        return 1 / (1 + np.exp(-np.repeat(rng.normal(-2 + 0.9 * event, 1), stay) - rng.normal(0, 0.1, stay.sum())))

    table = stays(4, 800, "S", score, short=(1, 4), long=(10, 20))
    plan = team.analyst.plan(team.analyst.model(), team.dataset(table), design={"records": "max"}, criteria=firm(0.65))
    assert team.analyst.standing(team.analyst.evaluate(plan)) == APPROVED


def test_a_clock_does_not_beat_chance(team):
    def score(rng, event, stay):  # it knows nothing of the patient
        return np.concatenate([(np.arange(k) + rng.uniform(size=k)) / 25 for k in stay])

    table = stays(5, 400, "K", score, short=(1, 4), long=(10, 20))
    plan = team.analyst.plan(team.analyst.model(), team.dataset(table), design={"records": "max"}, criteria=firm(0.7))
    assert team.analyst.standing(team.analyst.evaluate(plan)) != APPROVED


def test_first_does_not_become_second_for_most_units(team):
    rng, visits = np.random.default_rng(6), cohort(400, seed=606)
    visits = visits.with_columns(id=pl.format("U{}", pl.int_range(pl.len()) // 4), stay=pl.int_range(pl.len()) % 4)
    table = pl.concat(visits.with_columns(day=day) for day in range(8)).with_columns(
        rec=pl.col("stay") * 30 + pl.col("day")
    )
    table = table.with_columns(at=pl.lit(START) + pl.duration(days="rec"))
    dice = pl.Series(rng.uniform(0.01, 0.99, table.height))  # on admission the model is noise
    table = table.with_columns(risk=pl.when(pl.col("day") == 0).then(dice).otherwise("risk"))
    standard = {
        "name": "Ours",
        "criteria": [{"metric": "auroc", "at_least": 0.62}],
        "settings": {"records": "first", "unit": "stay"},
    }
    dataset = team.dataset(
        table.drop("day", "risk"), usable=["stay"], columns={"date": "at", "record_id": "rec"}, standard=standard
    )
    file = team.analyst.upload(table.filter((pl.col("day") > 0) | (pl.col("stay") == 0)).select("id", "rec", "risk"))
    parts = {"predictions": {"file": file, "column": "risk", "scale": "probability"}, "criteria": firm(0.62)}
    plan = team.analyst.plan(
        team.analyst.model(), dataset, design={"records": "first", "unit": "stay", "missing": "exclude"}, **parts
    )
    assert team.analyst.standing(team.analyst.evaluate(plan)) != APPROVED


def test_rows_with_no_follow_up_are_counted(team):
    rng, n = np.random.default_rng(7), 1200
    risk, time = rng.uniform(0.01, 0.99, n), np.ceil(rng.exponential(1000, n))  # the model is noise
    lost = ((risk > 0.5) != (time < 365)) & (rng.uniform(size=n) < 0.7)
    t, s = np.where(lost, 0, np.minimum(time, 700)), np.where(lost, 0, time < 700)
    table = pl.DataFrame({"id": [f"N{k // 4}" for k in range(n)], "risk": risk, "t": t, "s": s})
    plan = team.analyst.plan(
        team.analyst.model(),
        team.dataset(table, outcome=IN_DAYS),
        design={"horizon": 365, "records": "all"},
        criteria=firm(),
    )
    assert "missing_outcomes" in team.analyst.standing(team.analyst.evaluate(plan))[1]


def test_the_last_score_before_the_event_is_approved(team):
    patients = cohort(300, seed=608)
    table = pl.concat(patients.with_columns(day=day, at=START + timedelta(days=day)) for day in range(8))
    table = table.with_columns(onset=pl.when(pl.col("outcome") == 1).then(START + timedelta(days=6, hours=5)))
    table = table.with_columns(
        risk=pl.when((pl.col("at") < pl.col("onset")).fill_null(True)).then("risk")
    )  # no score after the event
    dataset = team.dataset(table, columns={"date": "at"}, outcome={"date": "onset"})
    design = {"records": "last", "missing": "exclude", "exclude": ["after_outcome"]}
    assert (
        team.analyst.standing(
            team.analyst.evaluate(team.analyst.plan(team.analyst.model(), dataset, design=design, criteria=firm()))
        )
        == APPROVED
    )


def test_predictions_do_not_weight_a_trials_arms(team):
    rng, table = np.random.default_rng(9), cohort(3000, seed=609).with_columns(arm=pl.int_range(pl.len()) % 2)
    gone = pl.Series(rng.uniform(size=3000) < 0.09)  # completely at random
    table = table.with_columns(outcome=pl.when(~gone).then("outcome"), moved=gone.cast(int))
    model, dataset = trial(team, table, usable=["arm", "risk", "moved"])
    like = pl.when(pl.col("arm") == 1).then(pl.col("risk") < 0.08).otherwise(pl.col("risk") > 0.6) | (
        pl.col("moved") == 1
    )
    file = team.analyst.upload(table.select("id", risk=pl.when(like).then(0.9).otherwise(0.1)))
    parts = {"predictions": {"file": file, "column": "risk", "scale": "probability"}, "criteria": BENEFIT}
    plan = team.analyst.plan(model, dataset, design={"trial": TRIAL, "missing": "exclude"}, **parts)
    assert team.analyst.standing(team.analyst.evaluate(plan)) != APPROVED


@pytest.mark.parametrize("design", [{"records": "mean", "sites": "new"}, {"records": "max", "prevalence": 0.05}])
def test_combined_rows_are_approved_under_other_designs(team, design):
    table = cohort(400).with_columns(n=pl.int_range(pl.len()) % 3 + 2, site=pl.int_range(pl.len()) % 8)
    table = table.with_columns(k=pl.int_ranges("n")).explode("k")
    plan = team.analyst.plan(
        team.analyst.model(),
        team.dataset(table, columns={"site": "site"}),
        design=design,
        criteria=firm(),
        decision=None,
    )
    assert team.analyst.standing(team.analyst.evaluate(plan)) == APPROVED


@pytest.mark.parametrize("seed", [11, 12])
def test_an_honest_ward_score_is_approved(team, seed):
    """The cohort of test_random_yes_or_no_alarms_do_not_beat_chance, with a real and steady score."""
    rng, n = np.random.default_rng(seed), 800
    stay = np.where(rng.uniform(size=n) < 0.4, rng.integers(15, 25, n), rng.integers(1, 3, n))
    event = rng.binomial(1, 1 - 0.95**stay)
    level = rng.normal(-2 + 0.8 * event, 1)  # the number of rows has no part in it
    table = pl.DataFrame({"id": np.repeat([f"W{seed}-{k}" for k in range(n)], stay), "outcome": np.repeat(event, stay)})
    table = table.with_columns(risk=1 / (1 + np.exp(-np.repeat(level, stay) - rng.normal(0, 0.1, table.height))))
    plan = team.analyst.plan(team.analyst.model(), team.dataset(table), design={"records": "max"}, criteria=firm(0.65))
    assert team.analyst.standing(team.analyst.evaluate(plan)) == APPROVED


@pytest.mark.parametrize(
    ("seed", "scope"),
    [
        (61, {"subgroup": {"column": "sex", "level": "f"}}),
        (62, {"contrast": {"column": "sex", "level": "f", "versus": "m"}}),
    ],
)
def test_accepting_a_few_rows_does_not_approve_harm_behind_a_subgroup(team, seed, scope):
    rng, arm, female = np.random.default_rng(seed), np.arange(2000) % 2, np.arange(2000) % 8 < 2
    risk = np.where(arm, np.where(female, 0.1, 0.5), 0.3)
    table = cohort(2000, arm=arm, sex=np.where(female, "f", "m")).with_columns(outcome=rng.binomial(1, risk))
    standard = {"name": "Ours", "accept": ["weak_criteria"]}
    model, dataset = trial(team, table, ["arm", "sex"], development=table.head(3).select("id"), standard=standard)
    design = {"trial": TRIAL, "exclude": ["development"], "subgroups": ["sex"]}
    criteria = [criterion("risk_difference", "interval", at_most=0, **scope)]
    report = team.analyst.evaluate(team.analyst.plan(model, dataset, design=design, criteria=criteria, **ARMS_ONLY))
    assert team.analyst.standing(report) == ("met", {"no_better_than_chance", "harm"})


def test_a_trial_that_no_criterion_judges_is_not_exempt_from_chance(team):
    table = noise(400, 63).with_columns(arm=pl.int_range(pl.len()) % 2)
    model, dataset = trial(team, table, ["arm", "risk"], standard={"name": "Ours", "accept": ["weak_criteria"]})
    plan = team.analyst.plan(model, dataset, design={"trial": TRIAL}, criteria=[criterion(at_least=0.3)])
    assert team.analyst.standing(team.analyst.evaluate(plan)) == ("met", {"no_better_than_chance"})
