"""What would cost a good model its look is told before it. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest

from tests.service.test_other_spellings import VALUE, row, study
from tests.service.test_series import add, look, stages
from tests.service.test_shifted_samples import IN_DAYS
from tests.support.driver import refused
from tests.support.studies import cohort, criterion, firm, plan_document


def told(team, table, dataset, **parts):
    preview = team.analyst.preview(team.analyst.model(), team.dataset(table, **dataset), **parts)
    return " ".join([*(each["detail"] for each in preview["shortfalls"]), *preview["warnings"]])


def followed_for(days):
    return cohort(600).rename({"outcome": "s"}).with_columns(t=pl.when(s=1).then(20 + row % 300).otherwise(days))


@pytest.mark.parametrize("parts", [{"criteria": firm()}, stages(0.6, patients=3000)])
@pytest.mark.parametrize(("horizon", "warned"), [(365.25, True), (365, False)])
def test_follow_up_that_ends_short_of_the_horizon(team, parts, horizon, warned):
    found = told(team, followed_for(365), {"outcome": IN_DAYS}, **parts | {"design": {"horizon": horizon}})
    assert ("Hardly anyone is followed" in found) == warned


def test_a_report_says_why_a_criterion_had_no_estimate(team):
    dataset = team.dataset(followed_for(365), outcome=IN_DAYS)
    plan = team.analyst.plan(team.analyst.model(), dataset, design={"horizon": 366}, criteria=firm())
    view = team.analyst.get(f"/v1/evaluations/{team.analyst.evaluate(plan)['evaluation']}")
    assert "follow-up ends before the horizon" in view["shortfalls"][0]["detail"]


@pytest.mark.parametrize(
    ("stated", "horizon", "warned"), [("1 year", 1, True), ("12 months", 365, False), ("A year", 1, False)]
)
def test_a_horizon_in_another_unit_than_the_outcomes(team, stated, horizon, warned):
    context = plan_document("", "")["context"] | {"horizon": stated}
    parts = {"design": {"horizon": horizon}, "context": context, "criteria": firm()}
    assert ("context.horizon" in told(team, followed_for(400), {"outcome": IN_DAYS}, **parts)) == warned


@pytest.mark.parametrize("zero", ["risk", "outcome", None])
def test_a_zero_under_a_ratio(team, zero):
    table = cohort(300).with_columns(outcome=pl.col("risk") * 1.1)
    table = table.with_columns(pl.col(zero) * (row > 0)) if zero else table
    parts = {"predictions": {"column": "risk", "scale": "value"}, "decision": None}
    found = told(team, table, {"outcome": VALUE}, **parts, criteria=firm(0.8, metric="within_fold"))
    assert ("some prediction" in found, "some outcome" in found) == (zero == "risk", zero == "outcome")


@pytest.mark.parametrize(("margin", "further", "warned"), [(0.03, [], True), (0, [], False), (0.03, firm(), False)])
def test_a_trial_of_non_inferiority(admin, margin, further, warned):
    trial = {"column": "arm", "model_arm": "1", "comparator_arm": "0", "randomised": True, "better": "lower"}
    dataset = admin.dataset(cohort(400, arm=np.arange(400) % 2), usable=["risk", "arm"])
    criteria = [criterion("risk_difference", "interval", at_most=margin), *further]
    preview = admin.preview(admin.model(), dataset, design={"trial": trial}, criteria=criteria)
    assert any("little worse" in each for each in preview["warnings"]) == warned


@pytest.mark.parametrize(("by_risk", "warned"), [(True, True), (False, False)])
def test_sites_whose_patients_differ(team, by_risk, warned):
    table = cohort(3000).with_columns(site=(pl.col("risk") * (row % 5 + 1) > 0.6) if by_risk else row % 2)
    found = told(team, table, {"columns": {"site": "site"}}, criteria=firm(0.7, metric="sensitivity"))
    assert ("site_failure" in found) == warned


def test_a_few_late_events_do_not_stand_for_everyone(team):
    table = followed_for(365).with_columns(t=pl.when(row < 3).then(370).otherwise("t"))
    found = told(team, table, {"outcome": IN_DAYS}, design={"horizon": 365.25}, criteria=firm())
    assert "Hardly anyone is followed" in found


def test_no_setting_of_a_plan_moves_the_limit_on_follow_up(team):
    """Otherwise previews would trace the censoring, and so count the events."""
    table = followed_for(365).with_columns(t=pl.when(row < 3).then(370).otherwise("t"), site=row % 40)
    described = {"outcome": IN_DAYS, "columns": {"site": "site"}, "usable": ["risk", "site"]}
    by_site = {"criteria": firm(0.5, subgroup={"column": "site", "every": True})}
    dataset, model = team.dataset(table, **described), team.analyst.model()
    for parts in (stages(0.6, patients=10**6), {"analysis": {"censoring": "independent"}}, by_site):
        for horizon in (330, 366):
            preview = team.analyst.preview(model, dataset, **parts, design={"horizon": horizon, "subgroups": ["site"]})
            assert any("Hardly anyone" in each["detail"] for each in preview["shortfalls"]) == (horizon == 366)


def test_batches_whose_patients_differ(team):
    table = cohort(3000)
    low = pl.col("risk") * (row % 5 + 1) < 0.8
    add(team, dataset := team.dataset(table.filter(low)), table.filter(~low))
    preview = team.analyst.preview(team.analyst.model(), dataset, criteria=firm(0.7, metric="sensitivity"))
    assert any("1 of 2 files" in each for each in preview["warnings"])


def test_a_model_that_acts_on_everyone_earns_nothing_by_its_sensitivity(team):
    table, parts = (
        cohort(400).with_columns(risk=0.5 + pl.col("risk") / 2),
        {"criteria": firm(0.9, metric="sensitivity")},
    )
    assert "acts on all or on none" in told(team, table, {}, **parts)
    assert team.analyst.standing(study(team, table, **parts)) == ("met", {"weak_criteria"})


def test_a_stage_with_one_level_meets_no_criterion_on_every_level(team):
    dataset = team.dataset(cohort(600, sex=["F"] * 600), usable=["risk", "sex"])
    parts = stages(0.6, design={"subgroups": ["sex"]})
    parts["criteria"] += firm(id="each", subgroup={"column": "sex", "every": True})
    plan = team.analyst.plan(team.analyst.model(), dataset, **parts)
    assert look(team, plan)["verdict"] == "continue"
    add(team, dataset, cohort(600, sex=["M"] * 600))
    assert look(team, plan)["verdict"] == "met"


def test_every_level_needs_more_than_one(team):
    table = cohort(300).with_columns(age=365 * (row % 50 + 40))
    design = {"subgroups": [{"column": "age", "cuts": [65, 80]}]}
    with refused(422, naming="only one level"):
        told(
            team,
            table,
            {"usable": ["risk", "age"]},
            design=design,
            criteria=firm(subgroup={"column": "age", "every": True}),
        )
