"""Whether a model's later study of the same patients shows that an earlier one should not have been approved.

The order of a model's plans protects one from a harder question about the same data. It does not protect it from what
other data, such as a mended file, says about its own question.
"""

from collections.abc import Iterator

from foreseal.approval import fault_of, lacking
from foreseal.schema.findings import Findings
from foreseal.schema.report import Report
from foreseal.schema.results import JudgedCriterion, Result


def contradicts(later: Report, earlier: Report) -> bool:
    """`later` is known to have few patients whom `earlier` lacks."""
    ours, theirs = later.plan, earlier.plan
    same_outcome = any(each.id == earlier.plan_id for each in later.other_plans)
    if (ours.dataset, ours.predictions) == (theirs.dataset, theirs.predictions):
        return False
    if not same_outcome or ours.design.horizon != theirs.design.horizon:
        return False
    at_chance = "no_better_than_chance" in lacking(later) and 2 * later.sample.patients > earlier.sample.patients
    further = {each.id: each for each in later.analyses or []}
    pairs = [(later, earlier), *((further[each.id], each) for each in earlier.analyses or [] if each.id in further)]
    missed = any(misses(found, each) for now, then in pairs for each in then.criteria for found in _answers(now, each))
    return missed or at_chance or fault_of(later, {each.metric for each in earlier.criteria}) is not None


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
