"""Other people who share a fine value, or the digits of an id. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm, rankdata

from tests.service.test_hopeful_analyst import APPROVED
from tests.service.test_other_spellings import study
from tests.support.driver import check
from tests.support.studies import cohort, firm

USABLE = {"usable": ["risk", "age", "bmi", "score"]}


def with_normal_scores(patients, seed):
    """The risk follows the score closely, so the outcomes of two such cohorts are related too."""
    rng = np.random.default_rng(seed)
    score, age = norm.ppf((rankdata(rng.random(patients)) - 0.5) / patients), rng.integers(40, 90, patients)
    risk = 1 / (1 + np.exp(3 - 3 * score - 0.03 * age))
    table = cohort(patients, age=age, bmi=rng.normal(27, 4, patients).round(1), score=score)
    return table.with_columns(risk=risk, outcome=rng.binomial(1, risk))


@pytest.mark.parametrize(("same", "status"), [(False, "passed"), (True, "failed")])
def test_a_development_list_needs_more_than_the_same_normal_scores(admin, same, status):
    table = with_normal_scores(431, 1)
    listed = with_normal_scores(431, 1 if same else 2).drop("risk")
    listed = listed.with_columns(pl.col("age") + np.arange(431) % 3, pl.col("bmi") + np.arange(431) % 2)
    preview = admin.preview(admin.model(development=listed), admin.dataset(table, **USABLE))
    assert check(preview, "duplicate_records")["status"] == status


def test_so_does_an_earlier_cohort(team):
    study(team, with_normal_scores(433, 3), USABLE)
    assert team.analyst.standing(study(team, with_normal_scores(433, 4), USABLE, criteria=firm())) == APPROVED


def test_two_series_with_check_digits_are_not_one(admin, place):
    digits = np.random.default_rng(5).integers(0, 10, 400)
    listed, ids = ([f"{series}{1000 + at}{digit}" for at, digit in enumerate(digits)] for series in ("DEV", "VAL"))
    model = admin.model(development=pl.DataFrame({"id": listed}))
    preview = admin.preview(model, admin.dataset(cohort(400, id=ids), **place))
    assert check(preview, "patient_overlap")["status"] == "passed"
