"""A model's record: how each of its evaluations stands now. It is derived from stored facts whenever it is needed."""

import threading
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Literal

from cachetools import LRUCache

from foreseal.attest.dsse import sign_envelope
from foreseal.attest.encoding import from_base64
from foreseal.attest.statement import read_report, write_record
from foreseal.schema.curves import Curves
from foreseal.schema.log import Envelope
from foreseal.schema.model_records import ModelRecord, RecordedEvaluation
from foreseal.schema.report import Report
from foreseal.service.deployment import Deployment
from foreseal.store.histories import EvaluationHistory
from foreseal.store.tables import ModelRow

_KEPT_REPORTS = 2_000


def open_stored(envelope: str) -> Report:
    return read_report(from_base64(Envelope.model_validate_json(envelope).payload, "the payload"))


class _AbridgedReports:
    """Reports without their curves and subgroups, which approval does not read. A report never changes."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._lock = threading.Lock()
        self._kept: LRUCache[str, Report] = LRUCache(_KEPT_REPORTS)

    def of(self, evaluations: Collection[str]) -> dict[str, Report]:
        with self._lock:
            found = {id: self._kept[id] for id in evaluations if id in self._kept}
        if lacking := set(evaluations) - found.keys():
            for id, envelope in self._deployment.exposure.envelopes(lacking).items():
                report = open_stored(envelope)
                overall = [result for result in report.results if result.subgroup is None]
                bare = {"curves": Curves(), "results": [], "metrics": []}
                further = [each.model_copy(update=bare) for each in report.analyses or []]
                kept = {"results": overall, "analyses": further, "characteristics": None}
                found[id] = report.model_copy(update=bare | kept)
            with self._lock:
                self._kept.update(found)
        return found


_reports = cache(_AbridgedReports)


def abridged_reports(deployment: Deployment, evaluations: Sequence[EvaluationHistory]) -> dict[str, Report]:
    """Of those evaluations that have one."""
    return _reports(deployment).of([each.row.id for each in evaluations if each.signed_verdict])


def records_of(deployment: Deployment, keys: Collection[str]) -> dict[str, list[RecordedEvaluation]]:
    """The evaluations of the model with each key, in log order."""
    evaluations = deployment.exposure.evaluations_of(keys)
    deployment.journal.require_in_step()  # an older copy of the database could lack a failure or a retraction
    reports = abridged_reports(deployment, evaluations)
    key_of = {id: row.key for id, row in deployment.exposure.models({each.row.model for each in evaluations}).items()}
    by_model = defaultdict(list)
    for each in evaluations:
        by_model[key_of[each.row.model]].append(each)
    return {key: [_recorded(each, reports, by_model[key]) for each in by_model[key]] for key in keys}


def record_of(deployment: Deployment, key: str) -> list[RecordedEvaluation]:
    return records_of(deployment, [key])[key]


def signed_record(deployment: Deployment, model: ModelRow) -> Envelope:
    # The time and the size are taken first, so the record holds at least all that was logged by then.
    now, size = datetime.now(UTC), deployment.log.size()
    evaluations = record_of(deployment, model.key)
    record = ModelRecord(
        origin=deployment.log.origin, identity=model.identity, issued_at=now, log_size=size, evaluations=evaluations
    )
    return sign_envelope(write_record(record), deployment.keyring.current().signing)


def _recorded(
    evaluation: EvaluationHistory, reports: Mapping[str, Report], of_model: Sequence[EvaluationHistory]
) -> RecordedEvaluation:
    row, report = evaluation.row, reports.get(evaluation.row.id)
    # A correction takes a report's place only once it has a report of its own.
    replacement = evaluation.corrected_by
    acts = [*evaluation.retractions, *([replacement] if replacement and replacement.id in reports else [])]
    return RecordedEvaluation(
        evaluation=row.id,
        verdict=evaluation.verdict,
        plan=row.plan,
        model=row.model,
        dataset=row.dataset,
        unblinded_at=row.time,
        finding=report and _finding(report),
        set_aside=any(act.principal not in evaluation.plan.authors for act in acts),
        follows=_follows(evaluation, of_model),
        restored=evaluation.dataset.awaits_confirmation or None,
    )


def _follows(evaluation: EvaluationHistory, of_model: Sequence[EvaluationHistory]) -> list[str]:
    """The model's earlier plans on the same patients. One whose cohort was replaced afterwards has other patients."""
    row, registered = evaluation.row, evaluation.plan.versions[0].entry
    on_dataset = [each.plan for each in of_model if each.row.dataset == row.dataset]
    earlier = {plan.id for plan in on_dataset if plan.versions[0].entry < registered}
    look = evaluation.plan.evaluations[0].entry
    moved = {each.plan.id for each in of_model if each.dataset.cohort and each.dataset.cohort.entry > look}
    return sorted(earlier.union(row.circumstances.follows or []) - moved)


def _finding(report: Report) -> Literal["met", "failed", "undecided"]:
    if any(each.rule == "interval" and each.status == "not_met" for each in report.all_criteria):
        return "failed"
    return "met" if report.verdict == "met" else "undecided"
