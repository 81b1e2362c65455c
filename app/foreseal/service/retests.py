"""What a model must meet again, because a study of it with another calibration failed."""

import math
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from foreseal.approval import faults_of
from foreseal.approval.dossier import Dossier
from foreseal.approval.harmful_decisions import all_harms
from foreseal.approval.metric_kinds import FITTED, IDEALS
from foreseal.approval.questions import question_of
from foreseal.approval.row_counts import RowCounts
from foreseal.schema.criteria import Criterion
from foreseal.schema.findings import FailedSites, Findings
from foreseal.schema.model_records import MissedCriterion, RecordedEvaluation
from foreseal.schema.plans import Plan
from foreseal.schema.report import Report
from foreseal.schema.results import lies_outside
from foreseal.service.contradictions import missed_criteria
from foreseal.store.tables import ModelRow

_AT_CAPACITY = "net_benefit_at_capacity"
_GAINS = {
    "treat_none": ("net_benefit", "expected_utility"),
    "treat_all": ("interventions_avoided", "delta_expected_utility_all"),
}
"""The metric that is above 0 where a model beats each: at one threshold, and where each patient has their own."""
_ALIKE = Criterion(id="alike", metric="oe_ratio", at_least=0.8, at_most=1.25, rule="interval", rationale="Like sites")
_ENOUGH_ROWS = 0.75


class _Miss(NamedTuple):
    plan: Plan
    """The analysis that showed it."""
    criterion: Criterion
    scope: Literal["sites", "batches", "capacity"] | None
    is_harm: bool = False


def to_retest(
    report: Report, model: ModelRow, other: ModelRow, entries: Mapping[str, RecordedEvaluation]
) -> list[MissedCriterion]:
    """The service's recalibration answers the data that it was last fitted to, while the report that fitted it stands.

    A recalibration's failure is not its original's. But a failure at capacity may lie in the ranking, which all share.
    """
    misses = [*_missed(report), *_harms(report)]
    if lineage := model.frozen.lineage:
        fitted = entries.get(lineage.evaluation)
        if fitted and fitted.verdict not in ("retracted", "superseded") and report.data.id == lineage.datasets[-1]:
            misses = [each for each in misses if not _is_mended_by_a_line(report, each)]
    elif model.frozen.original == other.frozen.original:
        misses = [each for each in misses if each.criterion.metric == _AT_CAPACITY and not each.is_harm]
    return [_to_meet(report, each) for each in misses]


def _is_mended_by_a_line(report: Report, miss: _Miss) -> bool:
    """One line calibrates the cohort as a whole, and true risks do no harm. It may leave all else as it was."""
    if miss.scope in ("sites", "batches") or miss.criterion.scope:
        return False
    is_as_fitted = question_of(report.plan, miss.plan, miss.criterion) == question_of(
        report.plan, report.plan, miss.criterion
    )
    return miss.is_harm or (miss.criterion.metric in FITTED and is_as_fitted)


def _missed(report: Report) -> Iterator[_Miss]:
    are_local = "site_failure" in faults_of(report, None)
    for analysis in report.all_analyses:
        found, overall = analysis.findings, {each.id for each in missed_criteria(analysis)}
        at_sites, in_batches = (
            {each.criterion for each in (are_local and failures) or []}
            for failures in (found.site_failures, found.batch_failures)
        )
        for each in analysis.plan.criteria:
            if each.rule != "interval":
                continue
            if each.id in at_sites and (each.id not in overall or _sites_differ(analysis.findings, each)):
                yield _Miss(analysis.plan, each, "sites")
            elif each.id in overall | in_batches:
                yield _Miss(analysis.plan, each, None if each.id in overall else "batches")


def _harms(report: Report) -> Iterator[_Miss]:
    """A criterion for each, since a small study shows no harm whether or not there is any."""
    found: dict[str, _Miss] = {}
    for plan, harm in all_harms(Dossier.of_report(report, [])):
        is_rationed = (harm.scope, harm.against) == ("capacity", "treat_none")
        metric = _AT_CAPACITY if is_rationed else _GAINS[harm.against][not harm.threshold]
        asked = Criterion(
            id="harm", metric=metric, at_least=0, threshold=harm.threshold, rule="interval", rationale="Harm"
        )
        question = question_of(report.plan, plan, asked)
        if question not in found or (harm.scope == "sites" and _sites_differ(report, asked)):
            found[question] = _Miss(plan, asked, harm.scope, is_harm=True)
    yield from found.values()


def _sites_differ(findings: Findings, criterion: Criterion) -> bool:
    """Whether half of the sites would still be miscalibrated, if the cohort as a whole were put right."""
    bounds = criterion if criterion.metric in IDEALS else _ALIKE
    sites = next((each.levels for each in findings.sites or [] if each.metric == bounds.metric), [])
    overall = next((each.estimate for each in findings.results if each.metric == bounds.metric), None)
    if not (sites and overall):
        return False

    def mended(limit: float | None) -> float | None:
        return None if limit is None else limit / overall if IDEALS[bounds.metric] else limit - overall

    apart = [each.patients for each in sites if lies_outside(bounds, mended(each.lower), mended(each.upper))]
    return FailedSites([], len(apart), len(sites), sum(apart) / sum(each.patients for each in sites)).are_widespread


def _to_meet(report: Report, miss: _Miss) -> MissedCriterion:
    is_local = miss.scope in ("sites", "batches")
    return MissedCriterion(
        **dict(miss.criterion) | ({"id": None} if miss.is_harm else {}),
        question=question_of(report.plan, miss.plan, miss.criterion),
        weighted=bool(miss.plan.design.weights) or None,
        at_sites=miss.scope == "sites" or None,
        least_rows=math.ceil(_ENOUGH_ROWS * RowCounts.of(report.sample).analysed) if is_local else None,
    )
