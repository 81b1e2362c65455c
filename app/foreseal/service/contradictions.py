"""Whether a model's later study of the same patients shows that an earlier one should not have been approved.

The order of a model's plans protects one from a harder question about the same data. It does not protect it from what
other data, such as a mended file, says about its own question.
"""

from collections.abc import Iterator

from foreseal.approval import fault_of, lacking
from foreseal.schema.findings import Findings
from foreseal.schema.matching import name_key
from foreseal.schema.model_keys import scoring_key
from foreseal.schema.report import Report
from foreseal.schema.results import JudgedCriterion, Result


def contradicts(later: Report, earlier: Report) -> bool:
    """`later` is known to have few patients whom `earlier` lacks."""
    same_outcome = any(each.id == earlier.plan_id for each in later.other_plans)
    if not same_outcome or _data(later) == _data(earlier) or _at_other_horizons(later, earlier):
        return False
    at_chance = "no_better_than_chance" in lacking(later) and 2 * later.sample.patients > earlier.sample.patients
    further = {each.id: each for each in later.analyses or []}
    pairs = [(later, earlier), *((further[each.id], each) for each in earlier.analyses or [] if each.id in further)]
    missed = any(misses(found, each) for now, then in pairs for each in then.criteria for found in _answers(now, each))
    return missed or at_chance or fault_of(later, {each.metric for each in earlier.criteria}) is not None


def _data(report: Report) -> object:
    return report.plan.dataset, report.plan.predictions, scoring_key(report.model)


def _at_other_horizons(*reports: Report) -> bool:
    """Horizons in two units, or beside a binary outcome, may well be the same."""
    outcomes = [each.data.outcome for each in reports]
    units = {(each.kind, name_key(getattr(each, "unit", None) or "")) for each in outcomes}
    return len(units) == 1 and len({each.plan.design.horizon for each in reports}) > 1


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
