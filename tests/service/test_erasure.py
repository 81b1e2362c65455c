import gc
import secrets
import weakref
from datetime import timedelta

import polars as pl
import pytest
import sqlalchemy as sa

from foreseal.attest.bundle import verify_bundle
from foreseal.attest.keys import load_public_key
from foreseal.attest.verification import read_bundle
from foreseal.schema.access import SYSTEM
from foreseal.schema.errors import Erased
from foreseal.service.protocol import erasure
from foreseal.service.review.references import references_of
from foreseal.service.review.scored_cohort import close_stale_cohorts, open_cohort
from foreseal.store.mutable_tables import BlobKey
from tests.support.driver import check, refused
from tests.support.inprocess import deployed, driving
from tests.support.studies import cohort, dataset_document


def test_only_hashed_ids_are_left_and_the_report_still_verifies(tmp_path):
    with deployed(tmp_path) as deployment, driving(deployment) as admin:
        table = cohort()
        dataset = admin.dataset(table.drop("risk").head(50), usable=[])
        admin.supply(dataset, "cohort", table.drop("risk"))
        predictions = {"column": "risk", "scale": "probability", "file": admin.upload(table.drop("outcome"))}
        report = admin.evaluate(admin.plan(admin.model(), dataset, predictions=predictions))
        before = deployment.database.all(sa.select(BlobKey))
        admin.erase(dataset)

        left = {key.blob for key in deployment.database.all(sa.select(BlobKey))}
        assert len(before) > 10 and len(left) == 2, "the key of the hashes, and the hashes"
        assert len(deployment.objects.names("blobs")) == 1
        on_disk = b"".join(path.read_bytes() for path in tmp_path.glob("foreseal.db*"))
        assert {key.blob for key in before if key.wrapped in on_disk} == left
        with pytest.raises(Erased):
            deployment.blobs.read(predictions["file"])
        bundle = admin.send("GET", f"/v1/evaluations/{report['evaluation']}/bundle").content
        key = load_public_key(admin.get("/v1/keys")["keys"][0]["pem"].encode())
        assert verify_bundle(read_bundle(bundle), [key]).require().verdict == "met"


def test_other_datasets_on_the_file_go_too_and_nothing_matches_them(admin):
    table = cohort()
    document = dataset_document(file=admin.upload(table))
    first, second = admin.post("/v1/datasets", document)["id"], admin.dataset(table)
    plan = admin.plan(admin.model(), second)
    admin.erase(first)
    assert admin.get(f"/v1/datasets/{second}")["state"] == "erased"
    with refused(409, "erased"):
        admin.unblind(plan)
    with refused(409, "erased"):
        admin.post("/v1/datasets", document)
    assert admin.upload(table) != document["file"]
    assert admin.request("POST", f"/v1/datasets/{first}/erasure", json={"reason": "Again"}).status_code == 200


def test_a_file_attached_by_mistake_survives_where_it_belongs(admin):
    theirs = cohort()
    rightful, mistaken = admin.dataset(theirs), admin.dataset(theirs)
    admin.supply(mistaken, "cohort", cohort())
    admin.erase(mistaken)
    assert admin.evaluate(admin.plan(admin.model(), rightful))["verdict"] == "met"


def test_erasing_a_development_list_does_not_hide_an_overlap(admin):
    table = cohort()
    model = admin.model(development=table.select("id").head(9))
    plan = admin.plan(model, admin.dataset(table))
    assert admin.post(f"/v1/models/{model}/erasure", {"reason": "Inconvenient"})["development_erased"]
    with refused(409, "erased"):
        admin.evaluate(plan)


def test_erasure_waits_for_a_running_evaluation(admin):
    dataset = admin.dataset(cohort())
    evaluation = admin.unblind(admin.plan(admin.model(), dataset))
    with refused(409, naming=evaluation):
        admin.erase(dataset)
    admin.report(evaluation)
    assert admin.erase(dataset)["state"] == "erased"


@pytest.mark.parametrize(("day", "status"), [("2024-01-01", "failed"), ("2025-01-01", "noted")])
def test_exposure_follows_ids_and_last_dates_after_erasure(admin, day, status):
    table, place = cohort(day=["2024-01-01"] * 200), {"id_namespace": secrets.token_hex(8), "columns": {"date": "day"}}
    dataset = admin.dataset(table, **place)
    admin.evaluate(admin.plan(admin.model(), dataset))
    again = admin.dataset(table.head(80).with_columns(day=pl.lit(day), risk=pl.col("risk") / 2), **place)
    plan = admin.plan(admin.model(), again)
    admin.erase(dataset)
    found = check(admin.evaluate(plan), "prior_exposure")
    assert (found["status"], found["patients"]) == (status, 80)


def test_another_server_drops_the_rows_that_it_holds(tmp_path):
    with deployed(tmp_path) as one, deployed(tmp_path) as other, driving(one) as admin, driving(other) as elsewhere:
        dataset = admin.dataset(cohort())
        plan = other.facts(SYSTEM).plans.get(elsewhere.plan(admin.model(), dataset)).current.document
        held = weakref.ref(open_cohort(other, references_of(other.facts(SYSTEM), plan)))
        close_stale_cohorts(other)
        assert held() is not None
        admin.erase(dataset)
        close_stale_cohorts(other)
        gc.collect()
        assert held() is None


def test_a_file_can_be_erased_once_nothing_needs_it(admin):
    wrong = cohort()
    dataset, path = admin.dataset(wrong), f"/v1/files/{admin.upload(wrong)}"
    with refused(409, naming=dataset):
        admin.post(f"{path}/erasure", {"reason": "A mistake"})
    admin.supply(dataset, "cohort", cohort())
    admin.post(f"{path}/erasure", {"reason": "A mistake"})
    with refused(409, "erased"):
        admin.get(path)
    assert admin.evaluate(admin.plan(admin.model(), dataset))["verdict"] == "met"


def test_only_files_that_no_document_names_expire(tmp_path, monkeypatch):
    with deployed(tmp_path) as deployment, driving(deployment) as admin:
        table, stray = cohort(), admin.upload(b"forgotten")
        own = {"column": "risk", "scale": "probability", "file": admin.upload(table.drop("outcome"))}
        plan = admin.plan(admin.model(development=cohort(5)), admin.dataset(table), predictions=own)
        erasure.erase_unnamed_files(deployment)
        assert len(admin.get("/v1/files")["items"]) == 4
        monkeypatch.setattr(erasure, "_UNNAMED_FOR", timedelta())
        erasure.erase_unnamed_files(deployment)
        assert [entry["subject"] for entry in admin.entries() if entry["type"] == "erased"] == [stray]
        assert admin.evaluate(plan)["verdict"] == "met"
