"""What a model must meet again, because a study of it with another calibration failed."""

import math
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from scipy.special import expit, logit

from foreseal.approval import faults_of
from foreseal.approval.dossier import Dossier
from foreseal.approval.harmful_decisions import all_harms
from foreseal.approval.metric_kinds import (
    FITTED,
    IN_ANY_UNIT,
    OF_DECISIONS,
    OF_PREDICTIONS,
    OF_RANKING,
    is_of_model,
)
from foreseal.approval.questions import question_of, topic_of
from foreseal.approval.row_counts import RowCounts
from foreseal.schema.criteria import Criterion
from foreseal.schema.model_records import MissedCriterion
from foreseal.schema.predictors import FrozenPredictor, Recalibrated
from foreseal.schema.report import Report, ReportedAnalysis, WithheldLook
from foreseal.service.attempt_bounds import missed_in_attempt
from foreseal.service.contradictions import missed_criteria, misses
from foreseal.service.local_failures import NEAR_ONE, failed_levels, sites_differ
from foreseal.store.tables import ModelRow

_AT_CAPACITY = "net_benefit_at_capacity"
_GAINS = {
    "treat_none": ("net_benefit", "expected_utility"),
    "treat_all": ("interventions_avoided", "delta_expected_utility_all"),
}
"""The metric that is above 0 where a model beats each: at one threshold, and where each patient has their own."""
_ENOUGH_ROWS, _FEW = 0.75, 0.02
_FAR_OFF = math.log(1.25)


class Miss(NamedTuple):
    analysis: ReportedAnalysis
    criterion: Criterion
    scope: Literal["sites", "batches", "capacity"] | None = None
    is_harm: bool = False
    use: str | None = None


def misses_of(report: Report, attempts: Iterable[WithheldLook]) -> list[Miss]:
    """Its harms, and the criteria that it misses, whether its own or those of its family's withheld `attempts`."""
    shown = (
        Miss(analysis, asked, "sites" if not overall or sites_differ(analysis.findings, asked) else None)
        for attempt in attempts
        for analysis, asked, overall in missed_in_attempt(attempt, report)
    )
    return [*_harms(report), *_missed(report), *shown]


def to_retest(
    report: Report, found: Sequence[Miss], model: ModelRow, other: ModelRow, fitted: Report | None
) -> list[MissedCriterion]:
    """`fitted` is the report from which the service last recalibrated the model, if that still stands.

    A recalibration's failure is not its original's. But a failure at capacity may lie in the ranking, which all share.
    """

    def is_open(miss: Miss) -> bool:
        if fitted is None or fitted.data.id != report.data.id or judges_means(fitted):
            return True
        return not _is_mended_by(model.frozen.predictor, fitted, miss)

    if not model.frozen.lineage and model.frozen.original == other.frozen.original:
        found = [each for each in found if each.criterion.metric == _AT_CAPACITY and not each.is_harm]
    else:
        found = [*filter(is_open, found)]
        found = [*found, *filter(is_open, _traded(report, found))]
    return [_to_meet(report, each) for each in found]


def judges_means(report: Report) -> bool:
    """A line that is fitted to the means of some risks does not calibrate those risks."""
    return report.plan.design.records == "mean" and report.sample.merged_rows > 0


def _traded(report: Report, found: Sequence[Miss]) -> Iterator[Miss]:
    """The criteria that were met beside a missed one, and that mending it could break.

    Those on decisions are kept only for one another, since they may have been met only because the risks were wrong.
    """
    for analysis in report.all_analyses:
        missed = {each.criterion.metric for each in found if each.analysis.id == analysis.id and not each.is_harm}
        kept = OF_PREDICTIONS - OF_RANKING - (frozenset() if missed & OF_DECISIONS else OF_DECISIONS)
        met = {each.id for each in analysis.findings.criteria if each.status == "met" and each.rule == "interval"}
        asked = (each for each in analysis.plan.criteria if missed and each.id in met and each.metric in kept)
        yield from (Miss(analysis, each) for each in asked)


