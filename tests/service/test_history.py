"""What earlier cohorts cost a new plan, and what happens when one of them cannot be read."""

import numpy as np
import pytest

from foreseal.schema.access import SYSTEM
from foreseal.service.review import cohort_index
from foreseal.store.blobs import object_name
from tests.support.driver import check, refused
from tests.support.inprocess import deployed, driving
from tests.support.studies import cohort


@pytest.fixture
def own(tmp_path):
    with deployed(tmp_path) as deployment, driving(deployment) as admin:
        yield deployment, admin


def test_each_earlier_cohort_is_read_once_whatever_columns_later_ones_have(own, monkeypatch):
    (_, admin), rng, read = own, np.random.default_rng(0), []
    load = cohort_index.load_cohort
    monkeypatch.setattr(cohort_index, "load_cohort", lambda *call: read.append(call[1].entry) or load(*call))

    def dataset():
        columns = {f"v{at}": rng.normal(size=60).round(1) for at in rng.choice(10, 5, replace=False)}
        return admin.dataset(cohort(60, **columns), usable=["risk", *columns])

    datasets, model = [dataset() for _ in range(12)], admin.model()
    for each in datasets[:5]:
        admin.plan(model, each)
    assert max(map(read.count, read)) == 1


@pytest.mark.parametrize("unblinded", [False, True])
def test_a_damaged_cohort_stops_no_other_plan_and_hides_no_look(own, place, unblinded):
    (deployment, admin), table = own, cohort()
    lost = admin.dataset(table, **place)
    if unblinded:
        admin.evaluate(admin.plan(admin.model(), lost))
    deployment.objects.delete(object_name(deployment.facts(SYSTEM).datasets.get(lost).cohort.table_blob))
    assert admin.study(cohort(), place)["verdict"] == "met"
    assert check(admin.study(table.head(50), place), "prior_exposure")["status"] == (
        "failed" if unblinded else "passed"
    )


def test_a_look_that_cannot_be_read_at_all_stops_only_its_own_namespace(own, place):
    deployment, admin = own
    evaluation = deployment.facts(SYSTEM).evaluations.get(admin.study(cohort(), place)["evaluation"])
    for blob in (evaluation.dataset.cohort.table_blob, evaluation.row.patients_blob):
        deployment.objects.delete(object_name(blob))
    assert admin.study(cohort())["verdict"] == "met"
    cohort_index.cohort_index.cache_clear()  # as after a restart
    with refused(500, "damaged", naming=evaluation.row.dataset):
        admin.study(cohort(), place)


def test_saying_that_sites_number_their_own_patients_hides_no_look(admin, place):
    table = cohort(site=["North", "South"] * 100)
    admin.study(table, place)
    again = {**place, "columns": {"site": "site", "ids_per_site": True}}
    fresh = table.with_columns(cohort()[["risk", "outcome"]])
    assert check(admin.study(fresh, again), "prior_exposure")["status"] == "failed"
