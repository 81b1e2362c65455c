"""A second extract with other ids and other column names holds the same patients. They are all simulated."""

import secrets

import numpy as np
import polars as pl
import pytest

from tests.support.driver import check
from tests.support.studies import cohort


def clinic(patients, seed, places=0):
    rng = np.random.default_rng(seed)
    measured = {name: rng.normal(80, 12, patients).round(places) for name in ("pulse", "weight", "pressure")}
    return cohort(patients, seed=seed, **measured)


def extracted(table):
    """With new pseudonyms, in another order, and with a new model's predictions and one more input."""
    noise = np.random.default_rng(0).uniform(0.8, 1, len(table))
    table = table.sample(fraction=1, shuffle=True, seed=1).with_columns(
        id=pl.format(secrets.token_hex(4) + "-{}", pl.int_range(pl.len())), risk=pl.col("risk") * noise, lactate=noise
    )
    return table.rename({"pulse": "HR", "weight": "KG", "pressure": "DBP", "risk": "p"})


def usable(table):
    return {"usable": table.drop("id", "outcome").columns}


def previewed(admin, table, model):
    dataset = admin.dataset(table, **usable(table))
    return admin.preview(model, dataset, predictions={"column": "p", "scale": "probability"})


@pytest.mark.parametrize(("seed", "places", "kept", "exposed"), [(71, 0, 600, 600), (72, 7, 250, 250), (73, 0, 0, 0)])
def test_a_second_look_is_seen(admin, seed, places, kept, exposed):
    first = clinic(600, seed, places)
    admin.study(first, usable(first))
    second = extracted(pl.concat([first.head(kept), clinic(600 - kept, seed + 100, places)]))
    found = check(previewed(admin, second, admin.model()), "prior_exposure")
    assert (found["status"], found["patients"]) == ("failed" if exposed else "passed", exposed)


@pytest.mark.parametrize(("kept", "status"), [(600, "failed"), (0, "not_checked")])
def test_so_is_a_validation_on_the_development_data(admin, kept, status):
    developed = clinic(600, 74 + kept)
    table = extracted(pl.concat([developed.head(kept), clinic(600 - kept, 174)]))
    preview = previewed(admin, table, admin.model(development=developed.drop("risk")))
    assert check(preview, "duplicate_records")["status"] == status
