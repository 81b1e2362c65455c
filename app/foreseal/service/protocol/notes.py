"""What people add to an evaluation afterwards: departures, retractions and reviewers' sign-offs."""

import hashlib

from foreseal.attest.encoding import from_base64
from foreseal.schema.access import Caller
from foreseal.schema.base import digest
from foreseal.schema.errors import Conflict, Forbidden, ReportPending, Withheld
from foreseal.schema.evaluations import Note, NoteView, Signoff
from foreseal.schema.log import EntryType, Envelope
from foreseal.schema.model_records import WITHHELD
from foreseal.service.deployment import Deployment
from foreseal.service.model_records import departures
from foreseal.store.histories import EvaluationHistory
from foreseal.store.log import Writing
from foreseal.store.tables import NoteRow


def add_note(deployment: Deployment, caller: Caller, id: str, note: Note) -> tuple[NoteView, bool]:
    """The note, and whether it is new. The plan's owner may add one, and so may the dataset's custodian."""
    evaluations = deployment.facts(caller).evaluations
    evaluation = evaluations.get(id)
    as_custodian = caller.owns("custodian", evaluation.dataset.row)
    if not (as_custodian or caller.owns("analyst", evaluation.plan.current)):
        raise Forbidden("Only the dataset's custodian, the plan's author or an admin may add a note to a report.")
    with deployment.log.writing(caller) as writing:
        evaluation = evaluations.get(id)
        for row in evaluation.notes:
            if (row.principal, row.kind, row.text) == (caller.id, note.kind, note.text):
                return note_view(row), False
        if note.kind == "retraction":
            _refuse_replaced(evaluation, "Retract")
        row = NoteRow(
            evaluation=id,
            number=len(evaluation.notes) + 1,
            kind=note.kind,
            text=note.text,
            capacity="custodian" if as_custodian else "analyst",
        )
        _record(writing, row)
    return note_view(row), True


def sign_off(deployment: Deployment, caller: Caller, id: str, signoff: Signoff) -> tuple[NoteView, bool]:
    """The sign-off, and whether it is new."""
    evaluations = deployment.facts(caller).evaluations
    evaluation, report = evaluations.get(id), evaluations.report(id)
    caller.require("reviewer")
    if caller.id in evaluation.plan.authors:
        raise Forbidden("An author of the plan cannot sign off its report.")
    if report is None:
        raise ReportPending("The evaluation has no report yet, so there is nothing to sign off.")
    if report.verdict in WITHHELD:
        raise Withheld("A withheld look has no results to sign off.")
    payload = from_base64(Envelope.model_validate_json(report.envelope).payload, "the payload")
    model = deployment.facts(caller).models.get(evaluation.row.model).row
    registrations = (each.row for each in deployment.exposure.registrations(model.family))
    is_registrant = any(
        each.principal == caller.id and each.project in (None, evaluation.project) for each in registrations
    )
    with deployment.log.writing(caller) as writing:
        evaluation = evaluations.get(id)
        # A sign-off bears on the model's other reports too, so only the reviewer's latest on any can be repeated.
        # Once a rejecting reviewer has been revoked, the same words mean more.
        of_model = deployment.exposure.evaluations_of([model.family])
        since = max(departures(deployment, of_model).values(), default=-1)
        signed = (row for each in of_model for row in each.signoffs if row.principal == caller.id and row.entry > since)
        last = max(signed, key=lambda row: row.entry, default=None)
        if last and (last.evaluation, last.kind, last.text) == (id, signoff.meaning, signoff.text):
            return note_view(last), False
        # A rejection from before they registered it must stay theirs to lift.
        if is_registrant and not any(
            row.principal == caller.id for each in of_model for row in each.signoffs if row.kind == "reject"
        ):
            raise Forbidden("Someone who registered the model, under any name, cannot sign off its report.")
        _refuse_replaced(evaluation, "Sign off")
        row = NoteRow(
            evaluation=id,
            number=len(evaluation.notes) + 1,
            kind=signoff.meaning,
            text=signoff.text,
            capacity="reviewer",
            signed_in_by=caller.signed_in_by,
            report_sha256=hashlib.sha256(payload).hexdigest(),
        )
        _record(writing, row)
    return note_view(row), True


def note_view(row: NoteRow) -> NoteView:
    return NoteView(
        kind=row.kind,
        text=row.text,
        author=row.principal,
        added_at=row.time,
        signed_in_by=row.signed_in_by,
        report_sha256=row.report_sha256,
    )


def _refuse_replaced(evaluation: EvaluationHistory, verb: str) -> None:
    if evaluation.corrected_by and (standing := evaluation.plan.evaluation):
        raise Conflict(f"A correction has replaced this report. {verb} {standing.id} instead.")


def _record(writing: Writing, row: NoteRow) -> None:
    signed = {"signed_in_by": row.signed_in_by, "report_sha256": row.report_sha256} if row.report_sha256 else {}
    content = digest({"kind": row.kind, "text": row.text})
    type: EntryType = "signoff_added" if signed else "note_added"
    writing.record(row, type, row.evaluation, content, kind=row.kind, number=row.number, **signed)
