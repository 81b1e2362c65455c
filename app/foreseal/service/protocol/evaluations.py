"""Evaluations once they have begun: how they stand, their report and their bundle."""

from collections.abc import Sequence
from functools import partial
from operator import eq

from foreseal.approval import Judgement, judge_statement
from foreseal.schema.access import Caller
from foreseal.schema.errors import ReportPending
from foreseal.schema.evaluations import Bundle, EvaluationView, NoteView
from foreseal.schema.listing import EvaluationFilter
from foreseal.schema.log import Envelope
from foreseal.schema.pages import Page
from foreseal.schema.report import Report, WithheldLook, require_full
from foreseal.schema.standards import Shortfall
from foreseal.service.deployment import Deployment
from foreseal.service.model_records import abridged_reports, as_seen, open_stored, record_of, records_of, signed_record
from foreseal.service.protocol.notes import note_view
from foreseal.service.protocol.progress import Progress, progress, progress_of
from foreseal.service.protocol.proofs import consistency, included
from foreseal.store.histories import EvaluationHistory
from foreseal.store.queries import Facts, Slice, sifted
from foreseal.store.tables import ReportRow

_NO_REPORT = Shortfall(code="verdict", detail="There is no report yet.", remedy="Wait until the evaluation is done.")


def get_evaluation(deployment: Deployment, caller: Caller, id: str) -> EvaluationView:
    facts = deployment.facts(caller)
    return evaluation_views(deployment, facts, [facts.evaluations.get(id)])[0]


def list_evaluations(deployment: Deployment, caller: Caller, asked: EvaluationFilter) -> Page[EvaluationView]:
    facts = deployment.facts(caller)

    def fetch(step: EvaluationFilter) -> Slice[EvaluationView]:
        found = facts.evaluations.listed(step)
        return found.of(evaluation_views(deployment, facts, found.items))

    return sifted(fetch, asked, "state", "verdict", "approved")


def get_envelope(deployment: Deployment, caller: Caller, id: str) -> str:
    """The very bytes that were first issued."""
    return _reported(deployment, caller, id)[1].envelope


def get_result(
    deployment: Deployment, caller: Caller, id: str
) -> tuple[Report | WithheldLook, list[NoteView], Judgement]:
    """What was signed, and how it stands now, for drawing."""
    evaluation, report = _reported(deployment, caller, id)
    record = record_of(deployment, deployment.facts(caller).models.get(evaluation.row.model).row, evaluation.project)
    opened, notes = open_stored(report.envelope), [*map(note_view, evaluation.notes)]
    return opened, notes, judge_statement(opened, record, notes=notes)


def get_full_report(deployment: Deployment, caller: Caller, id: str) -> Report:
    return require_full(open_stored(get_envelope(deployment, caller, id)))


def get_bundle(deployment: Deployment, caller: Caller, id: str) -> Bundle:
    facts = deployment.facts(caller)
    evaluation, report = _reported(deployment, caller, id)
    versions = evaluation.plan.versions
    logged = facts.log.at([fact.entry for fact in (*versions, evaluation.row, report, *evaluation.notes)])
    size = max(logged) + 1
    return Bundle(
        envelope=Envelope.model_validate_json(report.envelope),
        entries=included(deployment, [(logged[position], size) for position in sorted(logged)]),
        notes=[*map(note_view, evaluation.notes)],
        checkpoint=logged[size - 1].checkpoint,
        consistency=[consistency(deployment, version.entry + 1, size) for version in versions],
        record=signed_record(deployment, facts.models.get(evaluation.row.model).row, partial(eq, evaluation.project)),
    )


def _reported(deployment: Deployment, caller: Caller, id: str) -> tuple[EvaluationHistory, ReportRow]:
    """The report is read first, so that every note which came before it is among the evaluation's."""
    evaluations = deployment.facts(caller).evaluations
    report, evaluation = evaluations.report(id), evaluations.get(id)
    if report is None:
        raise ReportPending(f"The evaluation is {progress(deployment, id).state}, and has no report yet.")
    return evaluation, report


def evaluation_views(
    deployment: Deployment, facts: Facts, evaluations: Sequence[EvaluationHistory]
) -> list[EvaluationView]:
    reports = abridged_reports(deployment, evaluations)
    unreported = [each.row.id for each in evaluations if each.row.id not in reports]
    jobs = progress_of(deployment, facts, unreported) if unreported else {}
    models = deployment.exposure.models({each.row.model for each in evaluations}) if reports else {}
    records = records_of(deployment, models.values()) if reports else {}

    def view(evaluation: EvaluationHistory) -> EvaluationView:
        row, report = evaluation.row, reports.get(evaluation.row.id)
        notes = [*map(note_view, evaluation.notes)]
        judged = report and judge_statement(report, as_seen(records[row.model], partial(eq, row.project)), notes=notes)
        shortfalls = judged.shortfalls if judged else [_NO_REPORT]
        job = jobs.get(row.id, Progress("done", 0))
        again = " Its data was erased since." if evaluation.dataset.state == "erased" else " Ask again to run it again."
        return EvaluationView(
            id=row.id,
            plan=row.plan,
            plan_version=row.plan_version,
            model=row.model,
            dataset=row.dataset,
            project=row.project,
            # A report that was committed after this evaluation was read shows in the next reply.
            state="running" if job.state == "done" and not judged else job.state,
            verdict=judged and judged.verdict,
            approved=not shortfalls,
            shortfalls=shortfalls,
            corrects=row.corrects,
            corrected_by=evaluation.corrected_by and evaluation.corrected_by.id,
            stage=row.circumstances.look.stage,
            attempt=row.circumstances.look.attempt,
            error=job.error and job.error + again,
            notes=notes,
            unblinded_by=row.principal,
            unblinded_at=row.time,
        )

    return [view(evaluation) for evaluation in evaluations]
