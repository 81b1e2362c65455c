"""Whether a model's later study of the same patients shows that an earlier one should not have been approved.

The order of a model's plans protects one from a harder question about the same data. It does not protect it from what
other data, such as a mended file, says about its own question.
"""

from collections.abc import Iterator
from itertools import product

from foreseal.approval import faults_of, lacking
from foreseal.approval.dossier import LEAST_CONFIDENCE, Dossier
from foreseal.approval.harmful_decisions import harmful_uses, uses_of
from foreseal.approval.metric_kinds import TRIAL, is_of_model
from foreseal.approval.questions import settings_of
from foreseal.approval.trials import favours_model
from foreseal.schema.criteria import Criterion
from foreseal.schema.findings import Findings
from foreseal.schema.matching import name_key
from foreseal.schema.model_keys import scoring_key
from foreseal.schema.report import Report, ReportedAnalysis
from foreseal.schema.results import JudgedCriterion, Result, SiteResult, lies_outside

_ENOUGH_PATIENTS = 0.75
"""A smaller part of the patients, such as those at high risk, is another question."""


def contradicts(later: Report, earlier: Report) -> bool:
    """`later` is known to have few patients whom `earlier` lacks."""
    same_outcome = any(each.id == earlier.plan_id for each in later.other_plans)
    developed = sum(each.rows for each in later.sample.excluded if each.reason == "development")
    enough = later.sample.patients + developed >= _ENOUGH_PATIENTS * earlier.sample.patients
    if not (same_outcome and enough) or _data(later) == _data(earlier):
        return False
    pairs = [*_like_analyses(later, earlier)]
    in_one_unit = later.data.outcome.kind != "continuous" or _unit(later) == _unit(earlier)
    if in_one_unit and any(_refutes(now, then, asked) for now, then in pairs for asked in then.findings.criteria):
        return True
    lacks = lacking(later)
    reacts = "concurrent_events" in lacks and "concurrent_events" in lacking(later, waivers=True) - lacking(earlier)
    metrics = {each.metric for each in earlier.criteria}
    harms = set(uses_of(earlier.plan)).intersection(harmful_uses(Dossier.of_report(later, [])))
    lost = reacts or harms or _loses_benefit(later, earlier)
    at_fault = lost or "no_better_than_chance" in lacks or faults_of(later, metrics)
    leaked = any(each.check == "future_information" and each.bars_approval for each in later.integrity)
    return bool(at_fault or leaked) and any(now.findings is later for now, _ in pairs)


def _loses_benefit(later: Report, earlier: Report) -> bool:
    """A trial is exempt from beating chance, so this takes that test's place. Fewer patients would explain it."""
    trial, claim = later.plan.design.trial, earlier.claims.demonstrated_benefit
    if not trial or claim.status != "supported" or later.sample.patients < earlier.sample.patients:
        return False
    plain = later.between_arms or next(
        (each for each in later.results if each.metric in TRIAL and not each.subgroup), None
    )
    return later.plan.dataset != earlier.plan.dataset and plain is not None and not favours_model(trial, plain)


def _data(report: Report) -> object:
    plan = report.plan
    return plan.dataset, plan.predictions, scoring_key(report.model), "development" in plan.design.exclude


def _unit(report: Report) -> object:
    return report.data.outcome.kind, name_key(getattr(report.data.outcome, "unit", None) or "")


def _like_analyses(later: Report, earlier: Report) -> Iterator[tuple[ReportedAnalysis, ReportedAnalysis]]:
    """Those at one horizon. Horizons in two units, or beside a binary outcome, may well be one."""
    moved = later.plan.design.horizon != earlier.plan.design.horizon
    for now, then in product(later.all_analyses, earlier.all_analyses):
        at_one_horizon = now.plan.design.horizon == then.plan.design.horizon
        if (at_one_horizon or _unit(later) != _unit(earlier)) if now.id == then.id else (at_one_horizon and moved):
            yield now, then


def _refutes(now: ReportedAnalysis, then: ReportedAnalysis, asked: JudgedCriterion) -> bool:
    """By an interval for what the criterion asks about or, on changed data, by a miss at another threshold."""
    if settings_of(now.plan, asked.metric) != settings_of(then.plan, asked.metric):
        return False
    if answers := [*_answers(now.findings, asked)]:
        return any(misses(each, asked) for each in answers)
    overall = (
        each for each in now.findings.criteria if each.metric == asked.metric and not (each.subgroup or each.contrast)
    )
    return _fit(now) != _fit(then) and any(each.threshold != asked.threshold and misses(each, each) for each in overall)


def _fit(analysis: ReportedAnalysis) -> float | None:
    return next((each.estimate for each in analysis.findings.baseline or [] if each.id == "better_than_chance"), None)


def misses(interval: Result | JudgedCriterion | SiteResult, criterion: Criterion | JudgedCriterion) -> bool:
    """Only an interval that can be relied on does."""
    return not interval.reason and lies_outside(criterion, interval.lower, interval.upper)


def missed_criteria(analysis: ReportedAnalysis) -> list[JudgedCriterion]:
    """Rivals and stages widen a criterion's interval, to guard an approval. That must not hide a failure."""
    found, firm = analysis.findings, analysis.plan.analysis.confidence >= LEAST_CONFIDENCE

    def missed_by_results(criterion: JudgedCriterion) -> bool:
        results = (each for each in _answers(found, criterion) if isinstance(each, Result))
        return criterion.status == "inconclusive" and any(misses(each, criterion) for each in results)

    of_model = (each for each in found.criteria if is_of_model(each.metric))
    return [each for each in of_model if each.status == "not_met" or (firm and missed_by_results(each))]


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
