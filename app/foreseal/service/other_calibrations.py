"""What a model's plans must do, to answer the failures that it had with another calibration."""

from collections.abc import Mapping, Sequence

from foreseal.approval import lacking
from foreseal.approval.dossier import Dossier
from foreseal.approval.metric_kinds import OF_DECISIONS
from foreseal.approval.other_calibrations import acts_at, unanswered
from foreseal.approval.row_counts import RowCounts
from foreseal.schema.matching import name_key
from foreseal.schema.model_records import RecordedEvaluation, Threshold
from foreseal.schema.report import Report, WithheldLook
from foreseal.service.retests import Miss, misses_of, to_retest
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
    standing = (reports.get(each.row.id) for each in of_model if not entries[each.row.id].set_aside)
    attempts = [each for each in standing if isinstance(each, WithheldLook)]
    misses = {each.row.id: misses_of(report, attempts) for each, report in full if entries[each.row.id].related}
    related = [
        (each, report, _threshold_failed_at(misses[each.row.id])) for each, report in full if each.row.id in misses
    ]
    fitted_in = model.frozen.lineage and model.frozen.lineage.evaluation
    stands = (pair for pair in full if pair[0].verdict not in ("retracted", "superseded"))
    fitted = next((report for each, report in stands if each.row.id == fitted_in), None)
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
        if missed := to_retest(report, misses[row.id], model, other, fitted):
            is_stale = entry.set_aside and row.id == fitted_in
            entry, target = entry.model_copy(update={"missed": missed, "fitted": is_stale or None}), _target(report)
            retests = (retest for _, retest in beside if _target(retest) == target)
            if not any(_answers(each, entries[each.evaluation], entry) for each in retests):
                found[row.id] = entry
    return found


def _answers(retest: Report, own: RecordedEvaluation, failed: RecordedEvaluation) -> bool:
    """It frees the model's other studies, so it must be sound, and answer the failure for every use."""
    missed = [each.model_copy(update={"use": None}) for each in failed.missed or ()]
    if (
        own.rejected
        or own.restored
        or unanswered(Dossier.of_report(retest, []), failed.model_copy(update={"missed": missed}))
    ):
        return False
    return lacking(retest).issubset(dict(retest.claims))


def _target(report: Report) -> object:
    """A retest that differs from the failed study in any of this speaks for its own study alone."""
    outcome, plan = report.data.outcome, report.plan
    cutoff, repeats = plan.decision and plan.decision.cutoff, RowCounts.of(report.sample).repeats
    return name_key(outcome.name), plan.design.horizon, name_key(getattr(outcome, "unit", "")), cutoff, repeats


def _threshold_failed_at(found: Sequence[Miss]) -> Threshold | None:
    """That at which the decisions did harm, or else that of the first analysis in which they failed."""
    for miss in found:
        if miss.criterion.metric in OF_DECISIONS and (decision := miss.analysis.plan.decision):
            return (miss.criterion.threshold if miss.is_harm else decision.risk_threshold) or "per_patient"
    return None
