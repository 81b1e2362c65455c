"""A plan's life: retries, amendments, withdrawal, unblinding and notes."""

import polars as pl
import pytest
from dbos import DBOSClient

from foreseal.attest.bundle import verify_bundle
from foreseal.attest.keys import load_public_key
from foreseal.schema.errors import NotAuthentic
from foreseal.schema.evaluations import Bundle
from tests.support.driver import refused
from tests.support.studies import cohort, criterion, dataset_document, external, plan_document


def test_every_write_can_be_sent_twice(admin):
    def twice(path, **options):
        first = admin.send("POST", path, **options)
        size = admin.log_size()
        second = admin.send("POST", path, **options)
        assert (first.status_code > 200, second.status_code, admin.log_size()) == (True, 200, size), path
        assert first.json() == second.json()
        return first.json().get("id")

    table = cohort()
    file = twice("/v1/files", content=table.drop("outcome").write_csv())
    dataset = twice("/v1/datasets", json=dataset_document(outcomes_follow=True))
    twice(f"/v1/datasets/{dataset}/cohort", json={"file": file})
    twice(f"/v1/datasets/{dataset}/outcomes", json={"file": admin.upload(table.drop("risk"))})
    twice(f"/v1/datasets/{dataset}/grants", json={"principal": admin.principal("analyst").id})
    model = twice("/v1/models", json={"name": "Sent twice", "version": "1", "predictor": external()})
    spare = twice("/v1/plans", json=plan_document(model, dataset, title="Spare"))
    twice(f"/v1/plans/{spare}/withdrawal", json={"reason": "Not needed"})
    plan = twice("/v1/plans", json=plan_document(model, dataset))
    twice(f"/v1/plans/{plan}/amendments", json={"reason": "Typo", "plan": plan_document(model, dataset, title="New")})
    evaluation = twice("/v1/evaluations", json={"plan": plan})
    admin.report(evaluation)
    twice(f"/v1/evaluations/{evaluation}/notes", json={"kind": "departure", "text": "A site joined late"})
    twice(f"/v1/datasets/{dataset}/erasure", json={"reason": "Done"})


def test_an_earlier_version_matches_its_plan_until_that_is_withdrawn(admin):
    document = plan_document(admin.model(), admin.dataset(cohort()))
    plan = admin.post("/v1/plans", document)["id"]
    admin.amend(plan, title="Second thoughts")
    again = admin.post("/v1/plans", document)
    assert (again["id"], again["version"]) == (plan, 2)
    assert admin.principal("analyst").post("/v1/plans", document)["id"] != plan
    admin.withdraw(plan)
    assert admin.post("/v1/plans", document)["id"] != plan


def test_an_amendment_says_what_it_changed_and_old_versions_stay(admin):
    plan = admin.plan(admin.model(), admin.dataset(cohort()))
    first = admin.get(f"/v1/plans/{plan}")
    (amendment,) = admin.amend(plan, criteria=[criterion(at_least=0.6)], analysis={"confidence": 0.9})["amendments"]
    assert (amendment["changed"], amendment["previous_digest"]) == (
        ["analysis.confidence", "criteria.auroc"],
        first["digest"],
    )
    assert admin.get(f"/v1/plans/{plan}", version=1) == first
    with refused(409, "plan_changed"):
        admin.unblind(plan, plan_digest=first["digest"])
    with refused(422, naming="model and dataset"):
        admin.amend(plan, model=admin.model())


def test_bad_data_that_arrives_after_the_plan_wastes_no_look(admin):
    table = cohort()
    dataset = admin.dataset()
    plan = admin.plan(admin.model(), dataset)
    with refused(409, "data_pending"):
        admin.unblind(plan)
    admin.supply(dataset, "cohort", table.with_columns(pl.col("risk") * 100))
    with refused(422, naming="risk"):
        admin.unblind(plan)
    assert admin.get(f"/v1/datasets/{dataset}")["state"] == "sealed"
    admin.amend(plan, predictions={"column": "risk", "scale": "percent"})
    assert admin.evaluate(plan)["verdict"] == "met"


