"""Whether a holdout's full report shows that an earlier attempt, whose result was withheld, had failed."""

import math
from collections.abc import Iterator
from itertools import product

from foreseal.approval.attempts import of_own_predictions
from foreseal.approval.metric_kinds import is_of_model
from foreseal.approval.questions import topic_of
from foreseal.schema.criteria import Criterion
from foreseal.schema.plans import Plan
from foreseal.schema.report import Report, ReportedAnalysis, WithheldLook
from foreseal.schema.results import JudgedCriterion, Result
from foreseal.service.contradictions import misses

_NEAR = 0.25


def missed_in_attempt(attempt: WithheldLook, opened: Report) -> Iterator[tuple[ReportedAnalysis, Criterion]]:
    """The attempt's criteria whose bounds the report misses, each with the analysis that shows it."""
    if attempt.verdict != "not_passed" or attempt.plan.dataset != opened.plan.dataset:
        return
    analyses = [each for each in opened.all_analyses if each.plan.predictions == opened.plan.predictions]
    for plan, analysis in product(of_own_predictions(attempt.plan).values(), analyses):
        if _are_near(plan.design.horizon, analysis.plan.design.horizon):
            for asked in plan.criteria:
                if is_of_model(asked.metric) and any(misses(each, asked) for each in _intervals(analysis, plan, asked)):
                    yield analysis, asked


def _intervals(analysis: ReportedAnalysis, plan: Plan, asked: Criterion) -> Iterator[Result | JudgedCriterion]:
    """Those of the analysis for what `plan` had asked about."""
    topic, now, found = topic_of(plan, asked.metric, asked), analysis.plan, analysis.findings
    alike = {each.id for each in now.criteria if topic_of(now, each.metric, each) == topic}
    intervals: list[Result | JudgedCriterion] = [each for each in found.criteria if each.id in alike]
    if topic_of(now, asked.metric) == topic:
        intervals += [each for each in found.results if each.metric == asked.metric and not each.subgroup]
    for each in intervals:
        if each.threshold is None or _are_near(_acts_at(plan, asked.threshold), _acts_at(now, each.threshold)):
            yield each


def _acts_at(plan: Plan, threshold: float | None) -> float | None:
    return (plan.decision.cutoff or threshold or plan.decision.risk_threshold) if plan.decision else None


def _are_near(first: float | None, second: float | None) -> bool:
    """A small move of a horizon or a threshold asks nothing new."""
    return math.isclose(first or 0, second or 0, rel_tol=_NEAR)
