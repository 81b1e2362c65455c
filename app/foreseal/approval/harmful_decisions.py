"""Whether acting on a model is clearly worse than not using it. A model can rank patients well, and still do that.

It is judged at 95%, whatever the look's share of the error rate, since a wider interval would hide harm.
"""

from collections.abc import Iterator
from statistics import NormalDist

from foreseal.approval.dossier import LEAST_CONFIDENCE, Dossier
from foreseal.approval.margins import shows
from foreseal.approval.metric_kinds import OF_DECISIONS, TRIAL
from foreseal.approval.trials import favours_model
from foreseal.schema.findings import FailedSites, SiteFailure
from foreseal.schema.report import Report
from foreseal.schema.results import Result, SiteResult
from foreseal.schema.standards import Shortfall
from foreseal.wording import counted, percent


def harmful_decisions(dossier: Dossier) -> Iterator[Shortfall]:
    """A model that missed its criteria, or does not beat chance, has a plainer shortfall already."""
    report = dossier.report
    if not report or report.criteria_verdict == "not_met" or not shows(dossier, "better_than_chance"):
        return
    if not _shows_benefit(dossier, report) and (found := next(_harms(dossier, report), None)):
        yield Shortfall(
            code="harmful_decisions",
            detail=f"Acting on the model is clearly worse than {found}.",
            remedy="Recalibrate the model, and validate it on other patients at the same threshold. If that "
            "threshold is not the one of its use, or cases were oversampled and the plan has no design.prevalence, a "
            "standard can accept this.",
        )


def _shows_benefit(dossier: Dossier, report: Report) -> bool:
    """A trial's benefit in the whole cohort outweighs a loss that is only modelled."""
    trial, results = dossier.plan.design.trial, filter(None, map(dossier.result, TRIAL))
    supported = report.claims.demonstrated_benefit.status == "supported"
    return bool(trial and supported and any(favours_model(trial, each) for each in results))


def _harms(dossier: Dossier, report: Report) -> Iterator[str]:
    if (decision := dossier.plan.decision) is None:
        return
    judged = (each.threshold for each in dossier.plan.criteria if each.threshold and each.metric in OF_DECISIONS)
    for threshold in (None, *judged):
        at = f"at a threshold of {percent(threshold)}" if threshold else "at the plan's threshold"
        if _is_below(report, dossier.result("expected_utility", threshold)):
            yield f"treating no one, {at}"
        against_all = dossier.result("delta_expected_utility_all", threshold)
        if decision.capacity is None and _is_below(report, against_all, -_too_soon(dossier, report)):
            yield f"treating everyone, {at}"
    if _is_below(report, dossier.result("net_benefit_at_capacity")):
        yield "treating no one, at the plan's capacity"
    if (sites := _harmed_sites(report, dossier.threshold)).are_widespread:
        yield f"treating no one, at {sites.failed} of {counted(sites.sites, 'site')}"


def _too_soon(dossier: Dossier, report: Report) -> float:
    """What treating all is credited with for the events that come too soon for any warning."""
    late, events, prevalence = report.sample.too_late, report.sample.events, dossier.result("prevalence")
    if not (late and events and prevalence and dossier.plan.decision):
        return 0
    benefit = dossier.plan.decision.benefit or 1.0
    return benefit * (prevalence.estimate or 0) * min(late / events, 1) if isinstance(benefit, float) else float("inf")


def _harmed_sites(report: Report, threshold: float | None) -> FailedSites:
    of_benefit = (each for each in report.sites or [] if (each.metric, each.threshold) == ("net_benefit", threshold))
    sites = [site for each in of_benefit for site in each.levels if site.upper is not None]
    harmed = {each.level: each.patients for each in sites if _is_below(report, each)}
    share = sum(harmed.values()) / report.sample.patients
    most = 2 * sum(each.patients for each in sites) >= report.sample.patients
    failure = SiteFailure(criterion="net_benefit", failed=list(harmed), sites=len(sites), share=share)
    return FailedSites.of([failure] if most else [])


def _is_below(report: Report, result: Result | SiteResult | None, bound: float = 0) -> bool:
    """The interval is scaled to 95%. The standard error would not do, as it is far too small where few are acted on."""
    if result is None or result.estimate is None or result.upper is None or result.reason:
        return False
    wanted, given = (
        NormalDist().inv_cdf((1 + each) / 2) for each in (LEAST_CONFIDENCE, report.plan.analysis.confidence)
    )
    return result.estimate + (result.upper - result.estimate) * wanted / given < bound
