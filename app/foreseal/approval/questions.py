"""When criteria of two plans ask the same question of a model."""

import math

from foreseal.approval.metric_kinds import (
    AT_A_THRESHOLD,
    AT_ANY_PREVALENCE,
    IN_UNITS_OF_BENEFIT,
    OF_DECISIONS,
    OVER_COMPARATOR,
    SQUARED_ERROR,
    UTILITY,
)
from foreseal.schema.base import digest
from foreseal.schema.criteria import Criterion
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.plans import Bands, Plan

_NEAR = 0.25


def question_of(primary: Plan, plan: Plan, criterion: Criterion) -> str:
    """A digest of its metric, settings, threshold and subgroup, but not of its bounds or its horizon.

    Weights belong to a cohort, and a cutoff to a calibration, so those of the primary analysis are no part of it.
    """
    departures = _departures(primary, plan, criterion.metric)
    if plan.decision and primary.decision and plan.decision.cutoff == primary.decision.cutoff:
        plan = _without_cutoff(plan)
    if plan.design.weights == primary.design.weights:
        plan = plan.model_copy(update={"design": plan.design.model_copy(update={"weights": None})})
    threshold = criterion.threshold or (plan.decision and plan.decision.risk_threshold)
    at = f"{threshold:.4g}" if threshold and criterion.metric in AT_A_THRESHOLD else None
    capacity = plan.decision.capacity if plan.decision and criterion.metric == "net_benefit_at_capacity" else None
    settings = settings_of(plan, criterion.metric)
    return digest([criterion.metric, settings, at, _scope(criterion), capacity, _records(plan), departures])


def topic_of(plan: Plan, metric: str, criterion: Criterion | None = None) -> str:
    """Like a question, for plans on one dataset, wherever they act. Without a criterion it is of the whole cohort."""
    scope = _scope(criterion) if criterion else {}
    bands = (each for each in plan.design.subgroups if isinstance(each, Bands))
    cuts = [each.cuts for each in bands if column_key(each.column) == scope.get("column")]
    acts = metric in AT_A_THRESHOLD | OVER_COMPARATOR and plan.decision is not None
    rationed = metric == "net_benefit_at_capacity" and plan.decision and plan.decision.capacity
    return digest([metric, settings_of(_without_cutoff(plan), metric), scope, cuts, acts, rationed, _records(plan)])


def _without_cutoff(plan: Plan) -> Plan:
    return plan.model_copy(update={"decision": plan.decision and plan.decision.model_copy(update={"cutoff": None})})


def _records(plan: Plan) -> tuple[str, str]:
    return plan.design.records or "first", column_key(plan.design.unit or "")


def _scope(criterion: Criterion) -> dict[str, str]:
    """Its subgroup or contrast, however that is spelt."""
    scope = criterion.scope.model_dump() if criterion.scope else {}
    return {name: column_key(value) if name == "column" else level_key(str(value)) for name, value in scope.items()}


def analyses_of(plan: Plan) -> dict[str | None, Plan]:
    """Those that bear on the verdict, by their ids. That of the primary one is None."""
    return {None: plan, **{each.id: plan.varied(each) for each in plan.analyses or [] if each.criteria}}


def _departures(primary: Plan, plan: Plan, metric: str) -> list[str]:
    """What makes a further analysis one of other risks or actions than those that the plan is about."""
    own, its = primary.decision, plan.decision
    differs = {
        "predictions": plan.predictions != primary.predictions and plan.design.horizon == primary.design.horizon,
        "cutoff": metric in OF_DECISIONS
        and own
        and its
        and own.risk_threshold == its.risk_threshold
        and own.cutoff != its.cutoff,
    }
    return [name for name in differs if differs[name]]


def settings_of(plan: Plan, metric: str) -> object:
    """Those that decide what the metric means, but for its threshold."""
    design = {"weights", "target_population", "lead_time", *([] if metric in AT_ANY_PREVALENCE else ["prevalence"])}
    decision = {"cutoff", "combine", "flag_below", "flag_at_or_above"} if metric in OF_DECISIONS else set()
    decision |= {"cost"} if metric in UTILITY else set()
    decision |= {"comparator"} if metric in OVER_COMPARATOR else set()
    decision |= {"benefit", "harm"} if metric in IN_UNITS_OF_BENEFIT else set()
    return (
        plan.design.model_dump(mode="json", include=design),
        plan.decision.model_dump(mode="json", include=decision) if plan.decision else {},
        metric == "within_fold" and plan.analysis.fold_limit,
        metric in SQUARED_ERROR and plan.analysis.error_cap,
    )


def are_near(first: float | None, second: float | None) -> bool:
    """A small move of a horizon or a threshold asks nothing new."""
    return math.isclose(first or 0, second or 0, rel_tol=_NEAR)
