"""What is known about a plan's approval before its look, as the dossier that `approval.judge` takes."""

from collections.abc import Collection, Sequence

from foreseal.approval import Dossier
from foreseal.approval.dossier import RowCounts
from foreseal.engine.claims.limits import unchecked_separation
from foreseal.integrity.exposure_rules import NEVER
from foreseal.schema.report import Check
from foreseal.service.deployment import Deployment
from foreseal.service.model_records import record_of
from foreseal.service.review.plan_review import PlanUnderReview
from foreseal.service.review.references import PlanReferences
from foreseal.service.review.snapshot import blinding_of
from foreseal.stats.metrics import METRICS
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
    obstacles = [f"The check {check.check} fails. {check.detail}" for check in checks if check.status == "failed"]
    if review and (unchecked := unchecked_separation(references.study, review.checks)):
        obstacles.append(f"The plan claims separation by {listed(unchecked)}, which cannot be checked.")
    return Dossier(
        plan=plan,
        plan_id=plan_id,
        outcome=dataset.row.document.outcome.kind,
        columns=dataset.row.document.columns,
        predictor=model.document.predictor,
        standard=dataset.row.document.standard,
        project_standard=references.project_standard,
        separate_custodian=blinding_of(deployment, dataset, review, authors, NEVER).separate_custodian,
        has_development_list=model.development_file is not None,
        assessed_claims=[
            claim for each in plan.criteria if not each.contrast and (claim := METRICS[each.metric].claim)
        ],
        record=record_of(deployment, model, dataset.project),
        restored=dataset.awaits_confirmation,
        rows=RowCounts(review.blind_set.cohort_rows, review.blind_set.excluded) if review else None,
        checks=checks,
        overrides=review.overrides if review else [],
        obstacles=obstacles,
    )
