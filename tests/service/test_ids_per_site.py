"""Sites that number their own patients. Saying so must not hide a look, and must not accuse other patients."""

import polars as pl
import pytest

from tests.support.driver import check, refused
from tests.support.studies import cohort

PER_SITE = {"site": "site", "ids_per_site": True}
SHARED = {"site": "site", "ids_per_site": False}


def numbered(*sites):
    """New risks and outcomes each time, so that only ids can link two such cohorts."""
    each = 120 // len(sites)
    ids = [f"{number + 1}" for _ in sites for number in range(each)]
    return cohort(120, site=[site for site in sites for _ in range(each)]).with_columns(id=pl.Series(ids))


def exposure(admin, table, place, columns):
    preview = admin.preview(admin.model(), admin.dataset(table, columns=columns, **place))
    found = check(preview, "prior_exposure")
    return found["status"], found["patients"]


@pytest.mark.parametrize(
    ("first", "second", "site"),
    [(PER_SITE, {}, "North"), (PER_SITE, SHARED, "N"), (SHARED, PER_SITE, "N"), (PER_SITE, PER_SITE, "NORTH")],
)
def test_changing_the_option_or_the_names_with_it_hides_no_look(admin, place, first, second, site):
    admin.study(numbered("North"), {**place, "columns": first})
    assert exposure(admin, numbered(site), place, second) == ("failed", 120)


def test_equal_numbers_at_other_sites_are_other_patients(admin, place):
    report = admin.study(numbered("North", "South"), {**place, "columns": PER_SITE})
    assert report["sample"]["patients"] == 120
    assert exposure(admin, numbered("East", "West"), place, PER_SITE) == ("passed", 0)
    assert exposure(admin, numbered("East", "South"), place, PER_SITE) == ("failed", 60)


@pytest.mark.parametrize("first", [SHARED, PER_SITE])
def test_an_erased_look_is_found_whatever_its_dataset_said(admin, place, first):
    report = admin.study(numbered("North"), {**place, "columns": first})
    admin.erase(report["data"]["id"])
    second = PER_SITE if first is SHARED else SHARED
    assert exposure(admin, numbered("North"), place, second) == ("failed", 120)


def test_a_development_patient_is_found_at_their_own_site_only(admin):
    listed = pl.DataFrame({"id": ["1", "2", "3"], "site": ["north", "East", None]})
    dataset = admin.dataset(numbered("North", "South"), columns=PER_SITE)
    found = check(admin.preview(admin.model(development=listed, site="site"), dataset), "patient_overlap")
    # Patient 1 of North, and both of the patients numbered 3, since the list does not say which it means.
    assert (found["status"], found["patients"]) == ("failed", 3)
    assert "only at the same site" in found["detail"]


def test_ids_that_repeat_across_sites_need_the_option(admin):
    with refused(422, naming="columns.ids_per_site"):
        admin.dataset(numbered("North", "South"), columns={"site": "site"})


def test_an_erased_dataset_is_remembered_by_a_cohort_that_names_no_site(admin, place):
    admin.erase(admin.study(numbered("North", "South"), {"columns": PER_SITE, **place})["data"]["id"])
    assert exposure(admin, numbered("North"), place, {}) == ("failed", 60)


def test_renaming_a_site_hides_no_erased_look_and_a_custodian_can_say_that_it_is_another(admin, place):
    erased = admin.study(numbered("North", "South"), {"columns": PER_SITE, **place})["data"]["id"]
    admin.erase(erased)
    assert exposure(admin, numbered("North", "S"), place, PER_SITE) == ("failed", 120)
    elsewhere = admin.dataset(numbered("East", "West"), columns=PER_SITE, **place)
    assert check(admin.preview(admin.model(), elsewhere), "prior_exposure")["status"] == "failed"
    admin.declare(elsewhere, erased)
    assert check(admin.preview(admin.model(), elsewhere), "prior_exposure")["status"] != "failed"


def test_a_new_site_is_not_suspected_once_all_erased_patients_are_found(admin, place):
    admin.erase(admin.study(numbered("North", "South").head(60), {"columns": PER_SITE, **place})["data"]["id"])
    assert exposure(admin, numbered("North", "West"), place, PER_SITE) == ("failed", 60)


def test_renaming_a_site_hides_no_development_patient(admin):
    table = numbered("North", "South")
    dataset = admin.dataset(table, columns=PER_SITE)

    def statuses(listed):
        preview = admin.preview(admin.model(development=listed, site="site"), dataset)
        return [check(preview, name)["status"] for name in ("patient_overlap", "duplicate_records")]

    renamed = table.head(60).with_columns(site=pl.lit("N"))
    assert statuses(renamed["id", "site"]) == ["not_checked", "not_checked"]
    assert statuses(renamed["id", "site", "risk"]) == ["passed", "failed"]
    assert statuses(numbered("East")["id", "site", "risk"]) == ["passed", "passed"]
