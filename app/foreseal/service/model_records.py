"""A model's record: how each of its evaluations stands now. It is derived from stored facts whenever it is needed."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from operator import eq

from cachetools import LRUCache

from foreseal.approval import awaited_evidence
from foreseal.attest.dsse import sign_envelope
from foreseal.attest.encoding import from_base64
from foreseal.attest.statement import read_statement, write_record
from foreseal.integrity.exposure import PlanResult
from foreseal.schema.access import SYSTEM
from foreseal.schema.curves import Curves
from foreseal.schema.findings import Findings
from foreseal.schema.log import Envelope
from foreseal.schema.model_records import ModelRecord, RecordedEvaluation
from foreseal.schema.report import Report, WithheldLook, require_full
from foreseal.service.deployment import Deployment
from foreseal.service.record_entries import record_entries
from foreseal.store.histories import EvaluationHistory, PlanHistory, in_log_order
from foreseal.store.tables import ModelRow

_KEPT_REPORTS = 2_000

Recorded = list[tuple[str | None, RecordedEvaluation]]
"""A model's evaluations, each with its project."""


def open_stored(envelope: str) -> Report | WithheldLook:
    return read_statement(from_base64(Envelope.model_validate_json(envelope).payload, "the payload")).result()


class _AbridgedReports:
    """Reports without the curves and subgroups that approval does not read. A report never changes."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._lock = threading.Lock()
        self._kept: LRUCache[str, Report | WithheldLook] = LRUCache(_KEPT_REPORTS)

    def of(self, evaluations: Collection[str]) -> dict[str, Report | WithheldLook]:
        with self._lock:
            found = {id: self._kept[id] for id in evaluations if id in self._kept}
        if lacking := set(evaluations) - found.keys():
            for id, envelope in self._deployment.exposure.envelopes(lacking).items():
                result = open_stored(envelope)
                found[id] = _abridged(result) if isinstance(result, Report) else result
            with self._lock:
                self._kept.update(found)
        return found


def _abridged(report: Report) -> Report:
    def overall(findings: Findings) -> dict[str, object]:
        in_every_level = {each.metric for each in findings.criteria if each.every}
        results = [each for each in findings.results if each.subgroup is None or each.metric in in_every_level]
        return {"curves": Curves(), "results": results, "metrics": []}

    further = [each.model_copy(update=overall(each)) for each in report.analyses or []]
    curves = Curves(calibration=report.curves.calibration if report.harms else None)  # a retest can depend on it
    return report.model_copy(update=overall(report) | {"analyses": further, "characteristics": None, "curves": curves})


_reports = cache(_AbridgedReports)


def abridged_reports(
    deployment: Deployment, evaluations: Sequence[EvaluationHistory]
) -> dict[str, Report | WithheldLook]:
    """Of those evaluations that have one."""
    return _reports(deployment).of([each.row.id for each in evaluations if each.signed_verdict])


def result_of(deployment: Deployment, plan: PlanHistory) -> PlanResult:
    """A plan counts as met only with results that show what an approval needs. A lax plan can be met without."""
    if plan.evaluation is None or plan.verdict not in ("met", "not_independent"):
        return "unmet"
    report = require_full(_reports(deployment).of([plan.evaluation.id])[plan.evaluation.id])
    if plan.verdict == "not_independent" and not report.overrides:
        return "not_independent"
    return "met_with_shortfall" if report.overrides or awaited_evidence(report) else "met"


def records_of(deployment: Deployment, models: Collection[ModelRow]) -> dict[str, Recorded]:
    """By each model's id, the evaluations of that model and of its family, in log order."""
    exposure, families = deployment.exposure, {model.family for model in models}
    evaluations = in_log_order(exposure.evaluations_of(families), exposure.evaluations_on_trials_of(families))
    deployment.journal.require_in_step()  # an older copy of the database could lack a failure or a retraction
    return records_among(deployment, models, evaluations)


def records_among(
    deployment: Deployment, models: Collection[ModelRow], evaluations: Sequence[EvaluationHistory]
) -> dict[str, Recorded]:
    """`evaluations` holds all those of the models' families, and all those on their trials."""
    reports = abridged_reports(deployment, evaluations)
    evaluated = deployment.exposure.models({each.row.model for each in evaluations})
    identities, places = deployment.exposure.identities_in({model.family for model in models}), defaultdict(list)
    for place, each in enumerate(evaluations):
        places[evaluated[each.row.model].identity].append(place)
    trials = [(each, trial) for each in evaluations if (trial := each.dataset.row.document.columns.trial)]
    departed = departures(deployment, evaluations)
    may_be_set_aside = any(each.retractions or each.corrected_by for each in evaluations)
    registered = deployment.exposure.registrants(identities) if may_be_set_aside else []

    def record(model: ModelRow) -> Recorded:
        own = [evaluations[place] for place in sorted(at for each in identities[model.family] for at in places[each])]
        registrants = {principal for identity, principal in registered if identity in identities[model.family]}
        tried = [each for each, trial in trials if trial.model_sha256 in identities[model.family]]
        entries = record_entries(model, own, tried, evaluated, reports, departed, registrants)
        return [(each.project, entries[each.row.id]) for each in in_log_order(own, tried) if each.row.id in entries]

    return {model.id: record(model) for model in models}


def departures(deployment: Deployment, evaluations: Sequence[EvaluationHistory]) -> dict[str, int]:
    """For each reviewer who rejected one of these and was revoked, the entry of the revocation."""
    rejecting = {note.principal for each in evaluations for note in each.signoffs if note.kind == "reject"}
    principals = deployment.facts(SYSTEM).principals.among(rejecting) if rejecting else []
    return {each.id: each.entry for each in principals if each.revoked}


def as_seen(record: Recorded, sees: Callable[[str | None], bool]) -> list[RecordedEvaluation]:
    """Another project's evaluations are shown by id and verdict alone, and so do not count against the model."""
    shown = {"evaluation", "verdict", "plan", "unblinded_at", "related"}
    hidden: dict[str, object] = dict.fromkeys(RecordedEvaluation.model_fields.keys() - shown)
    hidden |= {"set_aside": False, "follows": []}
    told = ((sees(project), each) for project, each in record)
    return [each if seen else each.model_copy(update=hidden) for seen, each in told if seen or not each.on_its_trial]


def record_of(deployment: Deployment, model: ModelRow, project: str | None) -> list[RecordedEvaluation]:
    return as_seen(records_of(deployment, [model])[model.id], partial(eq, project))


def signed_record(deployment: Deployment, model: ModelRow, sees: Callable[[str | None], bool]) -> Envelope:
    # The time and the size are taken first, so the record holds at least all that was logged by then.
    now, size = datetime.now(UTC), deployment.log.size()
    evaluations = as_seen(records_of(deployment, [model])[model.id], sees)
    record = ModelRecord(
        origin=deployment.log.origin, identity=model.identity, issued_at=now, log_size=size, evaluations=evaluations
    )
    return sign_envelope(write_record(record), deployment.keyring.current().signing)
