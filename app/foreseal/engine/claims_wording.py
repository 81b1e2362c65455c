"""The sentences of a claim, for readers who are not statisticians."""

from collections.abc import Sequence
from math import floor, log10

import numpy as np

from foreseal.schema.plans import ColumnComparator
from foreseal.schema.results import ClaimKind, CriterionStatus, JudgedCriterion, MetricInfo, SampleSummary
from foreseal.schema.study import Study

_STATUS: dict[CriterionStatus, str] = {
    "met": "met",
    "not_met": "not met",
    "inconclusive": "inconclusive",
    "not_evaluable": "not evaluable",
}


def listed(items: Sequence[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else items[0]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def comparisons(criteria: list[JudgedCriterion]) -> list[JudgedCriterion]:
    """The criteria that require the model to be at least as good as the comparator."""
    return [c for c in criteria if c.metric.startswith("delta_") and c.at_least is not None and c.at_least >= 0]


def wins(criteria: list[JudgedCriterion]) -> list[JudgedCriterion]:
    return [c for c in comparisons(criteria) if c.estimate is not None and c.estimate > 0]


def state_support(kind: ClaimKind, study: Study, sample: SampleSummary, criteria: list[JudgedCriterion]) -> str:
    whom = f"In this study of {counted(sample.patients, 'patient')}"
    if kind != "modelled_utility" and all(criterion.subgroup for criterion in criteria):
        whom += ", and only in the subgroups named here"
    model, outcome = f"{study.model.name} (version {study.model.version})", study.dataset.outcome.name
    if kind == "clinical_validity":
        return f"{whom}, {model} predicted '{outcome}' as well as the plan required."
    if kind == "modelled_utility":
        scopes = listed(list(dict.fromkeys(describe_scope(each).strip() or "overall" for each in wins(criteria))))
        return (
            f"{whom}, acting on {model} was estimated to be better than {_comparator(study)} {scopes}, "
            "given the stated weight of a missed event against an unneeded action."
        )
    assert study.plan.design.trial is not None
    return (
        f"{whom}, those randomised to care guided by {model} fared better on '{outcome}' "
        f"than those randomised to '{study.plan.design.trial.comparator_arm}'."
    )


def describe_scope(criterion: JudgedCriterion) -> str:
    threshold = "" if criterion.threshold is None else f" at a threshold of {criterion.threshold * 100:.4g}%"
    subgroup = criterion.subgroup
    return threshold + (f" where {subgroup.column} is '{subgroup.level}'" if subgroup else "")


def describe_criterion(criterion: JudgedCriterion, metric: MetricInfo) -> str:
    bounds = [bound for bound in (criterion.at_least, criterion.at_most) if bound is not None]
    shown = [f"{bound:.15g}" for bound in bounds]
    if len(shown) == 2:
        required = f"{shown[0]} to {shown[1]}"
    else:
        required = f"{'at most' if criterion.at_least is None else 'at least'} {shown[0]}"
    found = "could not be estimated" if criterion.estimate is None else f"was {_beside(criterion.estimate, bounds)}"
    if criterion.lower is not None and criterion.upper is not None:
        lower, upper = _beside(criterion.lower, bounds), _beside(criterion.upper, bounds)
        found += f" ({criterion.confidence * 100:g}% interval {lower} to {upper})"
    status = _STATUS[criterion.status]
    if criterion.imprecise:
        status += ", but imprecise, since the interval crosses the bound"
    elif criterion.reason and criterion.status != "met":
        status += f" ({criterion.reason.rstrip('.')})"
    judged = "the whole interval" if criterion.rule == "interval" else "the estimate"
    return f"{metric.label}{describe_scope(criterion)} {found}, and {judged} had to be {required}: {status}."


def _comparator(study: Study) -> str:
    comparator = study.plan.decision.comparator if study.plan.decision else None
    if isinstance(comparator, ColumnComparator):
        return f"current care as recorded in '{comparator.column}'"
    if study.comparator_model:
        return f"acting on {study.comparator_model.name} (version {study.comparator_model.version})"
    return "treating everyone" if comparator == "treat_all" else "treating no one"


def _number(value: float, digits: int) -> str:
    if not 1e-6 <= abs(value) < 1e9:
        return f"{value + 0.0:.{digits}g}"
    return f"{value:.{max(0, digits - 1 - floor(log10(abs(value))))}f}"


def _beside(value: float, bounds: Sequence[float]) -> str:
    """With as many digits as it takes to show on which side of each bound the value lies."""
    for digits in range(3, 12):
        rounded = float(text := _number(value, digits))
        if all(np.sign(rounded - bound) == np.sign(value - bound) for bound in bounds):
            break
    return text
