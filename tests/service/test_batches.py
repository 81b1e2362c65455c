"""Batches that differ from each other. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest

from tests.service.test_concurrent_events import DATED
from tests.service.test_series import add, look, stages
from tests.support.driver import refused
from tests.support.studies import cohort, criterion

pytestmark = pytest.mark.system

BY_CHANCE = ("met", {"no_better_than_chance"})


def standing(team, first, second, described=None, **parts):
    add(team, dataset := team.dataset(first, **(described or {})), second)
    plan = team.analyst.plan(team.analyst.model(), dataset, **stages(0.6, patients=1200) | parts)
    return team.analyst.standing(look(team, plan))


def test_a_difference_between_batches_is_no_skill(team):
    rng = np.random.default_rng(9720)
    batches = (
        cohort(600, risk=rng.uniform(least, least + 0.4, 600), outcome=rng.binomial(1, share, 600))
        for least, share in ((0, 0.05), (0.3, 0.55))
    )
    assert standing(team, *batches) == ("met", {"no_better_than_chance", "site_failure"})


def test_nor_is_one_between_sites_and_batches_together(team):
    rng, site = np.random.default_rng(9721), np.arange(600) % 3
    rates = (0.05 + 0.2 * site + later for later in (0, 0.25))
    batches = (cohort(600, site=site, risk=each, outcome=rng.binomial(1, each)) for each in rates)
    assert standing(team, *batches, {"columns": {"site": "site"}}) == BY_CHANCE


@pytest.mark.parametrize("level", ["pending", "2"])
def test_a_batch_cannot_have_another_level_for_no_event(team, level):
    dataset, batch = team.dataset(cohort(100)), cohort(100)
    with refused(422, naming=f"'{level}' where the dataset's have '0'"):
        add(team, dataset, batch.with_columns(pl.col("outcome").cast(str).replace({"0": level})))
    add(team, dataset, batch.filter(outcome=1))
    with refused(422, naming="for no event"):
        add(team, dataset, cohort(50).with_columns(outcome=pl.lit(level)))


def test_a_batch_in_fractions_does_not_join_percentages(team):
    first, second = (cohort(200).with_columns(risk=100 * pl.col("risk")) for _ in range(2))
    dataset, model = team.dataset(first), team.analyst.model()
    parts = {"predictions": {"column": "risk", "scale": "percent"}}
    add(team, dataset, second.with_columns(pl.col("risk") / 100))
    with refused(422, naming="'risk' is over 30 times as high"):
        team.analyst.preview(model, dataset, **parts)
    add(team, dataset, second, replace_unseen=True)
    assert team.analyst.preview(model, dataset, **parts)["sample"]["rows"] == 400


@pytest.mark.parametrize("part", ["site", "batch"])
@pytest.mark.parametrize(("unit", "expected"), [(1, []), (0, ["weak_criteria"]), (1000, ["weak_criteria"])])
def test_a_comparator_that_is_switched_off_in_part_is_easy_to_beat(team, part, unit, expected):
    first, second = (
        cohort(size).with_columns(current=times * pl.col("risk"), site=pl.lit(site))
        for size, times, site in ((400, 1, "north"), (100, unit, "south"))
    )
    if part == "site":
        dataset = team.dataset(pl.concat([first, second]), usable=["risk", "current"], columns={"site": "site"})
    else:
        add(team, dataset := team.dataset(first, usable=["risk", "current"]), second)
    decision = {"threshold": 0.25, "comparator": {"column": "current", "cutoff": 0.3}, "rationale": "Current care"}
    criteria = [criterion("delta_net_benefit", "interval", at_least=0)]
    preview = team.analyst.preview(team.analyst.model(), dataset, decision=decision, criteria=criteria)
    assert [each["code"] for each in preview["shortfalls"]] == expected


def test_a_lead_time_does_not_hide_a_copy_in_one_batch(team):
    on = (
        pl.when(pl.int_range(pl.len()) % 10 == 0).then(pl.lit("2024-03-01 08:30")).otherwise(pl.lit("2024-03-09 08:30"))
    )
    dates = {"at": pl.lit("2024-03-01 08:00"), "on": pl.when(outcome=1).then(on)}
    noise = cohort(300).with_columns(pl.col("risk").shuffle(seed=1), **dates)
    copy = cohort(900).with_columns(risk=(pl.col("risk") + pl.col("outcome")) / 2, **dates)
    assert standing(team, noise, copy, DATED, design={"lead_time": "PT1H"}) == ("met", {"implausible"})


def test_a_batch_without_its_outcomes_does_not_make_up_for_low_risks(team):
    low, unlinked = (cohort(size).with_columns(pl.col("risk") / 1.6) for size in (2000, 1200))
    calibrated = [criterion("oe_ratio", "interval", at_least=0.8, at_most=1.2)]
    found = standing(team, low, unlinked.with_columns(outcome=0), criteria=calibrated)
    assert found == ("met", {"site_failure", "weak_criteria"})
