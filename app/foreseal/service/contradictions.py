"""Whether a model's later study of the same patients shows that an earlier one should not have been approved.

The order of a model's plans protects one from a harder question about the same data. It does not protect it from what
other data, such as a mended file, says about its own question.
"""

from collections.abc import Iterator
from itertools import product

from foreseal.approval import fault_of, lacking
from foreseal.schema.findings import Findings
from foreseal.schema.matching import name_key
from foreseal.schema.model_keys import scoring_key
from foreseal.schema.report import Report
from foreseal.schema.results import JudgedCriterion, Result


def contradicts(later: Report, earlier: Report) -> bool:
    """`later` is known to have few patients whom `earlier` lacks."""
    same_outcome = any(each.id == earlier.plan_id for each in later.other_plans)
    if not same_outcome or _data(later) == _data(earlier):
        return False
    pairs = [*_like_analyses(later, earlier)]
    comparable = [(now, then) for now, then in pairs if _setting(later) == _setting(earlier) or _fit(now) != _fit(then)]
    if any(_refutes(now, asked) for now, then in comparable for asked in then.criteria):
        return True
    if not any(now is later for now, _ in pairs):
        return False
    at_chance = "no_better_than_chance" in lacking(later) and 2 * later.sample.patients > earlier.sample.patients
    return at_chance or fault_of(later, {each.metric for each in earlier.criteria}) is not None


def _data(report: Report) -> object:
    plan = report.plan
    return plan.dataset, plan.predictions, scoring_key(report.model), "development" in plan.design.exclude


def _fit(findings: Findings) -> float | None:
    """It stays the same if the predictions and the outcomes do. Another `_setting` then only asks another question."""
    return next((each.estimate for each in findings.baseline or [] if each.id == "better_than_chance"), None)


def _setting(report: Report) -> object:
    decision = report.plan.decision
    return decision and decision.model_dump(exclude={"rationale", "thresholds"}), report.plan.design.prevalence


def _like_analyses(later: Report, earlier: Report) -> Iterator[tuple[Findings, Findings]]:
    """Those at one horizon. Horizons in two units, or beside a binary outcome, may well be one."""
    outcomes = later.data.outcome, earlier.data.outcome
    comparable = len({(each.kind, name_key(getattr(each, "unit", None) or "")) for each in outcomes}) == 1
    moved = later.plan.design.horizon != earlier.plan.design.horizon
    for (id, horizon, now), (its_id, its_horizon, then) in product(_analyses(later), _analyses(earlier)):
        if (horizon == its_horizon and (id == its_id or moved)) or (id == its_id and not comparable):
            yield now, then


def _analyses(report: Report) -> list[tuple[str | None, float | None, Findings]]:
    further = zip(report.plan.analyses or [], report.analyses or [], strict=True)
    varied = [(each.id, report.plan.varied(each).design.horizon, found) for each, found in further]
    return [(None, report.plan.design.horizon, report), *varied]


def _refutes(findings: Findings, asked: JudgedCriterion) -> bool:
    """By an interval for what the criterion asks about or, if there is none, by a miss at another threshold."""
    if answers := [*_answers(findings, asked)]:
        return any(misses(each, asked) for each in answers)
    overall = (each for each in findings.criteria if not (each.subgroup or each.contrast))
    return any(
        each.metric == asked.metric and each.threshold != asked.threshold and misses(each, each) for each in overall
    )


def misses(interval: Result | JudgedCriterion, criterion: JudgedCriterion) -> bool:
    """Whether the whole interval lies outside the criterion's bounds."""
    pairs = (interval.upper, criterion.at_least), (criterion.at_most, interval.lower)
    return not interval.reason and any(low is not None and high is not None and low < high for low, high in pairs)


def _answers(findings: Findings, asked: JudgedCriterion) -> Iterator[Result | JudgedCriterion]:
    """The intervals for what a criterion asks about."""
    intervals: list[Result | JudgedCriterion] = [*findings.results, *findings.criteria]
    for each in intervals:
        same_level = each.subgroup == asked.subgroup or (
            asked.every and asked.subgroup and each.subgroup and each.subgroup.column == asked.subgroup.column
        )
        contrast = each.contrast if isinstance(each, JudgedCriterion) else None
        if same_level and (each.metric, each.threshold, contrast) == (asked.metric, asked.threshold, asked.contrast):
            yield each
