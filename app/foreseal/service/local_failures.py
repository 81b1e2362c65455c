"""The sites and levels whose failure is their own, and does not merely follow from the whole cohort's."""

from foreseal.approval.metric_kinds import IDEALS
from foreseal.engine.analysis_set.subgroups import UNKNOWN
from foreseal.schema.criteria import Criterion, EveryLevel
from foreseal.schema.findings import FailedSites, Findings
from foreseal.schema.matching import column_key
from foreseal.schema.results import JudgedCriterion, Result, SiteResult, lies_outside
from foreseal.service.contradictions import misses

NEAR_ONE = Criterion(id="near", metric="oe_ratio", at_least=0.8, at_most=1.25, rule="interval", rationale="Usual")


def sites_differ(findings: Findings, criterion: Criterion) -> bool:
    """Whether half of the sites would still be miscalibrated, if the cohort as a whole were put right."""
    bounds = criterion if criterion.metric in IDEALS else NEAR_ONE
    sites = next((each.levels for each in findings.sites or [] if each.metric == bounds.metric), [])
    overall = _overall(findings, bounds)
    return FailedSites.among(sites, lambda each: _would_still_miss(each, overall, bounds)).are_widespread


def failed_levels(findings: Findings, asked: Criterion) -> list[str]:
    """For a criterion on every level. A retest whose data is more complete has no level of unknowns, and needs none."""
    if not isinstance(every := asked.subgroup, EveryLevel):
        return []
    intervals: list[Result | JudgedCriterion] = [*findings.results, *findings.criteria]
    failed = [each for each in intervals if each.metric == asked.metric and misses(each, asked)]
    if asked.metric in IDEALS and (overall := _overall(findings, asked)) and misses(overall, asked):
        failed = [each for each in failed if _would_still_miss(each, overall, asked)]
    levels = (each.subgroup for each in failed if each.subgroup)
    return sorted({each.level for each in levels if column_key(each.column) == column_key(every.column)} - {UNKNOWN})


def _overall(findings: Findings, asked: Criterion) -> Result | None:
    return next((each for each in findings.results if each.metric == asked.metric and not each.subgroup), None)


def _would_still_miss(part: Result | JudgedCriterion | SiteResult, overall: Result | None, asked: Criterion) -> bool:
    """Once the whole cohort's error is taken out, by ratio where the ideal is 1, and by difference where it is 0."""
    if overall is None or not (error := overall.estimate):
        return False
    lower, upper = (
        None if limit is None else limit / error if IDEALS[asked.metric] else limit - error
        for limit in (part.lower, part.upper)
    )
    return lies_outside(asked, lower, upper)
