"""A second extract with other ids, and other column names, scales or decimals, holds the same simulated patients."""

import secrets

import numpy as np
import polars as pl
import pytest

from tests.support.driver import check
from tests.support.studies import cohort

pytestmark = pytest.mark.system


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


RESAVED = {
    "32 bits": lambda column: column.cast(pl.Float32),
    "six decimals": lambda column: column.round(6),
    "two decimals": lambda column: column.round(2),
}


@pytest.mark.parametrize("how", RESAVED)
def test_fewer_digits_hide_no_patient(admin, how):
    first = clinic(400, 80 + len(how), places=14)
    admin.study(first, usable(first))
    again = extracted(first).rename({"HR": "pulse", "KG": "weight", "DBP": "pressure"})
    again = again.with_columns(RESAVED[how](pl.col("pulse", "weight", "pressure")))
    preview = previewed(admin, again, admin.model(development=first.drop("risk").head(100)))
    assert [check(preview, name)["patients"] for name in ("prior_exposure", "duplicate_records")] == [400, 100]


CONVERTED = {
    "standardised": lambda column: ((column - column.mean()) / column.std()).round(4),
    "logged": lambda column: column.log1p(),
    "other units": lambda column: column * 2.20462,
}


@pytest.mark.parametrize("how", CONVERTED)
@pytest.mark.parametrize(("renamed", "same"), [(True, True), (False, True), (False, False)])
def test_another_scale_hides_no_patient(admin, how, renamed, same):
    seed = 9_000 + 100 * len(how) + 10 * renamed + 2 * same
    first, other = (clinic(400, each).with_columns(male=pl.col("id").hash() % 2) for each in (seed, seed + 1))
    admin.study(first, usable(first))
    converted = CONVERTED[how](pl.col("pulse", "weight", "pressure", "male"))
    again = extracted((first if same else other).with_columns(converted))
    again = again if renamed else again.rename({"HR": "pulse", "KG": "weight", "DBP": "pressure"})
    preview = previewed(admin, again, admin.model(development=first.drop("risk")))
    found = {check(preview, name).get("patients", 0) for name in ("prior_exposure", "duplicate_records")}
    assert found == {400 * same}


def test_a_standardised_development_list_cannot_pass_for_other_patients(admin):
    table, measured = extracted(clinic(400, 90, places=3)), pl.col("HR", "KG", "DBP")
    listed = table.head(300).select((measured - measured.mean()) / measured.std(), id=pl.int_range(pl.len()))
    assert (
        check(previewed(admin, table, admin.model(development=listed)), "duplicate_records")["status"] == "not_checked"
    )


@pytest.mark.parametrize(("same", "status"), [(True, "failed"), (False, "passed")])
def test_equal_times_of_prediction_show_a_second_look_if_the_outcomes_agree(admin, same, status):
    times = np.datetime64("2021-01-01T00:00", "ms") + 1000 * np.random.default_rng(same).integers(0, 3e7, 300)
    admin.study(first := cohort(300, at=times), {"columns": {"date": "at"}})
    second = cohort(300, at=times).with_columns([first["outcome"]] if same else [])
    preview = admin.preview(admin.model(), admin.dataset(second, columns={"date": "at"}))
    assert check(preview, "prior_exposure")["status"] == status


def test_two_columns_of_percentiles_are_not_one(admin):
    ranks = [np.random.default_rng(seed).permutation(600) / 600 for seed in (1, 2)]
    model = admin.model(development=cohort(600, centile=ranks[0]).drop("risk"))
    preview = previewed(admin, cohort(600, deprivation=ranks[1]).rename({"risk": "p"}), model)
    assert check(preview, "duplicate_records")["status"] == "not_checked"


@pytest.mark.parametrize(("step", "shared", "found"), [(9_973, 200, 200), (9_973, 0, 0), (1, 300, 0)])
def test_record_numbers_are_known_in_another_form_and_serial_numbers_are_not(admin, step, shared, found):
    numbers = 41_000_000 + np.cumsum(np.random.default_rng(shared).integers(1, step + 1, 600))
    listed = pl.DataFrame(
        {"id": [f"{each // 10_000}-{each % 10_000:04}" for each in numbers[300 - shared : 600 - shared]]}
    )
    table = cohort(300).with_columns(id=pl.Series([f"MRN{each}" for each in numbers[:300]])).rename({"risk": "p"})
    assert check(previewed(admin, table, admin.model(development=listed)), "patient_overlap")["patients"] == found


@pytest.mark.parametrize("suffix", [lambda _: 24, lambda serial: 98 - serial * 100 % 97], ids=["year", "check digits"])
def test_nor_are_serial_numbers_with_a_suffix(admin, suffix):
    north, south = ([f"{site}-{each:04}/{suffix(each):02}" for each in range(300)] for site in ("NORTH", "SOUTH"))
    table = cohort(300).with_columns(id=pl.Series(south)).rename({"risk": "p"})
    preview = previewed(admin, table, admin.model(development=pl.DataFrame({"id": north})))
    assert check(preview, "patient_overlap")["status"] == "passed"


@pytest.mark.parametrize("spelt", ["{}.0", "MRN{}_2"])
def test_a_record_number_is_known_before_a_suffix(admin, spelt):
    numbers = 52_000_000 + np.cumsum(np.random.default_rng(1).integers(1, 9_973, 300))
    table = cohort(300).with_columns(id=pl.Series([f"MRN{each}" for each in numbers])).rename({"risk": "p"})
    model = admin.model(development=pl.DataFrame({"id": [*map(spelt.format, numbers)]}))
    assert check(previewed(admin, table, model), "patient_overlap")["patients"] == 300


def test_patients_who_are_numbered_within_sites_are_not_matched_by_their_site(admin):
    sites = np.random.default_rng(2).choice(np.arange(1000, 9999), 30, replace=False)
    listed, ids = ([f"{site}-{each:02}" for site in sites for each in range(start, start + 10)] for start in (1, 40))
    model = admin.model(development=pl.DataFrame({"id": [*listed, f"{sites[0]}-21R"]}))
    table = cohort(300).with_columns(id=pl.Series(ids)).rename({"risk": "p"})
    assert check(previewed(admin, table, model), "patient_overlap")["status"] == "passed"
