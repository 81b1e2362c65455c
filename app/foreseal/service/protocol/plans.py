"""Registering, amending and withdrawing a plan."""

from foreseal.approval import Dossier, judge
from foreseal.schema.access import Caller
from foreseal.schema.base import digest
from foreseal.schema.errors import PlanLocked, PlanWithdrawn
from foreseal.schema.log import EntryType
from foreseal.schema.plans import Amendment, Plan
from foreseal.schema.registration import PlanView
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.grants import has_grant
from foreseal.service.protocol.plan_views import get_plan
from foreseal.service.protocol.previews import blind_findings, require_amendable, require_usable, valid_references
from foreseal.service.review.nearby_plans import NearbyPlans
from foreseal.service.review.overlapping_cohorts import StaleRead, retry_on_conflict
from foreseal.service.review.plan_content import asked_since, asks_the_same
from foreseal.service.review.prior_looks import PriorLooks
from foreseal.service.review.references import PlanReferences
from foreseal.service.review.scored_cohort import ScoredCohort, open_cohort
from foreseal.service.review.series import refuse_beside_stages
from foreseal.store.histories import PlanHistory
from foreseal.store.ids import new_id
from foreseal.store.log import Writing
from foreseal.store.queries import Facts
from foreseal.store.tables import PlanVersion, Withdrawal


def register_plan(deployment: Deployment, caller: Caller, plan: Plan) -> tuple[PlanView, bool]:
    """The plan, and whether it is new."""
    facts = deployment.facts(caller)
    references = valid_references(deployment, facts, plan, None)
    if same := facts.plans.own_with_digest(digest(plan)):
        return get_plan(deployment, caller, same.id), False
    dossier = retry_on_conflict(lambda: blind_findings(deployment, facts, references, None)).dossier
    version = _version(references, dossier, new_id("plan"), 1, caller.id, None)
    with deployment.log.writing(caller) as writing:
        if same := facts.plans.own_with_digest(version.digest):
            return get_plan(deployment, caller, same.id), False
        _record(facts, writing, references, version)
    return get_plan(deployment, caller, version.plan), True


def amend_plan(deployment: Deployment, caller: Caller, id: str, amendment: Amendment) -> tuple[PlanView, bool]:
    """The plan, and whether it has a new version."""
    changed = retry_on_conflict(lambda: _amend(deployment, caller, id, amendment))
    return get_plan(deployment, caller, id), changed


def withdraw_plan(deployment: Deployment, caller: Caller, id: str, reason: str) -> tuple[PlanView, bool]:
    """The plan, and whether it was standing until now. While its dataset is blind, the custodian may do this too."""
    facts = deployment.facts(caller)
    with deployment.log.writing(caller) as writing:
        plan = facts.plans.get(id)
        dataset = facts.datasets.get(plan.current.dataset)
        if dataset.unblinded or not caller.owns("custodian", dataset.row):
            caller.require_own("analyst", plan.current)
        if plan.state == "continuing":
            raise PlanLocked("The study has begun, so it cannot be withdrawn. End it with a final look instead.")
        if plan.evaluation:
            raise PlanLocked("The plan has been evaluated, so it cannot be withdrawn. Add a retraction instead.")
        if not plan.withdrawal:
            writing.record(Withdrawal(plan=id, dataset=dataset.row.id, reason=reason), "plan_withdrawn", id)
    return get_plan(deployment, caller, id), not plan.withdrawal


def _amend(deployment: Deployment, caller: Caller, id: str, amendment: Amendment) -> bool:
    since, facts = deployment.log.size(), deployment.facts(caller)
    registered, plan = facts.plans.get(id), amendment.plan
    current = registered.current
    caller.require_own("analyst", current)
    if registered.evaluation:
        raise PlanLocked(f"The plan was unblinded in {registered.evaluation.id}, so it can no longer be amended.")
    if registered.withdrawal:
        raise PlanWithdrawn("The plan was withdrawn, so it can no longer be amended.")
    unchanged = digest(plan) == current.digest
    if unchanged and amendment.reason == current.reason:
        return False
    require_amendable(caller, registered, plan)

    references, old = valid_references(deployment, facts, plan, registered), current.document
    excludes_otherwise = (plan.design, plan.analyses) != (old.design, old.analyses) and asks_the_same(old, plan)
    with references.memory():
        granted = any(has_grant(facts, references.dataset.row, version) for version in (current.digest, digest(plan)))
        cohort = open_cohort(deployment, references) if granted else None
        look = None if excludes_otherwise else _look_since_frozen(deployment, cohort, registered)
    if look:
        raise PlanLocked(
            f"Some of the plan's patients have been unblinded for this outcome since it was frozen, in {look}. You can "
            "still change design.missing, and 'exposed' or 'development' in design.exclude. For any other mend, "
            "register a new plan with the same model and criteria (--new-plan). Its report will need a waiver."
        )
    if unchanged:
        return False

    dossier = blind_findings(deployment, facts, references, registered).dossier
    version = _version(references, dossier, id, current.version + 1, current.owner, amendment.reason)
    key = references.model.family
    with cohort.overlapping.writing(caller, since, key) if cohort else deployment.log.writing(caller) as writing:
        if not cohort and deployment.exposure.changed_since(since, [plan.dataset], key):
            raise StaleRead
        _record(facts, writing, references, version)
    return True


def _look_since_frozen(deployment: Deployment, cohort: ScoredCohort | None, registered: PlanHistory) -> str | None:
    """An amendment after a look would cost the plan its independence. Any patient of the cohort counts.

    Without a grant there is no `cohort`, and only the looks at the plan's own dataset can be told.
    """
    if cohort:
        nearby = NearbyPlans.of(cohort, registered)
        prior = PriorLooks(nearby, nearby.declared())
        told = (look for look in prior.looks if (look.attempt, look.model) != ("withheld", registered.current.dataset))
        looks = {look.evaluation: look.entry for look in told}
    else:
        others = deployment.exposure.plans_on([registered.current.dataset])
        shown = [plan for plan in others if plan.state == "continuing" or not plan.is_withheld]
        looks = {look.id: look.entry for plan in shown for look in plan.looks}
    frozen = asked_since(registered.current.document, registered)
    return next((id for id, entry in looks.items() if entry > frozen), None)


def _version(
    references: PlanReferences, dossier: Dossier, id: str, number: int, owner: str, reason: str | None
) -> PlanVersion:
    return PlanVersion(
        plan=id,
        version=number,
        owner=owner,
        model=references.model.id,
        dataset=references.dataset.row.id,
        predictions_file=references.predictions_file,
        document=references.plan,
        digest=digest(references.plan),
        reason=reason,
        integrity=list(dossier.checks),
        shortfalls=judge(dossier).shortfalls,
        project=references.dataset.project,
    )


def _record(facts: Facts, writing: Writing, references: PlanReferences, row: PlanVersion) -> None:
    require_usable(facts, references)
    refuse_beside_stages(row.document, [each for each in facts.plans.on_datasets([row.dataset]) if each.id != row.plan])
    type: EntryType = "plan_registered" if row.version == 1 else "plan_amended"
    writing.record(row, type, row.plan, row.digest, plan_version=row.version, model_digest=references.model.digest)
