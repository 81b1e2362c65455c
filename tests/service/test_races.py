"""Each check that is repeated under the log's lock, with the competing write made just before the lock is taken."""

import pytest

from foreseal.store.log import Log
from tests.support.driver import refused
from tests.support.studies import cohort, dataset_document, external, plan_document


@pytest.fixture
def just_before_the_lock(monkeypatch):
    def arrange(competing_write):
        writing = Log.writing

        def overtaken(log, caller):
            monkeypatch.setattr(Log, "writing", writing)
            competing_write()
            return writing(log, caller)

        monkeypatch.setattr(Log, "writing", overtaken)

    return arrange


@pytest.mark.parametrize("upload", ["the same", "another"])
def test_exposure(admin, place, just_before_the_lock, upload):
    table, model = cohort(), admin.model()
    dataset = admin.dataset(table, **place)
    plan = admin.plan(model, dataset)

    def register_a_rival():
        admin.plan(admin.model(), dataset if upload == "the same" else admin.dataset(table.reverse(), **place))

    just_before_the_lock(register_a_rival)
    assert admin.evaluate(plan)["look"]["rivals"] == 2


def test_a_development_list_that_arrives_meanwhile(admin, just_before_the_lock):
    table, predictor = cohort(), external()
    plan = admin.plan(admin.model(predictor), admin.dataset(table))
    just_before_the_lock(lambda: admin.model(predictor, development=table.select("id")))
    with refused(409, "not_independent", naming="patient_overlap"):
        admin.unblind(plan)


def test_grant(team, just_before_the_lock):
    dataset = team.dataset(cohort())
    plan, grants = team.analyst.plan(team.analyst.model(), dataset), f"/v1/datasets/{dataset}/grants"
    grant = team.custodian.get(grants)["items"][0]["id"]
    just_before_the_lock(lambda: team.custodian.send("DELETE", f"{grants}/{grant}"))
    with refused(403):
        team.analyst.unblind(plan)


@pytest.mark.parametrize("cohort_arrived", [True, False])
def test_amendment(admin, just_before_the_lock, cohort_arrived):
    dataset = admin.dataset(cohort() if cohort_arrived else None)
    plan, rival = admin.plan(admin.model(), dataset), admin.plan(admin.model(), dataset)

    def look():
        if not cohort_arrived:
            admin.supply(dataset, "cohort", cohort())
        admin.unblind(rival)

    just_before_the_lock(look)
    with refused(409, "plan_locked"):
        admin.amend(plan, title="After the rival's look")


def test_attachment(admin, just_before_the_lock):
    dataset = admin.dataset(cohort())
    plan, file = admin.plan(admin.model(), dataset), admin.upload(cohort())
    just_before_the_lock(lambda: admin.unblind(plan))
    with refused(409, naming="unblinded"):
        admin.post(f"/v1/datasets/{dataset}/cohort", {"file": file})


@pytest.mark.parametrize("write", ["plan", "dataset", "model", "unblinding", "correction"])
def test_erasure(admin, just_before_the_lock, write):
    table, model = cohort(), admin.model()
    dataset, file = admin.dataset(table), admin.upload(table)
    plan = admin.plan(model, dataset)
    evaluation = admin.evaluate(plan)["evaluation"] if write == "correction" else None
    listed = {"name": model, "version": "2", "predictor": external(), "development": {"file": file, "patient_id": "id"}}
    swapped = {"reason": "Swapped", "outcome": dataset_document()["outcome"] | {"event": "0"}}
    path, body = {
        "plan": ("/v1/plans", plan_document(model, dataset, title="Another")),
        "dataset": ("/v1/datasets", dataset_document(file=file)),
        "model": ("/v1/models", listed),
        "unblinding": ("/v1/evaluations", {"plan": plan}),
        "correction": (f"/v1/evaluations/{evaluation}/corrections", swapped),
    }[write]
    just_before_the_lock(lambda: admin.erase(dataset))
    with refused(409, "erased"):
        admin.post(path, body)
