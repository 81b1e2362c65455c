"""Registering, amending and withdrawing a plan."""

import sqlalchemy as sa

from foreseal.engine.analysis_set.final_rows import blind_rows
from foreseal.engine.planning.assurance import assure
from foreseal.engine.planning.validation import check_plan
from foreseal.integrity.checks import checks_without_cohort
from foreseal.schema.base import digest
from foreseal.schema.errors import Invalid, PlanLocked, PlanWithdrawn
from foreseal.schema.log import EntryType
from foreseal.schema.plans import Amendment, Plan
from foreseal.schema.registration import PlanView, Preview
from foreseal.schema.report import Check
from foreseal.service.access import Caller
from foreseal.service.deployment import Deployment
from foreseal.service.lookup import plan_history, refuse_erased
from foreseal.service.protocol.files import named_file
from foreseal.service.protocol.plan_views import get_plan
from foreseal.service.review.overlapping_cohorts import StaleRead, changed_since, retry_on_conflict
from foreseal.service.review.plan_review import Case, open_case
from foreseal.service.review.scored_cohort import Subjects, load_predictions, subjects_of
from foreseal.store.ids import new_id
from foreseal.store.log import Writing
from foreseal.store.tables import PlanVersion, Withdrawal


def register_plan(deployment: Deployment, caller: Caller, plan: Plan) -> tuple[PlanView, bool]:
    """The plan, and whether it is new."""
    subjects = _sound(deployment, caller, plan)
    if same := _registered(deployment, caller, plan):
        return get_plan(deployment, same), False
    checks = retry_on_conflict(lambda: _checks(deployment, open_case(deployment, subjects), subjects, None))
    version = _version(subjects, new_id("plan"), 1, caller.id, None, checks)
    with deployment.log.writing(caller.id) as writing:
        if same := _registered(deployment, caller, plan):
            return get_plan(deployment, same), False
        _record(deployment, writing, subjects, version)
    return get_plan(deployment, version.plan), True


def preview_plan(deployment: Deployment, caller: Caller, plan: Plan) -> Preview:
    """What unblinding would find now. A plan that is registered already keeps the time at which it was frozen."""
    subjects = _sound(deployment, caller, plan)
    case = open_case(deployment, subjects)
    if case is None:
        reason = "The cohort has not arrived, so there are no predictions to simulate from."
        return Preview(integrity=_checks(deployment, case, subjects, None), assurance=None, assurance_reason=reason)
    same = _registered(deployment, caller, plan)
    current = plan_history(deployment.database, same).current if same else None
    review = retry_on_conflict(
        lambda: case.review(same, current if current and current.digest == digest(plan) else None)
    )
    assurance = assure(subjects.study, blind_rows(subjects.study, review.blind_set))
    if isinstance(assurance, str):
        return Preview(integrity=review.checks, assurance=None, assurance_reason=assurance)
    return Preview(integrity=review.checks, assurance=assurance)


def amend_plan(deployment: Deployment, caller: Caller, id: str, amendment: Amendment) -> tuple[PlanView, bool]:
    """The plan, and whether it has a new version."""
    changed = retry_on_conflict(lambda: _amend(deployment, caller, id, amendment))
    return get_plan(deployment, id), changed


def withdraw_plan(deployment: Deployment, caller: Caller, id: str, reason: str) -> tuple[PlanView, bool]:
    """The plan, and whether it was standing until now."""
    caller.require_own("analyst", plan_history(deployment.database, id).current.owner)
    with deployment.log.writing(caller.id) as writing:
        history = plan_history(deployment.database, id)
        if history.evaluation:
            raise PlanLocked("The plan has been evaluated, so it cannot be withdrawn. Add a retraction instead.")
        if not history.withdrawal:
            writing.record(Withdrawal(plan=id, dataset=history.current.dataset, reason=reason), "plan_withdrawn", id)
    return get_plan(deployment, id), not history.withdrawal


def _amend(deployment: Deployment, caller: Caller, id: str, amendment: Amendment) -> bool:
    since = deployment.log.size()
    history = plan_history(deployment.database, id)
    current, plan = history.current, amendment.plan
    caller.require_own("analyst", current.owner)
    if history.evaluation:
        raise PlanLocked(f"The plan was unblinded in {history.evaluation.id}, so it can no longer be amended.")
    if history.withdrawal:
        raise PlanWithdrawn("The plan was withdrawn, so it can no longer be amended.")
    unchanged = digest(plan) == current.digest
    if unchanged and amendment.reason == current.reason:
        return False
    if (plan.model, plan.dataset) != (current.model, current.dataset):
        raise Invalid("plan: an amendment keeps the plan's model and dataset. Register a new plan for others.")
    subjects = _sound(deployment, caller, plan)
    case = open_case(deployment, subjects)
    if case and (looks := case.neighbourhood(id).exposed_since(current.entry)):
        raise PlanLocked(
            f"Some of the plan's patients have been unblinded for this outcome since its last version, in {looks[0]}. "
            "It can still be evaluated as it stands."
        )
    if unchanged:
        return False
    checks = _checks(deployment, case, subjects, id)
    version = _version(subjects, id, current.version + 1, current.owner, amendment.reason, checks)
    with case.relatives.writing(caller.id, since) if case else deployment.log.writing(caller.id) as writing:
        if changed_since(deployment.database, [plan.dataset], since):
            raise StaleRead
        _record(deployment, writing, subjects, version)
    return True


def _sound(deployment: Deployment, caller: Caller, plan: Plan) -> Subjects:
    caller.require("analyst")
    subjects = subjects_of(deployment.database, plan)
    if subjects.predictions_file:
        named_file(deployment, caller, "predictions.file", subjects.predictions_file)
    refuse_erased(deployment.database, *subjects.erasable)
    check_plan(subjects.study, deployment.limits)
    return subjects


def _registered(deployment: Deployment, caller: Caller, plan: Plan) -> str | None:
    query = sa.select(PlanVersion.plan).filter_by(digest=digest(plan), owner=caller.id)
    standing = ~sa.exists().where(Withdrawal.plan == PlanVersion.plan)
    return deployment.database.first(query.where(standing).order_by(PlanVersion.entry))


def _checks(deployment: Deployment, case: Case | None, subjects: Subjects, id: str | None) -> list[Check]:
    if case:
        return case.review(id, None).checks
    load_predictions(deployment, subjects.study)  # a bad file is refused now, not when the cohort arrives
    return checks_without_cohort(subjects.study)


def _version(
    subjects: Subjects, id: str, number: int, owner: str, reason: str | None, checks: list[Check]
) -> PlanVersion:
    return PlanVersion(
        plan=id,
        version=number,
        owner=owner,
        model=subjects.model.id,
        dataset=subjects.dataset.id,
        predictions_file=subjects.predictions_file,
        document=subjects.plan,
        digest=digest(subjects.plan),
        reason=reason,
        integrity=checks,
    )


def _record(deployment: Deployment, writing: Writing, subjects: Subjects, row: PlanVersion) -> None:
    refuse_erased(deployment.database, *subjects.erasable)
    type: EntryType = "plan_registered" if row.version == 1 else "plan_amended"
    writing.record(row, type, row.plan, row.digest, plan_version=row.version, model_digest=subjects.model.digest)
