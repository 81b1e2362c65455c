"""What a model's plans must do, to answer the failures that it had with another calibration."""

from collections.abc import Mapping, Sequence

from foreseal.approval import faults_of, lacking
from foreseal.approval.dossier import Dossier
from foreseal.approval.harmful_decisions import all_harms
from foreseal.approval.metric_kinds import OF_DECISIONS
from foreseal.approval.other_calibrations import acts_at, unanswered
from foreseal.approval.questions import question_of
from foreseal.schema.criteria import Criterion
from foreseal.schema.matching import name_key
from foreseal.schema.model_records import MissedCriterion, RecordedEvaluation, Threshold
from foreseal.schema.plans import Plan
from foreseal.schema.report import Report, WithheldLook
from foreseal.service.contradictions import missed_criteria
from foreseal.store.histories import EvaluationHistory
from foreseal.store.tables import ModelRow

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
        if _needs_retest(model, other, row.dataset, entries) and (missed := [*_missed(report), *_harms(report)]):
            entry = entry.model_copy(update={"missed": missed})
            if not any(_target(retest) == _target(report) and _answers(retest, entry) for _, retest in beside):
                found[row.id] = entry
    return found


def _answers(retest: Report, entry: RecordedEvaluation) -> bool:
    return not unanswered(Dossier.of_report(retest, []), entry) and lacking(retest).issubset(dict(retest.claims))


def _target(report: Report) -> object:
    """A retest on another outcome, or at another horizon, speaks for its own study alone."""
    outcome = report.data.outcome
    return name_key(outcome.name), report.plan.design.horizon, name_key(getattr(outcome, "unit", ""))


def _threshold_failed_at(report: Report) -> Threshold | None:
    """That at which the decisions did harm, or else that of the first analysis in which they failed."""
    for _, harm in all_harms(Dossier.of_report(report, [])):
        return harm.threshold or "per_patient"
    deciding = [(each, each.plan.decision) for each in report.all_analyses if each.plan.decision]
    for analysis, decision in deciding:
        if any(each.rule == "interval" and each.metric in OF_DECISIONS for each in missed_criteria(analysis)):
            return decision.risk_threshold or "per_patient"
    if deciding and faults_of(report, OF_DECISIONS):
        return deciding[0][1].risk_threshold or "per_patient"
    return None


def _missed(report: Report) -> list[MissedCriterion]:
    overall = {each.id for analysis in report.all_analyses for each in missed_criteria(analysis)}
    locally = [each.findings for each in report.all_analyses] if "site_failure" in faults_of(report, None) else []
    at_sites = {at.criterion for each in locally for at in each.site_failures or []}
    in_batches = {at.criterion for each in locally for at in each.batch_failures or []}
    return [
        _to_meet(report.plan, analysis.plan, each, at_sites=each.id in at_sites - overall)
        for analysis in report.all_analyses
        for each in analysis.plan.criteria
        if each.id in overall | at_sites | in_batches and each.rule == "interval"
    ]


def _harms(report: Report) -> list[MissedCriterion]:
    """A criterion for each, since a small study shows no harm whether or not there is any."""
    found: dict[str, MissedCriterion] = {}
    for plan, harm in all_harms(Dossier.of_report(report, [])):
        metric = "net_benefit_at_capacity" if harm.scope == "capacity" else _GAINS[harm.against][not harm.threshold]
        asked = Criterion(
            id="harm", metric=metric, at_least=0, threshold=harm.threshold, rule="interval", rationale="Harm"
        )
        missed = _to_meet(report.plan, plan, asked, at_sites=harm.scope == "sites")
        found.setdefault(missed.question, missed.model_copy(update={"id": None}))
    return list(found.values())


def _to_meet(primary: Plan, plan: Plan, criterion: Criterion, *, at_sites: bool) -> MissedCriterion:
    return MissedCriterion(
        **dict(criterion),
        question=question_of(primary, plan, criterion),
        weighted=bool(plan.design.weights) or None,
        at_sites=at_sites or None,
    )


def _needs_retest(model: ModelRow, other: ModelRow, dataset: str, entries: Mapping[str, RecordedEvaluation]) -> bool:
    """For two of one family. The service's recalibration answers the data that it was last fitted to, and no other.

    It answers none once the report that fitted it has fallen. A recalibration's failure is not its original's.
    """
    if lineage := model.frozen.lineage:
        fitted = entries.get(lineage.evaluation)
        return dataset != lineage.datasets[-1] or not fitted or fitted.verdict in ("retracted", "superseded")
    return model.frozen.original != other.frozen.original
