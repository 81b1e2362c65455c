"""What a model's plans must do, to answer the failures that it had with another calibration."""

from collections.abc import Mapping, Sequence

from foreseal.approval import faults_of, lacking
from foreseal.approval.dossier import Dossier
from foreseal.approval.harmful_decisions import any_harm
from foreseal.approval.metric_kinds import OF_DECISIONS
from foreseal.approval.other_calibrations import acts_at, unanswered
from foreseal.approval.questions import allowances_of, question_of
from foreseal.schema.model_records import MissedCriterion, RecordedEvaluation, Threshold
from foreseal.schema.plans import Plan
from foreseal.schema.report import Report, WithheldLook
from foreseal.service.contradictions import missed_criteria
from foreseal.store.histories import EvaluationHistory
from foreseal.store.tables import ModelRow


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
    related = [(each, report, *_failed_decision(report)) for each, report in full if entries[each.row.id].related]
    found = dict(entries)
    for evaluation, report, analysis, failed_at in related:
        row, project = evaluation.row, evaluation.project
        beside, other = [pair for pair in met if pair[0].project == project], models[row.model]
        if any(each.row.entry < row.entry and models[each.row.model].entry < other.entry for each, _ in beside):
            continue
        also_failed_at = (at for each, _, _, at in related if at and each.project == project)
        acted_at = [at for at in dict.fromkeys((*acts_at(report.plan), *also_failed_at)) if at != failed_at]
        found[row.id] = entry = entries[row.id].model_copy(
            update={"failed_at": failed_at, "acted_at": (failed_at and acted_at) or None}
        )
        if _needs_retest(model, other, row.dataset) and ((missed := _missed(report)) or failed_at):
            allowances = failed_at and allowances_of(report.plan, analysis)
            entry = entry.model_copy(update={"missed": missed, "failed_with": allowances or None})
            retests = (retest for _, retest in beside if not unanswered(retest.plan, entry))
            if not any(lacking(retest).issubset(dict(retest.claims)) for retest in retests):
                found[row.id] = entry
    return found


def _failed_decision(report: Report) -> tuple[Plan, Threshold | None]:
    """The analysis and threshold at which the decisions did harm, or else the first at which they failed, if any."""
    if found := any_harm(Dossier.of_report(report, [])):
        plan, harm = found
        return plan, harm.threshold or "per_patient"
    deciding = [(each, each.plan.decision) for each in report.all_analyses if each.plan.decision]
    for analysis, decision in deciding:
        if any(each.rule == "interval" and each.metric in OF_DECISIONS for each in missed_criteria(analysis)):
            return analysis.plan, decision.risk_threshold or "per_patient"
    if deciding and faults_of(report, OF_DECISIONS):
        analysis, decision = deciding[0]
        return analysis.plan, decision.risk_threshold or "per_patient"
    return report.plan, None


def _missed(report: Report) -> list[MissedCriterion]:
    ids = {each.id for analysis in report.all_analyses for each in missed_criteria(analysis)}
    if "site_failure" in faults_of(report, None):
        found = (analysis.findings for analysis in report.all_analyses)
        ids |= {at.criterion for each in found for at in (*(each.site_failures or []), *(each.batch_failures or []))}
    return [
        MissedCriterion(
            **dict(each),
            question=question_of(report.plan, analysis.plan, each),
            weighted=bool(analysis.plan.design.weights) or None,
        )
        for analysis in report.all_analyses
        for each in analysis.plan.criteria
        if each.id in ids and each.rule == "interval"
    ]


def _needs_retest(model: ModelRow, other: ModelRow, dataset: str) -> bool:
    """For two of one family. The service's recalibration answers the data that it was last fitted to, and no other.

    Another horizon is another use, and a recalibration's failure is not its original's.
    """
    horizons = {getattr(each.frozen.original, "horizon", None) for each in (model, other)}
    if lineage := model.frozen.lineage:
        return len(horizons) == 1 and dataset != lineage.datasets[-1]
    return len(horizons) == 1 and model.frozen.original != other.frozen.original
