"""Evaluations once they have begun: their state, notes, report and bundle."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from foreseal.attest.encoding import from_base64
from foreseal.attest.statement import read_report
from foreseal.schema.base import digest
from foreseal.schema.errors import ReportPending
from foreseal.schema.evaluations import Bundle, EvaluationState, EvaluationView, Note, NoteView
from foreseal.schema.log import Envelope
from foreseal.schema.pages import Page
from foreseal.schema.report import Report, Verdict
from foreseal.service.access import Caller
from foreseal.service.deployment import Deployment
from foreseal.service.lookup import Cursor, find, plan_history, refuse_erased
from foreseal.service.protocol.proofs import consistency, included
from foreseal.store.tables import EvaluationRow, Failure, NoteRow, ReportRow, Retry

_LIVE_JOBS: dict[str | None, EvaluationState] = {"ENQUEUED": "queued", "PENDING": "running"}
_GIVEN_UP = "The job ended without a report, as it does when its worker dies too often."


@dataclass(frozen=True)
class Progress:
    state: EvaluationState
    attempt: int
    verdict: Verdict | None = None
    error: str | None = None

    @property
    def under_way(self) -> bool:
        return self.state in ("queued", "running")


def progress(deployment: Deployment, id: str) -> Progress:
    database = deployment.database
    attempt = database.one(sa.select(sa.func.coalesce(sa.func.max(Retry.attempt), 1)).where(Retry.evaluation == id))
    job = deployment.queue.status(id, attempt)  # read first: a job ends only after its report is committed
    if verdict := database.first(sa.select(ReportRow.verdict).where(ReportRow.evaluation == id)):
        return Progress("done", attempt, verdict=verdict)
    error = database.first(sa.select(Failure.error).filter_by(evaluation=id, attempt=attempt))
    if error is None and job in _LIVE_JOBS:
        return Progress(_LIVE_JOBS[job], attempt)
    return Progress("failed", attempt, error=f"{error or _GIVEN_UP} Ask again to run it again.")


def retry_if_failed(deployment: Deployment, caller: Caller, evaluation: EvaluationRow) -> None:
    if progress(deployment, evaluation.id).state != "failed":
        return
    with deployment.log.writing(caller.id) as writing:
        refuse_erased(deployment.database, evaluation.dataset)
        last = progress(deployment, evaluation.id)
        if last.state == "failed":
            if not deployment.database.first(
                sa.select(Failure).filter_by(evaluation=evaluation.id, attempt=last.attempt)
            ):
                failure = Failure(evaluation=evaluation.id, attempt=last.attempt, error=_GIVEN_UP)
                writing.record(failure, "evaluation_failed", evaluation.id)
            writing.record(
                Retry(evaluation=evaluation.id, attempt=last.attempt + 1), "evaluation_retried", evaluation.id
            )
            deployment.queue.enqueue(writing.session, evaluation.id, last.attempt + 1)


def get_evaluation(deployment: Deployment, id: str) -> EvaluationView:
    return _view(deployment, find(deployment.database, EvaluationRow, id))


def list_evaluations(
    deployment: Deployment, cursor: Cursor, model: str | None, dataset: str | None
) -> Page[EvaluationView]:
    filters = {name: id for name, id in [("model", model), ("dataset", dataset)] if id}
    return cursor.page(
        deployment.database, sa.select(EvaluationRow).filter_by(**filters), lambda row: _view(deployment, row)
    )


def add_note(deployment: Deployment, caller: Caller, id: str, note: Note) -> tuple[NoteView, bool]:
    """The note, and whether it is new."""
    evaluation = find(deployment.database, EvaluationRow, id)
    caller.require_own("analyst", plan_history(deployment.database, evaluation.plan).current.owner)
    with deployment.log.writing(caller.id) as writing:
        earlier = _notes(deployment, id)
        for row in earlier:
            if (row.principal, row.kind, row.text) == (caller.id, note.kind, note.text):
                return _note_view(row), False
        row = NoteRow(evaluation=id, number=len(earlier) + 1, kind=note.kind, text=note.text)
        writing.record(row, "note_added", id, digest(note), kind=row.kind, number=row.number)
    return _note_view(row), True


def get_envelope(deployment: Deployment, id: str) -> str:
    """The very bytes that were first issued."""
    return _report(deployment, id).envelope


def get_report(deployment: Deployment, id: str) -> tuple[Report, list[NoteView]]:
    envelope = Envelope.model_validate_json(get_envelope(deployment, id))
    return read_report(from_base64(envelope.payload, "the payload")), [*map(_note_view, _notes(deployment, id))]


def get_bundle(deployment: Deployment, id: str) -> Bundle:
    report, notes = _report(deployment, id), _notes(deployment, id)
    evaluation = find(deployment.database, EvaluationRow, id)
    versions = plan_history(deployment.database, evaluation.plan).versions
    entries = sorted(fact.entry for fact in (*versions, evaluation, report, *notes))
    size = entries[-1] + 1
    return Bundle(
        envelope=Envelope.model_validate_json(report.envelope),
        entries=[included(deployment, entry, size) for entry in entries],
        notes=[*map(_note_view, notes)],
        checkpoint=deployment.log.entry(entries[-1]).checkpoint,
        consistency=[consistency(deployment, version.entry + 1, size) for version in versions],
    )


def _report(deployment: Deployment, id: str) -> ReportRow:
    report = deployment.database.first(sa.select(ReportRow).where(ReportRow.evaluation == id))
    if report is None:
        raise ReportPending(f"The evaluation is {get_evaluation(deployment, id).state}, and has no report yet.")
    return report


def _notes(deployment: Deployment, id: str) -> Sequence[NoteRow]:
    return deployment.database.all(sa.select(NoteRow).where(NoteRow.evaluation == id).order_by(NoteRow.number))


def _note_view(row: NoteRow) -> NoteView:
    return NoteView(kind=row.kind, text=row.text, author=row.principal, added_at=row.time)


def _view(deployment: Deployment, row: EvaluationRow) -> EvaluationView:
    now = progress(deployment, row.id)
    return EvaluationView(
        id=row.id,
        plan=row.plan,
        plan_version=row.plan_version,
        state=now.state,
        verdict=now.verdict,
        error=now.error,
        notes=[*map(_note_view, _notes(deployment, row.id))],
        unblinded_by=row.principal,
        unblinded_at=row.time,
    )
