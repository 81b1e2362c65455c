"""Codes for a missing value that a custodian has left among continuous outcomes."""

import numpy as np
import pytest

from tests.service.test_other_spellings import VALUE
from tests.support.driver import refused
from tests.support.studies import cohort, criterion

AROUND_EIGHT = np.random.default_rng(9180).normal(8, 1.2, 300).round(1).tolist()


def holding(values):
    return cohort(len(values)).with_columns(outcome=np.array([f"{each:g}" for each in values]))


@pytest.mark.parametrize("codes", [[999], [-99], [-9, -9], [888, 999], [99, 99], [99, 99, -99]])
def test_a_code_is_refused_until_it_is_declared(team, codes):
    table = holding(AROUND_EIGHT + codes)
    with refused(422, naming="format.missing"):
        team.dataset(table, outcome=VALUE)
    assert team.dataset(table, outcome=VALUE, format={"missing": [*map(str, set(codes))]})


@pytest.mark.parametrize(
    "values",
    [
        [*AROUND_EIGHT, 99],
        [*range(100, 700, 9), 999, 999],
        [95, 96, 97, 98, 99] * 20,
        [-1, 0, 1] * 30,
        [-9, -3, -1, 2, 6] * 20,
    ],
    ids=["one long stay", "a capped assay", "saturations", "worse or better", "changes"],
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
