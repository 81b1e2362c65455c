"""Wrong outcomes can hide that a plan's patients were seen before. A correction is therefore compared again."""

from foreseal.schema.report import Check
from foreseal.service.deployment import Deployment
from foreseal.service.review.exposed import load_exposed_rows
from foreseal.service.review.overlapping_cohorts import OverlappingCohorts
from foreseal.service.review.placement import place
from foreseal.service.review.plan_content import asked_since, asks_the_same, only_completes
from foreseal.store.histories import EvaluationHistory
from foreseal.wording import listed


def checks_after_correction(deployment: Deployment, report: EvaluationHistory, sealed: bytes) -> list[Check]:
    """Those of the plan's look, but `prior_exposure` fails if these outcomes break rule 1."""
    plan, dataset, analysed = report.plan, report.dataset, load_exposed_rows(deployment, report.row)
    first_files = [each for each in dataset.parts if not each.batch]
    cohort_arrived = next(each.entry for each in first_files if each.table_blob)
    frozen = max(asked_since(plan.current.document, plan, only_completes), cohort_arrived)
    completed = max(asked_since(plan.current.document, plan, asks_the_same), first_files[-1].entry)

    cohorts = OverlappingCohorts(deployment, dataset, frozenset(), proposed=sealed).current()
    others = deployment.exposure.plans_on({each.dataset.row.id for each in cohorts} - {dataset.row.id})
    looks = ((cohort, each.look) for cohort in cohorts for other in others for each in place(other, cohort))
    seen = {
        look.id: look.entry
        for cohort, look in looks
        if look
        and look.entry < completed
        and cohort.exposed_by(deployment, look, declared=True).exposed[analysed].any()
    }
    checks = plan.looks[-1].circumstances.integrity
    if not seen:
        return checks
    in_time = min(seen.values()) > frozen
    when = "its outcomes arrived or its design was complete" if in_time else "it was frozen"
    detail = f"The plan's corrected outcomes agree with those that {listed(list(seen))} unblinded before {when}."
    failed = Check(check="prior_exposure", status="failed", detail=detail, waivable=in_time or None)
    return [failed if each.check == failed.check and not each.bars_approval else each for each in checks]