def test_both_files_of_a_prospective_study_can_be_replaced(admin):
    wrong, right = cohort(), cohort()
    dataset = admin.dataset(outcomes_follow=True)
    plan = admin.plan(admin.model(), dataset)
    with refused(409, "data_pending"):
        admin.supply(dataset, "outcomes", wrong.drop("risk"))
    missing = [
        admin.supply(dataset, part, table.drop(other))["profile"]["missing_outcomes"]
        for table in (wrong, right)
        for part, other in [("cohort", "outcome"), ("outcomes", "risk")]
    ]
    assert missing == [None, 0, 200, 0]
    files = admin.evaluate(plan)["data"]["files"]
    assert [(file["replaced"], "sha256" in file) for file in files] == [(True, False)] * 2 + [(False, True)] * 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"id,score,outcome\nA,0.5,1\n", "risk"),
        (b"id,risk,outcome\nA,0.5,1\nB,0.5,0\nC,0.5,2\n", "outcome"),
        (b"id,risk,outcome\n", "no rows"),
    ],
)
def test_a_bad_file_records_nothing(admin, deployment, content, cause):
    file = admin.upload(content)
    before = admin.log_size(), deployment.objects.names("blobs")
    with refused(422, "bad_data", naming=cause):
        admin.post("/v1/datasets", dataset_document(file=file))
    with refused(422, naming="empty"):
        admin.upload(b"")
    assert (admin.log_size(), deployment.objects.names("blobs")) == before


def test_notes_travel_with_the_report_and_leave_it_unchanged(admin):
    evaluation = admin.unblind(admin.plan(admin.model(), admin.dataset(cohort())))
    path, note = f"/v1/evaluations/{evaluation}", {"kind": "retraction", "text": "The extract was faulty"}
    admin.post(f"{path}/notes", {"kind": "departure", "text": "Added while the job waited"})
    report = admin.report(evaluation)
    admin.post(f"{path}/notes", note)
    assert admin.report(evaluation) == report
    assert [admin.get(view)["notes"][1]["text"] for view in (path, f"{path}/bundle")] == [note["text"]] * 2
    assert note["text"] in admin.send("GET", f"{path}/report.html").text
    key = load_public_key(admin.get("/v1/keys")["keys"][0]["pem"].encode())
    assert verify_bundle(Bundle(**admin.get(f"{path}/bundle")), [key]).require().verdict == "retracted"
    assert note["text"] not in str(admin.entries(subject=evaluation))


def test_a_retraction_made_before_the_report_cannot_be_stripped(admin):
    evaluation = admin.unblind(admin.plan(admin.model(), admin.dataset(cohort())))
    admin.post(f"/v1/evaluations/{evaluation}/notes", {"kind": "retraction", "text": "Wrong extract"})
    admin.report(evaluation)
    bundle = admin.get(f"/v1/evaluations/{evaluation}/bundle")
    del bundle["entries"][-2], bundle["notes"][0]
    key = load_public_key(admin.get("/v1/keys")["keys"][0]["pem"].encode())
    with pytest.raises(NotAuthentic, match="notes"):
        verify_bundle(Bundle(**bundle), [key]).require()


def test_lists_page_through_everything_once(admin):
    dataset = admin.dataset(cohort())
    plans = [admin.plan(admin.model(), dataset) for _ in range(5)]
    admin.amend(plans[0], title="Amended last, listed first")
    found, start = [], 0
    while start is not None:
        page = admin.get("/v1/plans", dataset=dataset, start=start, limit=2)
        found, start = found + [item["id"] for item in page["items"]], page["next"]
    assert found == plans


def test_a_job_that_the_queue_gave_up_is_logged_as_failed_and_run_again(deployment, admin):
    plan = admin.plan(admin.model(), admin.dataset(cohort()))
    evaluation = admin.unblind(plan)
    queue = DBOSClient(system_database_engine=deployment.database.engine)
    queue.cancel_workflow(f"{evaluation}-1")
    queue.destroy()
    assert admin.get(f"/v1/evaluations/{evaluation}")["state"] == "failed"
    assert admin.evaluate(plan)["verdict"] == "met"
    logged = [entry["type"] for entry in admin.entries() if entry["subject"] == evaluation]
    assert logged == ["unblinded", "evaluation_failed", "evaluation_retried", "report_issued"]
