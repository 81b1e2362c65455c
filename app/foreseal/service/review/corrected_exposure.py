"""Wrong outcomes can hide that a plan's patients were seen before. A correction is therefore compared again."""

from foreseal.schema.report import Check
from foreseal.service.deployment import Deployment
from foreseal.service.review.exposed import load_exposed_rows
from foreseal.service.review.overlapping_cohorts import OverlappingCohorts
from foreseal.service.review.placement import place
from foreseal.service.review.plan_content import asked_since, only_completes
from foreseal.store.histories import EvaluationHistory
from foreseal.wording import listed


def checks_after_correction(deployment: Deployment, report: EvaluationHistory, sealed: bytes) -> list[Check]:
    """Those of the plan's look, but `prior_exposure` fails if these outcomes were seen before the plan was frozen."""
    plan, dataset, analysed = report.plan, report.dataset, load_exposed_rows(deployment, report.row)
    frozen = max(asked_since(plan.current.document, plan, only_completes), dataset.parts[0].entry)
    cohorts = OverlappingCohorts(deployment, dataset, frozenset(), proposed=sealed).current()
    others = deployment.exposure.plans_on({each.dataset.row.id for each in cohorts} - {dataset.row.id})
    seen = [
        look.id
        for cohort in cohorts
        for other in others
        for look in (each.look for each in place(other, cohort))
        if look and look.entry < frozen and cohort.exposed_by(deployment, look, declared=True).exposed[analysed].any()
    ]
    checks = plan.looks[-1].circumstances.integrity
    if not seen:
        return checks
    detail = f"The corrected outcomes agree with those that {listed(seen)} unblinded before this plan was frozen."
    failed = Check(check="prior_exposure", status="failed", detail=detail)
    return [failed if each.check == failed.check else each for each in checks]
