"""Whether a holdout's full report shows that an earlier attempt, whose result was withheld, had failed."""

from collections.abc import Iterator
from itertools import product

from foreseal.approval.attempts import of_own_predictions
from foreseal.approval.metric_kinds import is_of_model
from foreseal.approval.questions import are_near, topic_of
from foreseal.schema.criteria import Criterion
from foreseal.schema.findings import FailedSites
from foreseal.schema.plans import Plan
from foreseal.schema.report import Report, ReportedAnalysis, WithheldLook
from foreseal.schema.results import JudgedCriterion, Result
from foreseal.service.contradictions import misses


def missed_in_attempt(attempt: WithheldLook, opened: Report) -> Iterator[tuple[ReportedAnalysis, Criterion, bool]]:
    """The attempt's criteria whose bounds the report misses.

    Each comes with the analysis that shows it, and whether that is overall, and not only at half of the sites.
    """
    if attempt.verdict != "not_passed" or attempt.plan.dataset != opened.plan.dataset:
        return
    analyses = [each for each in opened.all_analyses if each.id in of_own_predictions(opened.plan)]
    for plan, analysis in product(of_own_predictions(attempt.plan).values(), analyses):
        for asked in plan.criteria if are_near(plan.design.horizon, analysis.plan.design.horizon) else ():
            overall = any(misses(each, asked) for each in _intervals(analysis, plan, asked))
            if is_of_model(asked.metric) and (overall or _fails_at_sites(analysis, plan, asked)):
                yield analysis, asked, overall


def _fails_at_sites(analysis: ReportedAnalysis, plan: Plan, asked: Criterion) -> bool:
    return topic_of(analysis.plan, asked.metric) == topic_of(plan, asked.metric, asked) and any(
        FailedSites.among(each.levels, lambda site: misses(site, asked)).are_widespread
        for each in analysis.findings.sites or []
        if each.metric == asked.metric and _acts_alike(plan, asked, analysis.plan, each.threshold)
    )


def _intervals(analysis: ReportedAnalysis, plan: Plan, asked: Criterion) -> Iterator[Result | JudgedCriterion]:
    """Those of the analysis for what `plan` had asked about."""
    topic, now, found = topic_of(plan, asked.metric, asked), analysis.plan, analysis.findings
    alike = {each.id for each in now.criteria if topic_of(now, each.metric, each) == topic}
    intervals: list[Result | JudgedCriterion] = [each for each in found.criteria if each.id in alike]
    if topic_of(now, asked.metric) == topic:
        intervals += [each for each in found.results if each.metric == asked.metric and not each.subgroup]
    yield from (each for each in intervals if _acts_alike(plan, asked, now, each.threshold))


def _acts_alike(then: Plan, asked: Criterion, now: Plan, threshold: float | None) -> bool:
    return threshold is None or are_near(_acts_at(then, asked.threshold), _acts_at(now, threshold))


def _acts_at(plan: Plan, threshold: float | None) -> float | None:
    return (plan.decision.cutoff or threshold or plan.decision.risk_threshold) if plan.decision else None
