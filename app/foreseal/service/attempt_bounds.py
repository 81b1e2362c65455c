"""Whether a holdout's full report shows that an earlier attempt, whose result was withheld, had failed."""

import math
from collections.abc import Iterator

from foreseal.approval.questions import analyses_of, scope_of, settings_of
from foreseal.schema.criteria import Criterion
from foreseal.schema.plans import Plan
from foreseal.schema.report import Report, ReportedAnalysis, WithheldLook
from foreseal.schema.results import JudgedCriterion, Result
from foreseal.service.contradictions import misses

_NEAR = 0.25


def missed_in_attempt(attempt: WithheldLook, opened: Report) -> set[str]:
    """The metrics on which the report misses a bound that an attempt of its model's family had set."""
    if attempt.plan.dataset != opened.plan.dataset:
        return set()
    return {
        asked.metric
        for plan in analyses_of(attempt.plan)
        for analysis in opened.all_analyses
        if _is_of_own_predictions(attempt.plan, plan) and _is_of_own_predictions(opened.plan, analysis.plan)
        if math.isclose(plan.design.horizon or 0, analysis.plan.design.horizon or 0, rel_tol=_NEAR)
        for asked in plan.criteria
        if any(misses(each, asked) for each in _intervals(analysis, plan, asked))
    }


def _is_of_own_predictions(primary: Plan, plan: Plan) -> bool:
    return plan.predictions == primary.predictions


def _intervals(analysis: ReportedAnalysis, plan: Plan, asked: Criterion) -> Iterator[Result | JudgedCriterion]:
    """Those of the analysis for what `plan` had asked about."""
    if settings_of(plan, asked.metric) != settings_of(analysis.plan, asked.metric):
        return
    alike = {each.id for each in analysis.plan.criteria if scope_of(each) == scope_of(asked)}
    intervals: list[Result | JudgedCriterion] = [each for each in analysis.findings.criteria if each.id in alike]
    intervals += [each for each in analysis.findings.results if not (each.subgroup or asked.scope)]
    threshold = asked.threshold or (plan.decision and plan.decision.risk_threshold)
    yield from (each for each in intervals if each.metric == asked.metric and each.threshold in (None, threshold))