def _is_mended_by(line: FrozenPredictor, fitted: Report, miss: Miss) -> bool:
    """One line calibrates the risks that it was fitted to as a whole, and true risks do no harm."""
    then, fit = (
        (each.predictions, each.design.horizon, topic_of(each, "oe_ratio"))
        for each in (miss.analysis.plan, fitted.plan)
    )
    if then != fit or miss.scope in ("sites", "batches") or miss.use or miss.criterion.scope:
        return False
    if miss.is_harm:
        slopes = (each for each in fitted.results if each.metric == "calibration_slope" and not each.subgroup)
        keeps_slope = isinstance(line, Recalibrated) and line.slope == 1
        is_tilted = keeps_slope and any(misses(each, NEAR_ONE) for each in slopes)
        return not (is_tilted or _is_off_at_threshold(line, fitted, miss.criterion))
    return miss.criterion.metric in FITTED


def _is_off_at_threshold(line: FrozenPredictor, fitted: Report, harm: Criterion) -> bool:
    """Whether the risk that was observed where the new model starts to act is still clearly on the side of the harm."""
    curve, threshold = fitted.curves.calibration, harm.threshold
    if not (curve and threshold and isinstance(line, Recalibrated)):
        return False
    place = bisect(curve.predicted, expit((logit(threshold) - line.intercept) / line.slope))
    if not 0 < place < len(curve.predicted):
        return False
    side, limits = (1, curve.observed.lower) if harm.metric in _GAINS["treat_all"] else (-1, curve.observed.upper)
    return all(
        observed is not None
        and limit is not None
        and side * (limit - threshold) > 0
        and side * (logit(observed) - logit(threshold)) > _FAR_OFF
        for observed, limit in ((curve.observed.estimate[at], limits[at]) for at in (place - 1, place))
    )


def _missed(report: Report) -> Iterator[Miss]:
    are_local = "site_failure" in faults_of(report, None)
    for analysis in report.all_analyses:
        found, overall = analysis.findings, {each.id for each in missed_criteria(analysis)}
        at_sites, in_batches = (
            {each.criterion for each in (are_local and failures) or []}
            for failures in (found.site_failures, found.batch_failures)
        )
        for each in analysis.plan.criteria:
            if each.rule != "interval" or not is_of_model(each.metric):
                continue
            if each.id in at_sites and (each.id not in overall or sites_differ(analysis.findings, each)):
                yield Miss(analysis, each, "sites")
            elif each.id in overall | in_batches:
                yield Miss(analysis, each, None if each.id in overall else "batches")


def _harms(report: Report) -> Iterator[Miss]:
    """A criterion for each, since a small study shows no harm whether or not there is any."""
    found: dict[str, Miss] = {}
    for id, harm, use in all_harms(Dossier.of_report(report, [])):
        analysis = next(each for each in report.all_analyses if each.id == id)
        is_rationed = (harm.scope, harm.against) == ("capacity", "treat_none")
        metric = _AT_CAPACITY if is_rationed else _GAINS[harm.against][not harm.threshold]
        asked = Criterion(
            id="harm", metric=metric, at_least=0, threshold=harm.threshold, rule="interval", rationale="Harm"
        )
        question = question_of(report.plan, analysis.plan, asked)
        if question not in found or (harm.scope == "sites" and sites_differ(analysis.findings, asked)):
            found[question] = Miss(analysis, asked, harm.scope, is_harm=True, use=use)
    yield from found.values()


def _to_meet(report: Report, miss: Miss) -> MissedCriterion:
    (id, plan, _), is_local = miss.analysis, miss.scope in ("sites", "batches")
    outcome = report.data.outcome
    return MissedCriterion(
        **dict(miss.criterion) | ({"id": None} if miss.is_harm else {}),
        analysis=id,
        horizon=plan.design.horizon,
        second_horizon=plan.design.horizon != report.plan.design.horizon or None,
        levels=failed_levels(miss.analysis.findings, miss.criterion) or None,
        question=question_of(report.plan, plan, miss.criterion),
        unit=outcome.unit if outcome.kind == "continuous" and miss.criterion.metric not in IN_ANY_UNIT else None,
        use=miss.use,
        competing=(report.sample.competing_events or 0) > _FEW * report.sample.rows or None,
        repeats=(plan.design.records in ("max", "mean") and report.sample.merged_rows > _FEW * report.sample.rows)
        or None,
        weighted=bool(plan.design.weights) or None,
        at_sites=miss.scope == "sites" or None,
        least_rows=math.ceil(_ENOUGH_ROWS * RowCounts.of(report.sample).analysed) if is_local else None,
    )
