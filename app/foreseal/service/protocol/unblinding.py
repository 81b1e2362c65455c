"""The one way that outcomes come to be analysed.

Everything that can fail without outcomes has been done by the time the lock is taken. The log entry, the record of
exposure and the job then commit together, so there is no state in which the data was looked at and nothing says so.
"""

from foreseal.schema.base import digest
from foreseal.schema.errors import DataPending, NotIndependent, PlanChanged, PlanWithdrawn
from foreseal.schema.evaluations import EvaluationView, Unblinding
from foreseal.service.access import Caller
from foreseal.service.deployment import Deployment
from foreseal.service.lookup import PlanHistory, named_by, plan_history, refuse_erased
from foreseal.service.protocol.evaluations import get_evaluation, retry_if_failed
from foreseal.service.protocol.grants import require_grant
from foreseal.service.review.exposed import encode_exposed_patients, encode_exposed_rows
from foreseal.service.review.overlapping_cohorts import retry_on_conflict
from foreseal.service.review.plan_review import Case, Review, close_case, open_case
from foreseal.service.review.scored_cohort import subjects_of
from foreseal.service.review.snapshot import circumstances
from foreseal.store.ids import new_id
from foreseal.store.tables import EvaluationRow


def unblind(deployment: Deployment, caller: Caller, request: Unblinding) -> tuple[EvaluationView, bool]:
    """The plan's one evaluation, and whether this request began it."""
    evaluation, new = retry_on_conflict(lambda: _unblind(deployment, caller, request))
    deployment.queue.wake()
    return get_evaluation(deployment, evaluation.id), new


def _unblind(deployment: Deployment, caller: Caller, request: Unblinding) -> tuple[EvaluationRow, bool]:
    since = deployment.log.size()
    caller.require("analyst")
    with named_by("plan"):
        history = plan_history(deployment.database, request.plan)
    version = history.current
    caller.require_own("analyst", version.owner)
    if request.plan_digest not in (None, version.digest):
        raise PlanChanged(f"The plan is at version {version.version}, whose digest is {version.digest}.")
    if history.evaluation:
        retry_if_failed(deployment, caller, history.evaluation)
        return history.evaluation, False
    if history.withdrawal:
        raise PlanWithdrawn("The plan was withdrawn, so it cannot be evaluated.")
    require_grant(deployment, caller, version)

    subjects = subjects_of(deployment.database, version.document)
    refuse_erased(deployment.database, *subjects.erasable)
    case = open_case(deployment, subjects)
    if case is None or case.files.outcomes is None:
        raise DataPending(f"The dataset still awaits its {'outcomes' if case else 'cohort'}. Nothing was unblinded.")
    review = case.review(version.plan, version)
    failed = [f"{check.check}: {check.detail}" for check in review.checks if check.status == "failed"]
    if failed and not request.accept_not_independent:
        way_on = "With accept_not_independent, it goes ahead and the verdict is not_independent."
        raise NotIndependent(" ".join(["Nothing was unblinded.", *failed, way_on]))
    evaluation = _commit(deployment, caller, history, case, review, since)
    close_case(deployment, case)
    return evaluation, True


def _commit(
    deployment: Deployment, caller: Caller, history: PlanHistory, case: Case, review: Review, since: int
) -> EvaluationRow:
    id, version, analysed = new_id("evaluation"), history.current, review.evidence.analysed
    with deployment.blobs.staging() as staging:
        row = EvaluationRow(
            id=id,
            plan=version.plan,
            plan_version=version.version,
            model=version.model,
            dataset=version.dataset,
            circumstances=circumstances(deployment, history, case, review),
            input_blob=staging.put(review.blind_set.to_bytes(), scope=version.dataset),
            rows_blob=staging.put(encode_exposed_rows(analysed, case.file.scored.prediction), scope=version.dataset),
            patients_blob=staging.put(encode_exposed_patients(analysed, case.file.records), scope=id),
        )
        with case.relatives.writing(caller.id, since) as writing:
            require_grant(deployment, caller, version)
            staging.keep(writing.session)
            writing.record(
                row,
                "unblinded",
                id,
                digest(row.circumstances.data),
                plan=version.plan,
                plan_version=version.version,
                plan_digest=version.digest,
                model_digest=case.file.subjects.model.digest,
                dataset=version.dataset,
            )
            deployment.queue.enqueue(writing.session, id, attempt=1)
    return row
