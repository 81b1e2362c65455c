"""Each write of the protocol fails in turn. The caller is told to try again, and the promises hold throughout."""

import json

import pytest
import sqlalchemy as sa

from foreseal.schema.errors import Unavailable
from foreseal.service.jobs.computation import compute
from foreseal.service.jobs.reporting import run_evaluation
from foreseal.service.operations.checking import alterations
from foreseal.store.mutable_tables import BlobKey
from foreseal.store.tables import Attachment, EvaluationRow
from tests.operations.site import logged, sealed_plan, verifies
from tests.operations.write_faults import MODES, Faults
from tests.support.driver import Refused, refused
from tests.support.studies import cohort, dataset_document, external, plan_document

pytestmark = pytest.mark.system


class Trial:
    def __init__(self, deployment, admin, faults):
        self.deployment, self.admin, self.faults = deployment, admin, faults

    def step(self, entries, action):
        """Its result, once it has been tried with each of its writes failing. It logs all its entries or none."""
        self.deployment.journal.require_in_step()  # a record that the last step left would shift the count of writes
        before, earlier = self.deployment.log.size(), len(self.faults.struck)
        for _ in self.faults.in_turn():
            try:
                result = action()
            except (Refused, Unavailable) as error:
                assert getattr(error, "status", 503) == 503, error
                assert self.logged_since(before) in ([], entries)
                self.require_every_unblinding_has_its_job()
        assert self.logged_since(before) == entries
        assert "commit" in self.faults.struck[earlier:], (entries, self.faults.struck[earlier:])
        return result

    def logged_since(self, start):
        log = self.deployment.log
        return [json.loads(log.entry(index).leaf)["type"] for index in range(start, log.size())]

    def post(self, entries, path, body):
        return self.step(entries, lambda: self.admin.post(path, body))

    def upload(self, table):
        return self.step(["file_uploaded"], lambda: self.admin.upload(table))

    def require_every_unblinding_has_its_job(self):
        assert len(self.deployment.database.all(sa.select(EvaluationRow))) == self.deployment.queue.waiting()

    def compute_if_marked(self, *arguments):
        assert "unblinded" in logged(self.admin) and self.deployment.objects.names("unblindings")
        return compute(*arguments)


@pytest.mark.parametrize("mode", MODES)
def test_every_write_of_a_study(site, mode, monkeypatch):
    with site.serving() as (deployment, admin):
        grantee, table = admin.principal("analyst").id, cohort(60)
        trial = Trial(deployment, admin, faults := Faults(deployment, mode, monkeypatch))

        development = {"file": trial.upload(cohort(20)), "patient_id": "id"}
        model = {"name": "risk", "version": "1", "predictor": external(), "development": development}
        model = trial.post(["model_registered"], "/v1/models", model)["id"]
        dataset = dataset_document(file=trial.upload(table.drop("outcome")), outcomes_follow=True)
        dataset = trial.post(["dataset_registered", "cohort_attached"], "/v1/datasets", dataset)["id"]
        outcomes = {"file": trial.upload(table.drop("risk"))}
        trial.post(["outcomes_attached"], f"/v1/datasets/{dataset}/outcomes", outcomes)
        grant = trial.post(["grant_given"], f"/v1/datasets/{dataset}/grants", {"principal": grantee})["id"]
        trial.step(["grant_revoked"], lambda: admin.send("DELETE", f"/v1/datasets/{dataset}/grants/{grant}"))
        dropped = trial.post(["plan_registered"], "/v1/plans", plan_document(model, dataset, title="Dropped"))["id"]
        trial.step(["plan_withdrawn"], lambda: admin.withdraw(dropped))
        plan = trial.post(["plan_registered"], "/v1/plans", plan_document(model, dataset))["id"]
        trial.step(["plan_amended"], lambda: admin.amend(plan, title="Amended"))
        evaluation = trial.step(["unblinded"], lambda: admin.unblind(plan))
        trial.step(["evaluation_failed"], lambda: run_evaluation(deployment, evaluation, 1, lambda *_: 1 / 0))
        trial.step(["report_issued"], lambda: run_evaluation(deployment, evaluation, 1, trial.compute_if_marked))
        trial.post(["note_added"], f"/v1/evaluations/{evaluation}/notes", {"kind": "departure", "text": "Late"})
        assert admin.report(evaluation)["look"]["number"] == 1
        assert list(alterations(deployment)) == []
        trial.step(["erased"] * 3, lambda: admin.erase(dataset))

        assert verifies(admin, evaluation) and list(alterations(deployment)) == []
        assert not deployment.database.all(sa.select(BlobKey).join(Attachment, Attachment.file == BlobKey.scope))
        assert {"blob", "put", "INSERT workflow_status", "DELETE blob_keys"} <= set(faults.struck)


def test_a_database_that_really_is_full(embedded):
    with embedded.serving() as (deployment, admin):
        plan, engine = sealed_plan(admin), deployment.database.engine

        @sa.event.listens_for(engine, "checkout")
        def fill(connection, *_):
            connection.execute("PRAGMA max_page_count = 1")  # no page beyond those it has

        before = logged(admin)
        with refused(503):
            admin.amend(
                plan, title="Long", context=admin.get(f"/v1/plans/{plan}")["plan"]["context"] | {"action": "x" * 9000}
            )
        assert logged(admin) == before
        sa.event.remove(engine, "checkout", fill)
        engine.dispose()
        assert admin.evaluate(plan)["plan_version"] == 1
