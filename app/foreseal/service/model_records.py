"""A model's record: how each of its evaluations stands now. It is derived from stored facts whenever it is needed."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from operator import eq
from typing import Literal

from cachetools import LRUCache

from foreseal.approval import awaits_evidence
from foreseal.approval.metric_kinds import OF_RANKING
from foreseal.attest.dsse import sign_envelope
from foreseal.attest.encoding import from_base64
from foreseal.attest.statement import read_statement, write_record
from foreseal.schema.curves import Curves
from foreseal.schema.log import Envelope
from foreseal.schema.model_records import ModelRecord, RecordedEvaluation
from foreseal.schema.report import Report, WithheldLook
from foreseal.service.deployment import Deployment
from foreseal.store.histories import EvaluationHistory, PlanHistory
from foreseal.store.tables import EvaluationRow, ModelRow, NoteRow

_KEPT_REPORTS = 2_000

Recorded = list[tuple[str | None, RecordedEvaluation]]
"""A model's evaluations, each with its project."""


def open_stored(envelope: str) -> Report | WithheldLook:
    return read_statement(from_base64(Envelope.model_validate_json(envelope).payload, "the payload")).result()


class _AbridgedReports:
    """Reports without their curves and subgroups, which approval does not read. A report never changes."""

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
    overall = [result for result in report.results if result.subgroup is None]
    bare = {"curves": Curves(), "results": [], "metrics": []}
    further = [each.model_copy(update=bare) for each in report.analyses or []]
    return report.model_copy(update=bare | {"results": overall, "analyses": further, "characteristics": None})


_reports = cache(_AbridgedReports)


def abridged_reports(
    deployment: Deployment, evaluations: Sequence[EvaluationHistory]
) -> dict[str, Report | WithheldLook]:
    """Of those evaluations that have one."""
    return _reports(deployment).of([each.row.id for each in evaluations if each.signed_verdict])


def has_passed(deployment: Deployment, plan: PlanHistory) -> bool:
    """Whether the plan was met, with results that show what an approval needs. A lax plan can be met without."""
    if plan.evaluation is None or plan.verdict != "met":
        return False
    (report,) = _reports(deployment).of([plan.evaluation.id]).values()
    return _finding(report, None) == "met"


def records_of(deployment: Deployment, models: Collection[ModelRow]) -> dict[str, Recorded]:
    """By each model's id, the evaluations of that model and of its family, in log order."""
    evaluations = deployment.exposure.evaluations_of({model.family for model in models})
    deployment.journal.require_in_step()  # an older copy of the database could lack a failure or a retraction
    return records_among(deployment, models, evaluations)


def records_among(
    deployment: Deployment, models: Collection[ModelRow], evaluations: Sequence[EvaluationHistory]
) -> dict[str, Recorded]:
    """`evaluations` holds all those of the models' families."""
    reports = abridged_reports(deployment, evaluations)
    evaluated = deployment.exposure.models({each.row.model for each in evaluations})
    identities, places = deployment.exposure.identities_in({model.family for model in models}), defaultdict(list)
    for place, each in enumerate(evaluations):
        places[evaluated[each.row.model].identity].append(place)

    def record(model: ModelRow) -> Recorded:
        own = [evaluations[place] for place in sorted(at for each in identities[model.family] for at in places[each])]
        interested = _interested(own, evaluated)
        return [
            (each.project, _recorded(each, reports, own, interested, _unchanged(evaluated[each.row.model], model)))
            for each in own
        ]

    return {model.id: record(model) for model in models}


def _interested(of_model: Sequence[EvaluationHistory], models: Mapping[str, ModelRow]) -> set[str]:
    """Those who gain by the model's approval: whoever registered it, wrote a plan for it or unblinded one."""
    registrants = {models[each.row.model].principal for each in of_model}
    unblinders = {look.principal for each in of_model for look in each.plan.looks}
    return registrants.union(unblinders, *(each.plan.authors for each in of_model))


def as_seen(record: Recorded, sees: Callable[[str | None], bool]) -> list[RecordedEvaluation]:
    """Another project's evaluations are shown by id and verdict alone, and so do not count against the model."""
    hidden: dict[str, object] = {"model": None, "dataset": None, "finding": None, "set_aside": False, "follows": []}
    hidden |= {"rejected": None, "restored": None}
    return [each if sees(project) else each.model_copy(update=hidden) for project, each in record]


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


