"""The one way that outcomes come to be analysed.

Everything that can fail without outcomes has been done by the time the lock is taken. The log entry, the record of
exposure and the job then commit together, so there is no state in which the data was looked at and nothing says so.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from weakref import WeakValueDictionary

from foreseal.approval.spending import confidence_used
from foreseal.schema.access import Caller
from foreseal.schema.base import digest
from foreseal.schema.errors import DataPending, Invalid, NotIndependent, PlanChanged, PlanWithdrawn, ReportPending
from foreseal.schema.evaluations import EvaluationView, Unblinding
from foreseal.schema.faults import named_by
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.evaluations import get_evaluation
from foreseal.service.protocol.grants import require_grant
from foreseal.service.protocol.progress import progress_of, retry_if_failed
from foreseal.service.review.exposed import encode_exposed_patients, encode_exposed_rows
from foreseal.service.review.overlapping_cohorts import retry_on_conflict
from foreseal.service.review.plan_review import PlanUnderReview, review_plan
from foreseal.service.review.references import PlanReferences, references_of
from foreseal.service.review.reruns import first_run
from foreseal.service.review.scored_cohort import close_cohort, open_cohort
from foreseal.service.review.snapshot import snapshot_of
from foreseal.store.histories import PlanHistory
from foreseal.store.ids import new_id
from foreseal.store.log import Writing
from foreseal.store.queries import Facts
from foreseal.store.tables import EvaluationRow, ModelRow, PlanVersion
from foreseal.wording import listed

_turns: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
"""Each unblinding of a dataset makes the reviews of its rivals stale, so within a process they take turns."""
_taking_a_turn = threading.Lock()


def unblind(deployment: Deployment, caller: Caller, request: Unblinding) -> tuple[EvaluationView, bool]:
    """The plan's evaluation, and whether this request began it."""
    caller.require("analyst")
    facts = deployment.facts(caller)
    with named_by("plan"):
        version = facts.plans.get(request.plan).current
    caller.require_own("analyst", version)
    with _taking_a_turn:
        turn = _turns.setdefault(version.dataset, threading.Semaphore())
    with turn:
        evaluation, new = retry_on_conflict(lambda: _unblind(deployment, facts, request))
    deployment.queue.wake()
    return get_evaluation(deployment, caller, evaluation.id), new


def record_unblinding(
    deployment: Deployment, writing: Writing, row: EvaluationRow, version: PlanVersion, model: ModelRow
) -> None:
    """Logs the evaluation and queues its job, in the caller's transaction."""
    look, confidence = row.circumstances.look, version.document.analysis.confidence
    details = look.model_dump(mode="json", include={"rivals", "stage", "attempt"})
    if look.stage or look.attempt:
        details |= {"confidence": confidence, "confidence_used": confidence_used(confidence, look)}
    writing.record(
        row,
        "unblinded",
        row.id,
        digest(row.circumstances.data),
        plan=version.plan,
        plan_version=version.version,
        plan_digest=version.digest,
        model_digest=model.digest,
        dataset=version.dataset,
        **details,
        **({"corrects": row.corrects} if row.corrects else {}),
    )
    deployment.queue.enqueue(writing.session, row.id, attempt=1)


def _unblind(deployment: Deployment, facts: Facts, request: Unblinding) -> tuple[EvaluationRow, bool]:
    since = deployment.log.size()
    plan = facts.plans.get(request.plan)
    version = plan.current
    if request.plan_digest not in (None, version.digest):
        raise PlanChanged(f"The plan is at version {version.version}, whose digest is {version.digest}.")
    if plan.evaluation and not _another_look_is_due(facts, plan, final=request.final):
        retry_if_failed(deployment, facts.caller, plan.evaluation)
        if request.final and plan.state == "continuing":
            raise ReportPending(f"{plan.evaluation.id} has no result yet. Wait for it before ending the study.")
        return plan.evaluation, False
    if plan.withdrawal:
        raise PlanWithdrawn("The plan was withdrawn, so it cannot be evaluated.")
    references = references_of(facts, version.document)
    require_grant(facts, references.dataset.row, version.digest)

    facts.files.refuse_erased(*references.erasable)
    if references.study.dataset.attempts:
        _require_earlier_attempts_ended(deployment, facts, references)
    with references.memory(), _advising(plan):
        return _review_and_commit(deployment, facts, plan, references, request, since), True


