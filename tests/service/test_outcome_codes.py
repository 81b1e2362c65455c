"""Codes for a missing value, and placeholders for no date, that a custodian has left in a file."""

import io
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from tests.service.test_concurrent_events import DATED
from tests.service.test_other_spellings import VALUE
from tests.service.test_shifted_samples import IN_DAYS
from tests.support.driver import refused
from tests.support.studies import cohort, criterion

AROUND_EIGHT = np.random.default_rng(9180).normal(8, 1.2, 300).round(1).tolist()


def holding(values):
    return cohort(len(values)).with_columns(outcome=np.array([f"{each:g}" for each in values]))


@pytest.mark.parametrize(
    "codes", [[999], [-99], [-9, -9], [888, 999], [99, 99], [99, 99, -99], [45, *[99] * 5], [45, *[88] * 5]]
)
def test_a_code_is_refused_until_it_is_declared(team, codes):
    table = holding(AROUND_EIGHT + codes)
    with refused(422, naming="format.missing"):
        team.dataset(table, outcome=VALUE)
    assert team.dataset(table, outcome=VALUE, format={"missing": [*map(str, set(codes) - {45})]})


@pytest.mark.parametrize(
    "values",
    [
        [*AROUND_EIGHT, 99],
        [*range(100, 700, 9), 999, 999],
        [95, 96, 97, 98, 99] * 20,
        [-1, 0, 1] * 30,
        [-9, -3, -1, 2, 6] * 20,
        [*range(18, 90), *[99] * 20],
    ],
    ids=["one long stay", "a capped assay", "saturations", "worse or better", "changes", "ages over 89"],
)
def test_a_measurement_is_not_taken_for_one(team, values):
    assert team.dataset(holding(values), outcome=VALUE)


def test_a_code_does_not_hide_that_an_analyst_has_held_the_outcomes(team):
    table = holding([*AROUND_EIGHT, 999, 999])
    dataset = team.dataset(table, outcome=VALUE, format={"missing": ["999"]})
    predictions = {"file": team.analyst.upload(table.rename({"risk": "p"})), "column": "p", "scale": "value"}
    parts = {"decision": None, "design": {"missing": "exclude"}, "criteria": [criterion("mae", at_most=9)]}
    plan = team.analyst.plan(team.analyst.model(), dataset, predictions=predictions, **parts)
    assert team.analyst.evaluate(plan)["blinding"]["separate_custodian"] is False


def test_a_code_among_times_to_an_event_is_refused(team):
    table = cohort(200, t=[*range(1, 91)] * 2 + [999] * 20, s=[0, 1] * 100).drop("outcome")
    with refused(422, naming="like a code"):
        team.dataset(table, outcome=IN_DAYS)


def test_a_last_visit_in_week_14_is_no_code(team):
    assert team.dataset(
        cohort(96, t=[*range(1, 57), *[98] * 40], s=[1] * 56 + [0] * 40).drop("outcome"), outcome=IN_DAYS
    )


@pytest.mark.parametrize("use", ["score", "comparator", "input"])
def test_so_is_one_in_a_column_that_a_plan_takes_for_a_measurement(team, use):
    table = cohort(200, news=[*range(10)] * 18 + [99] * 20)
    model, parts = team.analyst.model(), {"design": {"missing": "exclude"}}
    decision = {"threshold": 0.25, "comparator": "treat_all", "rationale": "Current care"}
    if use == "score":
        parts |= {"predictions": {"column": "news", "scale": "score"}, "decision": decision | {"cutoff": 5}}
    elif use == "comparator":
        parts["decision"] = decision | {"comparator": {"column": "news", "cutoff": 5}}
    else:
        line = {"kind": "regression", "link": "logit", "intercept": -2, "coefficients": {"news": 0.213}}
        model, parts["predictions"] = team.analyst.model(line), None
    coded, declared = (
        team.dataset(table, usable=["risk", "news"], **more) for more in ({}, {"format": {"missing": ["99"]}})
    )
    with refused(422, naming="like a code"):
        team.analyst.preview(model, coded, **parts)
    assert team.analyst.preview(model, declared, **parts)["sample"]["rows"] == 180


@pytest.mark.parametrize("column", ["at", "on"])
@pytest.mark.parametrize(
    "mark", ["1900-01-01", "1899-12-30", "1753-01-01", "1970-01-01 01:00", "2099-12-31", "9999-12-31"]
)
def test_a_placeholder_date_is_refused_until_it_is_declared(team, column, mark):
    table = cohort(100, at=["2024-03-01"] * 100, on=["2024-06-01"] * 100)
    table = table.with_columns(pl.when(pl.int_range(100) < 30).then(pl.lit(mark)).otherwise(column).alias(column))
    with refused(422, naming="placeholder"):
        team.dataset(table, **DATED)
    assert team.dataset(table, **DATED, format={"missing": [mark]})


@pytest.mark.parametrize(("kind", "mark"), [(date, "1900-01-01"), (datetime, "1900-01-01 00:00:00")])
def test_a_typed_placeholder_is_declared_as_the_refusal_quotes_it(team, kind, mark):
    saved = io.BytesIO()
    cohort(100, at=[kind(2024, 3, 1)] * 100, on=[kind(2024, 6, 1), kind(1900, 1, 1)] * 50).write_parquet(saved)
    with refused(422, naming=f"'{mark}'"):
        team.dataset(saved.getvalue(), **DATED)
    assert team.dataset(saved.getvalue(), **DATED, format={"missing": [mark]})


@pytest.mark.parametrize(
    "dates",
    [["1970-01-01", "1972-05-03"], ["2100-01-01", "2104-08-11"], ["1900-01-01"] * 2],
    ids=["an old cohort", "shifted dates", "a common origin"],
)
def test_a_day_among_its_like_is_no_placeholder(team, dates):
    assert team.dataset(cohort(100, at=dates * 50), columns={"date": "at"})
