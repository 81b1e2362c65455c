"""Wrong outcomes can hide that a plan's patients were seen before. A correction is therefore compared again."""

from foreseal.integrity.exposure import FAILING, WAIVABLE
from foreseal.integrity.exposure_rules import apply_rules
from foreseal.schema.report import Check
from foreseal.service.deployment import Deployment
from foreseal.service.review.exposed import load_exposed_rows
from foreseal.service.review.nearby_plans import NearbyPlans
from foreseal.service.review.overlapping_cohorts import OverlappingCohorts
from foreseal.service.review.prior_looks import PriorLooks
from foreseal.store.histories import EvaluationHistory
from foreseal.wording import listed


def checks_after_correction(deployment: Deployment, report: EvaluationHistory, sealed: bytes) -> list[Check]:
    """Those of the plan's look, but `prior_exposure` fails if these outcomes would have made it fail then."""
    plan, row, last = report.plan, report.row, report.plan.looks[-1]
    cohorts = OverlappingCohorts(deployment, report.dataset, frozenset(), proposed=sealed).current()
    nearby = NearbyPlans(
        deployment, plan.current.document, deployment.exposure.models([row.model])[row.model], plan, cohorts
    )
    prior = PriorLooks(nearby, nearby.declared())
    # Release 0.1.0 stored no such entry, and allowed no amendment after a look.
    frozen = row.circumstances.frozen or plan.current.entry
    earlier = [look for look in prior.looks if look.entry < last.entry]
    # The model's other plans need no second ruling, since its record holds whatever they found.
    ruling = apply_rules(prior.candidate(frozen, by_batch=len(plan.looks) > 1), [], earlier)

    elsewhere = {each.look.id for each in nearby.placed if each.look and each.look.dataset != row.dataset}
    analysed, checks = load_exposed_rows(deployment, row), last.circumstances.integrity
    found = [each for each in ruling.exposures if each.cause in FAILING and each.source in elsewhere]
    if not (found := [each for each in found if (each.rows & analysed).any()]):
        return checks
    in_time = all(each.cause in WAIVABLE for each in found)
    when = "before the plan was complete or without counting it as a rival" if in_time else "before it was frozen"
    looks = listed(list(dict.fromkeys(each.source for each in found)))
    detail = f"The plan's corrected outcomes agree with those that {looks} unblinded {when}."
    failed = Check(check="prior_exposure", status="failed", detail=detail, waivable=in_time or None)
    standing = [each for each in checks if each.bars_approval or (in_time and each.status == "failed")]
    return [failed if each.check == failed.check and each not in standing else each for each in checks]
