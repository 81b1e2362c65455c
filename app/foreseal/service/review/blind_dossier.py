"""What is known about a plan's approval before its look, as the dossier that `approval.judge` takes."""

from collections.abc import Collection, Sequence

from foreseal.approval import Dossier
from foreseal.engine.claims.limits import unchecked_separation
from foreseal.engine.planning.foregone import unreachable_baseline, unreachable_criteria
from foreseal.integrity.exposure import NEVER
from foreseal.schema.report import Check
from foreseal.service.deployment import Deployment
from foreseal.service.model_records import record_of
from foreseal.service.review.other_plans import own_plans
from foreseal.service.review.plan_review import PlanUnderReview
from foreseal.service.review.references import PlanReferences
from foreseal.service.review.snapshot import blinding_of
from foreseal.wording import listed


def blind_dossier(
    deployment: Deployment,
    references: PlanReferences,
    plan_id: str | None,
    authors: Collection[str],
    checks: Sequence[Check],
    review: PlanUnderReview | None,
) -> Dossier:
    """Without a `review`, nothing in it depends on the cohort's rows."""
    plan, dataset, model = references.plan, references.dataset, references.model
    obstacles = [f"The check {check.check} fails. {check.detail}" for check in checks if check.bars_approval]
    if review and (unchecked := unchecked_separation(references.study, review.checks)):
        obstacles.append(f"The plan claims separation by {listed(unchecked)}, which cannot be checked.")
    if review:
        study = references.study.model_copy(update={"share": review.look})
        obstacles += unreachable_criteria(study, review.blind_set)
    record = record_of(deployment, model, dataset.project)
    if review and plan_id not in {each.plan for each in record}:
        # The look will settle which of the model's later plans are on this one's patients.
        later = own_plans(review.nearby, review.analysed).gone_ahead
        record = [
            each if each.plan in later else each.model_copy(update={"follows": sorted(set(each.follows) - {plan_id})})
            for each in record
        ]
    return Dossier(
        plan=plan,
        plan_id=plan_id,
        outcome=dataset.row.document.outcome.kind,
        outcome_unit=getattr(dataset.row.document.outcome, "unit", None),
        predictor=model.document.predictor,
        standard=dataset.row.document.standard,
        project_standard=references.project_standard,
        blinding=blinding_of(deployment, references, review, authors, NEVER),
        has_development_list=model.development_file is not None,
        record=record,
        restored=dataset.awaits_confirmation,
        rows=review.blind_set.row_counts if review else None,
        checks=checks,
        overrides=review.overrides if review else [],
        mends=review.forerunners if review else (),
        obstacles=obstacles,
        doubted=unreachable_baseline(references.study, review.blind_set) if review else (),
    )