def _recorded(
    evaluation: EvaluationHistory,
    reports: Mapping[str, Report | WithheldLook],
    of_model: Sequence[EvaluationHistory],
    interested: Collection[str],
    unchanged: Collection[str] | None,
) -> RecordedEvaluation:
    row, report = evaluation.row, reports.get(evaluation.row.id)
    # A correction takes a report's place only once it has a report of its own.
    replacement = evaluation.corrected_by
    acts: list[NoteRow | EvaluationRow] = [
        *evaluation.retractions,
        *([replacement] if replacement and replacement.id in reports else []),
    ]
    return RecordedEvaluation(
        evaluation=row.id,
        verdict=evaluation.verdict,
        plan=row.plan,
        model=row.model,
        dataset=row.dataset,
        unblinded_at=row.time,
        finding=report and _finding(report, unchanged),
        related=unchanged is not None or None,
        set_aside=any(not evaluation.is_by_the_analysts(act) and act.principal not in interested for act in acts),
        rejected=_rejected(evaluation, of_model) or None,
        follows=_follows(evaluation, of_model),
        restored=evaluation.dataset.awaits_confirmation or None,
    )


def _rejected(evaluation: EvaluationHistory, of_model: Sequence[EvaluationHistory]) -> bool:
    """A rejection covers the model's other reports on the same patients too, so no correction or copy escapes it.

    The same reviewer lifts it from one of those by approving that one afterwards.
    """

    def stances(each: EvaluationHistory) -> dict[str, NoteRow]:
        return {note.principal: note for note in each.signoffs}

    def same_patients(each: EvaluationHistory) -> bool:
        in_order = each.plan.id in _follows(evaluation, of_model) or evaluation.plan.id in _follows(each, of_model)
        return in_order or each.row.dataset == evaluation.row.dataset

    approved = {reviewer: note.entry for reviewer, note in stances(evaluation).items() if note.kind == "approve"}
    return any(
        note.kind == "reject" and note.entry > approved.get(reviewer, -1)
        for each in of_model
        if each.signoffs and same_patients(each)
        for reviewer, note in stances(each).items()
    )


def _follows(evaluation: EvaluationHistory, of_model: Sequence[EvaluationHistory]) -> list[str]:
    """The model's earlier plans on the same patients. One that was still waiting must go on to analyse them."""
    row, registered = evaluation.row, evaluation.plan.versions[0].entry
    if row.circumstances.follows is None:  # release 0.1.0 did not record it
        on_dataset = {each.plan.id: each.plan for each in of_model if each.row.dataset == row.dataset}
        return sorted(id for id, plan in on_dataset.items() if plan.versions[0].entry < registered)
    elsewhere = {
        each.plan.id
        for each in of_model
        if each.plan.looks[0].entry > evaluation.plan.looks[0].entry
        and row.plan not in (each.plan.looks[-1].circumstances.precedes or [])
    }
    return sorted(set(row.circumstances.follows) - elsewhere)


def _finding(
    result: Report | WithheldLook, unchanged: Collection[str] | None
) -> Literal["met", "failed", "undecided"] | None:
    """A related model's evaluation speaks of this one only in the metrics that are `unchanged` between the two."""
    if isinstance(result, WithheldLook):
        bearing = unchanged is None or any(each.metric in unchanged for each in result.plan.all_criteria)
        return "undecided" if bearing else None
    criteria = [each for each in result.all_criteria if unchanged is None or each.metric in unchanged]
    if any(each.rule == "interval" and each.status == "not_met" for each in criteria):
        return "failed"
    # Under a lax plan, the real test is the baseline's, and each miss of that is a try too.
    if result.verdict == "met" and awaits_evidence(result):
        return "undecided"
    if unchanged is not None:
        return "undecided" if any(each.status != "met" for each in criteria) else None
    return "met" if result.verdict == "met" else "undecided"


def _unchanged(first: ModelRow, second: ModelRow) -> frozenset[str] | None:
    """The metrics that two models of one family share. None stands for all, where they are the same model."""
    if first.key == second.key or first.identity == second.identity:
        return None
    slopes = {each.frozen.lineage.overall.slope if each.frozen.lineage else 1 for each in (first, second)}
    return OF_RANKING | ({"calibration_slope"} if len(slopes) == 1 else set())
