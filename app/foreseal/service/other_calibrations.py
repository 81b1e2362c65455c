"""What a model's plans must do, to answer the failures that it had with another calibration."""

from collections.abc import Mapping, Sequence

from foreseal.approval import faults_of, lacking
from foreseal.approval.dossier import Dossier
from foreseal.approval.harmful_decisions import all_harms
from foreseal.approval.metric_kinds import OF_DECISIONS
from foreseal.approval.other_calibrations import acts_at, unanswered
from foreseal.approval.questions import question_of
from foreseal.approval.row_counts import RowCounts
from foreseal.schema.criteria import Criterion
from foreseal.schema.matching import name_key
from foreseal.schema.model_records import MissedCriterion, RecordedEvaluation, Threshold
from foreseal.schema.plans import Plan
from foreseal.schema.report import Report, WithheldLook
from foreseal.service.contradictions import missed_criteria
from foreseal.store.histories import EvaluationHistory
from foreseal.store.tables import ModelRow

_AT_CAPACITY = "net_benefit_at_capacity"
_GAINS = {
    "treat_none": ("net_benefit", "expected_utility"),
    "treat_all": ("interventions_avoided", "delta_expected_utility_all"),
}
"""The metric that is above 0 where a model beats each: at one threshold, and where each patient has their own."""


def with_failures_to_answer(
    entries: Mapping[str, RecordedEvaluation],
    model: ModelRow,
    of_model: Sequence[EvaluationHistory],
    models: Mapping[str, ModelRow],
    reports: Mapping[str, Report | WithheldLook],
) -> dict[str, RecordedEvaluation]:
    """`of_model` is in the log's order. A later variant that was tried after this model was met asks nothing."""
    full = [(each, report) for each in of_model if isinstance(report := reports.get(each.row.id), Report)]
    met = [(each, report) for each, report in full if each.verdict == "met" and not entries[each.row.id].related]
    related = [(each, report, _threshold_failed_at(report)) for each, report in full if entries[each.row.id].related]
    found = dict(entries)
    for evaluation, report, failed_at in related:
        row, project = evaluation.row, evaluation.project
        beside, other = [pair for pair in met if pair[0].project == project], models[row.model]
        if any(each.row.entry < row.entry and models[each.row.model].entry < other.entry for each, _ in beside):
            continue
        also_failed_at = (at for each, _, at in related if at and each.project == project)
        acted_at = [at for at in dict.fromkeys((*acts_at(report.plan), *also_failed_at)) if at != failed_at]
        found[row.id] = entry = entries[row.id].model_copy(
            update={"failed_at": failed_at, "acted_at": (failed_at and acted_at) or None}
        )
        if missed := _to_retest(report, model, other, entries):
            entry, target = entry.model_copy(update={"missed": missed}), _target(report)
            if not any(_target(retest) == target and _answers(retest, entry) for _, retest in beside):
                found[row.id] = entry
    return found


def _answers(retest: Report, entry: RecordedEvaluation) -> bool:
    return not unanswered(Dossier.of_report(retest, []), entry) and lacking(retest).issubset(dict(retest.claims))


def _target(report: Report) -> object:
    """A retest that differs from the failed study in any of this speaks for its own study alone."""
    outcome, plan = report.data.outcome, report.plan
    cutoff, repeats = plan.decision and plan.decision.cutoff, RowCounts.of(report.sample).repeats
    return name_key(outcome.name), plan.design.horizon, name_key(getattr(outcome, "unit", "")), cutoff, repeats


def _threshold_failed_at(report: Report) -> Threshold | None:
    """That at which the decisions did harm, or else that of the first analysis in which they failed."""
    if harm := next((each for _, each in all_harms(Dossier.of_report(report, []))), None):
        return harm.threshold or "per_patient"
    deciding = [(each, each.plan.decision) for each in report.all_analyses if each.plan.decision]
    for analysis, decision in deciding:
        if any(each.rule == "interval" and each.metric in OF_DECISIONS for each in missed_criteria(analysis)):
            return decision.risk_threshold or "per_patient"
    if deciding and faults_of(report, OF_DECISIONS):
        return deciding[0][1].risk_threshold or "per_patient"
    return None


def _to_retest(
    report: Report, model: ModelRow, other: ModelRow, entries: Mapping[str, RecordedEvaluation]
) -> list[MissedCriterion]:
    """The service's recalibration answers the data that it was last fitted to, while the report that fitted it stands.

    A recalibration's failure is not its original's. But a failure at capacity may lie in the ranking, which all share.
    """
    if lineage := model.frozen.lineage:
        fitted = entries.get(lineage.evaluation)
        stands = fitted is not None and fitted.verdict not in ("retracted", "superseded")
        is_answered = stands and report.data.id == lineage.datasets[-1]
    else:
        is_answered = model.frozen.original == other.frozen.original
    if is_answered:
        return [each for each in _missed(report) if each.metric == _AT_CAPACITY]
    return [*_missed(report), *_harms(report)]


def _missed(report: Report) -> list[MissedCriterion]:
    scopes: dict[str, str | None] = {}
    for _, _, found in report.all_analyses:
        scopes |= {each.criterion: "batches" for each in found.batch_failures or []}
        scopes |= {each.criterion: "sites" for each in found.site_failures or []}
    if scopes and "site_failure" not in faults_of(report, None):
        scopes = {}
    scopes |= {each.id: None for analysis in report.all_analyses for each in missed_criteria(analysis)}
    return [
        _to_meet(report, analysis.plan, each, scopes[each.id])
        for analysis in report.all_analyses
        for each in analysis.plan.criteria
        if each.id in scopes and each.rule == "interval"
    ]


def _harms(report: Report) -> list[MissedCriterion]:
    """A criterion for each, since a small study shows no harm whether or not there is any."""
    found: dict[str, MissedCriterion] = {}
    for plan, harm in all_harms(Dossier.of_report(report, [])):
        is_rationed = (harm.scope, harm.against) == ("capacity", "treat_none")
        metric = _AT_CAPACITY if is_rationed else _GAINS[harm.against][not harm.threshold]
        asked = Criterion(
            id="harm", metric=metric, at_least=0, threshold=harm.threshold, rule="interval", rationale="Harm"
        )
        missed = _to_meet(report, plan, asked, harm.scope)
        found.setdefault(missed.question, missed.model_copy(update={"id": None}))
    return list(found.values())


def _to_meet(report: Report, plan: Plan, criterion: Criterion, scope: str | None) -> MissedCriterion:
    return MissedCriterion(
        **dict(criterion),
        question=question_of(report.plan, plan, criterion),
        weighted=bool(plan.design.weights) or None,
        at_sites=scope == "sites" or None,
        least_rows=RowCounts.of(report.sample).analysed if scope in ("sites", "batches") else None,
    )
