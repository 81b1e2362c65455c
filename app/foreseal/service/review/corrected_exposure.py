"""Wrong outcomes can hide that a plan's patients were seen before. A correction is therefore compared again."""

import numpy as np

from foreseal.schema.report import Check
from foreseal.service.deployment import Deployment
from foreseal.service.review.exposed import load_exposed_rows
from foreseal.service.review.overlapping_cohorts import OverlappingCohorts
from foreseal.service.review.placement import arrivals, place
from foreseal.store.histories import EvaluationHistory
from foreseal.wording import listed


def checks_after_correction(deployment: Deployment, report: EvaluationHistory, sealed: bytes) -> list[Check]:
    """Those of the plan's look, but `prior_exposure` fails if these outcomes break rule 1."""
    plan, dataset, analysed = report.plan, report.dataset, load_exposed_rows(deployment, report.row)
    # Release 0.1.0 stored no dates, and allowed no amendment after a look.
    own = report.row.circumstances.dated or [plan.current.entry] * 2
    frozen, completed = map(np.maximum, own, arrivals(dataset, by_batch=len(plan.looks) > 1))

    cohorts = OverlappingCohorts(deployment, dataset, frozenset(), proposed=sealed).current()
    others = deployment.exposure.plans_on({each.dataset.row.id for each in cohorts} - {dataset.row.id})
    seen, in_time = [], True
    for placed in (each for cohort in cohorts for other in others for each in place(other, cohort)):
        if look := placed.look:
            rows = placed.cohort.exposed_by(deployment, look, declared=True).exposed & analysed
            in_time &= not (rows & (look.entry < frozen)).any()
            seen += [look.id] if (rows & (look.entry < np.maximum(frozen, completed))).any() else []
    checks = plan.looks[-1].circumstances.integrity
    if not seen:
        return checks
    when = "its outcomes arrived or its design was complete" if in_time else "it was frozen"
    detail = f"The plan's corrected outcomes agree with those that {listed(seen)} unblinded before {when}."
    failed = Check(check="prior_exposure", status="failed", detail=detail, waivable=in_time or None)
    return [failed if each.check == failed.check and not each.bars_approval else each for each in checks]
