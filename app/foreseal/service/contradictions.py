"""Whether a model's later study of the same patients shows that an earlier one should not have been met.

The order of a model's plans protects one from a harder question. It does not protect it from its own question on
mended data, whatever the later plan's own criteria are.
"""

from foreseal.approval.metric_kinds import OF_DECISIONS, OVER_COMPARATOR
from foreseal.integrity.exposure import NEARLY_ALL
from foreseal.schema.plans import Plan
from foreseal.schema.report import Report
from foreseal.schema.results import JudgedCriterion, Result

_DESIGN = {"horizon", "lead_time", "target_population", "weights", "prevalence", "below_limit", "trial", "sites"}


def contradicts(later: Report, earlier: Report) -> bool:
    """`later` is known to have few patients whom `earlier` lacks."""
    same_outcome = any(each.id == earlier.plan_id for each in later.other_plans)
    if not same_outcome or later.sample.patients < NEARLY_ALL * earlier.sample.patients:
        return False
    results = {(each.metric, each.threshold): each for each in later.results if each.subgroup is None}
    return any(
        misses(result, each) and _means_the_same(each.metric, earlier.plan, later.plan)
        for each in earlier.criteria
        if not (each.subgroup or each.contrast) and (result := results.get((each.metric, each.threshold)))
    )


def misses(interval: Result | JudgedCriterion, criterion: JudgedCriterion) -> bool:
    """Whether the whole interval lies outside the criterion's bounds."""
    pairs = (interval.upper, criterion.at_least), (criterion.at_most, interval.lower)
    return not interval.reason and any(low is not None and high is not None and low < high for low, high in pairs)


def _means_the_same(metric: str, *plans: Plan) -> bool:
    """A plan may have no `records` because its file has no repeated rows."""

    def settings(plan: Plan) -> object:
        decision = plan.decision if metric in OF_DECISIONS | OVER_COMPARATOR else None
        return (
            plan.design.model_dump(include=_DESIGN),
            decision and decision.model_dump(exclude={"rationale", "thresholds"}),
            (plan.analysis.fold_limit, plan.analysis.error_cap),
        )

    reductions = {(plan.design.records, plan.design.unit) for plan in plans if plan.design.records}
    return len(reductions) <= 1 and settings(plans[0]) == settings(plans[1])