@contextmanager
def _advising(plan: PlanHistory) -> Iterator[None]:
    """A refusal advises changing the plan, which a study that has begun cannot do."""
    try:
        yield
    except (Invalid, NotIndependent) as refusal:
        if plan.state != "continuing":
            raise
        raise type(refusal)(
            "This plan is locked, so no advice to change it applies. If the new patients are the cause, the custodian "
            "can add a mended file with replace_unseen, or the last file that a look has seen to take them away. "
            f"The refusal is: {refusal}"
        ) from None


def _another_look_is_due(facts: Facts, plan: PlanHistory, *, final: bool) -> bool:
    if plan.verdict != "continue":
        return False
    cohorts = [each for each in facts.datasets.get(plan.current.dataset).parts if each.table_blob]
    seen = [each for each in cohorts if each.entry < plan.looks[-1].entry]
    return final or cohorts[-1].profile.rows > seen[-1].profile.rows


def _require_earlier_attempts_ended(deployment: Deployment, facts: Facts, references: PlanReferences) -> None:
    """One that is still being computed may yet use the holdout up. A rerun must not spend a further one."""
    plans = facts.plans.on_datasets([references.plan.dataset])
    for id, job in progress_of(deployment, facts, [look.id for plan in plans for look in plan.looks]).items():
        if job.under_way:
            raise ReportPending(f"The attempt {id} has no result yet. Wait for it before making the next.")
    if same := first_run(deployment, facts, references, plans):
        raise NotIndependent(f"Nothing was unblinded. This very study has had its attempt, in {same}.")


def _review_and_commit(
    deployment: Deployment, facts: Facts, plan: PlanHistory, references: PlanReferences, request: Unblinding, since: int
) -> EvaluationRow:
    cohort = open_cohort(deployment, references)
    if cohort is None or references.dataset.outcomes is None:
        raise DataPending(f"The dataset still awaits its {'outcomes' if cohort else 'cohort'}. Nothing was unblinded.")
    review = review_plan(cohort, plan, plan.authors, final=request.final)
    if review.beside_stages:
        raise NotIndependent(
            "Nothing was unblinded. A staged plan must be the only plan on its patients until it ends, and this "
            f"one shares some with {listed(review.beside_stages)}. If that is your model's study on wrong data, the "
            "custodian can retract its last look."
        )
    failed = [f"{check.check}: {check.detail}" for check in review.foreseen_checks if check.status == "failed"]
    if failed and not request.accept_not_independent:
        way_on = "With accept_not_independent, it goes ahead and the verdict is not_independent."
        raise NotIndependent(" ".join(["Nothing was unblinded.", *failed, way_on]))

    evaluation = _commit(deployment, facts, plan, review, since)
    close_cohort(cohort)
    return evaluation


def _commit(
    deployment: Deployment, facts: Facts, plan: PlanHistory, review: PlanUnderReview, since: int
) -> EvaluationRow:
    id, version, cohort = new_id("evaluation"), plan.current, review.cohort
    model, dataset = cohort.references.model, cohort.references.dataset
    with deployment.blobs.staging() as staging, ThreadPoolExecutor(1) as beside:
        patients = beside.submit(
            lambda: staging.put(encode_exposed_patients(review.analysed, cohort.records), scope=id)
        )
        row = EvaluationRow(
            id=id,
            plan=version.plan,
            plan_version=version.version,
            model=version.model,
            dataset=version.dataset,
            circumstances=snapshot_of(facts, plan, review),
            input_blob=staging.put(cohort.described(review.blind_set).to_bytes(), scope=version.dataset),
            rows_blob=staging.put(encode_exposed_rows(review.analysed), scope=version.dataset),
            patients_blob=patients.result(),
            correction=dataset.last_correction.entry if dataset.last_correction else None,
            project=dataset.project,
        )
        with cohort.overlapping.writing(facts.caller, since, model.family) as writing:
            require_grant(facts, dataset.row, version.digest)
            staging.keep(writing.session)
            record_unblinding(deployment, writing, row, version, model)
    return row
