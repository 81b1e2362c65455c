"""The evaluation job: open the outcomes, compute, sign and log. It may run twice at once; one report is kept."""

import hashlib
import logging
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version as installed_version

import sqlalchemy as sa

from foreseal.attest.dsse import sign_envelope
from foreseal.attest.statement import write_statement
from foreseal.engine.claims.conclusion import conclude
from foreseal.integrity.checks import after_unblinding
from foreseal.schema.errors import Damaged, Misconfigured, Unavailable
from foreseal.schema.log import Entry
from foreseal.schema.report import Event, Report
from foreseal.service.deployment import Deployment
from foreseal.service.jobs.children import ChildFailed
from foreseal.service.jobs.computation import Compute, Computed
from foreseal.service.lookup import PlanHistory, find, plan_history, supplied
from foreseal.service.protocol.plan_views import amendments
from foreseal.service.review.lost_unblindings import trace_of
from foreseal.service.review.scored_cohort import Subjects, subjects_of
from foreseal.store.log import SYSTEM
from foreseal.store.tables import EvaluationRow, Failure, LogEntry, NoteRow, PrincipalRow, ReportRow, Restore

logger = logging.getLogger(__name__)


def run_evaluation(deployment: Deployment, id: str, attempt: int, compute: Compute) -> None:
    """Ends with a report or a logged failure. If it raises instead, the deployment is at fault: run it again."""
    if _has_report(deployment, id):
        return
    try:
        _issue(deployment, _report(deployment, find(deployment.database, EvaluationRow, id), compute))
    except (Unavailable, Misconfigured):
        raise
    except (ChildFailed, Damaged) as error:
        _fail(deployment, id, attempt, str(error))
    except Exception as error:
        # The message of an unforeseen error could hold a patient's values, so only its kind is kept.
        logger.exception("unforeseen error", extra={"evaluation": id})
        _fail(deployment, id, attempt, f"The evaluation stopped with {type(error).__name__}.")


def open_outcomes(deployment: Deployment, evaluation: EvaluationRow) -> bytes:
    """The only reader of outcome values. It takes a committed unblinding, and first fences it against a restore."""
    deployment.fences.put_up(deployment.log.entry(evaluation.entry), trace_of(deployment, evaluation))
    outcomes = supplied(deployment.database, evaluation.dataset).outcomes
    assert outcomes is not None and outcomes.sealed_blob is not None
    return deployment.blobs.read(outcomes.sealed_blob)


def _report(deployment: Deployment, evaluation: EvaluationRow, compute: Compute) -> Report:
    history = plan_history(deployment.database, evaluation.plan)
    subjects = subjects_of(deployment.database, history.current.document)
    computed = compute(
        subjects.study, deployment.blobs.read(evaluation.input_blob), open_outcomes(deployment, evaluation)
    )
    return _written(deployment, evaluation, history, subjects, computed)


def _written(
    deployment: Deployment, evaluation: EvaluationRow, history: PlanHistory, subjects: Subjects, computed: Computed
) -> Report:
    then = evaluation.circumstances
    integrity = after_unblinding(then.integrity, computed.dated_after_outcome)
    timeline = _timeline(deployment, evaluation, subjects)
    conclusion = conclude(
        subjects.study,
        computed.findings,
        computed.sample,
        integrity=integrity,
        blinding=then.blinding,
        look=then.look,
        restored=any(event.type == "database_restored" for event in timeline),
    )
    return Report(
        **dict(computed.findings),
        **dict(then) | {"integrity": integrity},
        evaluation=evaluation.id,
        origin=deployment.log.origin,
        issued_at=datetime.now(UTC),
        verdict=conclusion.verdict,
        criteria_verdict=conclusion.criteria_verdict,
        claims=conclusion.claims,
        sample=computed.sample,
        plan=subjects.plan,
        plan_id=evaluation.plan,
        plan_version=evaluation.plan_version,
        amendments=amendments(history.versions),
        model=subjects.model.frozen,
        comparator_model=subjects.comparator and subjects.comparator.frozen,
        timeline=timeline,
        software=_software(),
    )


def _timeline(deployment: Deployment, evaluation: EvaluationRow, subjects: Subjects) -> list[Event]:
    database = deployment.database
    files = [item.file for item in supplied(database, evaluation.dataset).attachments]
    files += filter(None, [subjects.predictions_file, subjects.model.development_file])
    concerned = [evaluation.id, evaluation.plan, evaluation.model, evaluation.dataset, *files]
    if subjects.comparator:
        concerned.append(subjects.comparator.id)
    places = sa.select(LogEntry.position).where(LogEntry.subject.in_(concerned), LogEntry.position <= evaluation.entry)
    # A restore can be logged after an unblinding that it has already affected.
    query = sa.select(LogEntry).where(LogEntry.position.in_(places.union(sa.select(Restore.entry))))
    entries = {row.position: Entry.model_validate_json(row.leaf) for row in database.all(query)}
    people = sa.select(PrincipalRow).where(PrincipalRow.id.in_(entry.principal for entry in entries.values()))
    names = {row.id: row.name for row in database.all(people)}
    return [
        Event(
            index=index,
            type=entry.type,
            time=entry.time,
            principal=names.get(entry.principal, entry.principal),
            subject=entry.subject,
        )
        for index, entry in sorted(entries.items())
    ]


@cache
def _software() -> dict[str, str]:
    return {name: installed_version(name) for name in ("foreseal", "numpy", "scipy", "polars")}


def _issue(deployment: Deployment, report: Report) -> None:
    payload = write_statement(report)
    with deployment.log.writing(SYSTEM) as writing:
        if _has_report(deployment, report.evaluation):
            return
        envelope = sign_envelope(payload, writing.keys.signing).model_dump_json()
        row = ReportRow(evaluation=report.evaluation, verdict=report.verdict, envelope=envelope)
        notes = deployment.database.one(sa.select(sa.func.count()).where(NoteRow.evaluation == report.evaluation))
        writing.record(row, "report_issued", report.evaluation, hashlib.sha256(payload).hexdigest(), notes=notes)
    logger.info("report issued", extra={"evaluation": report.evaluation})


def _fail(deployment: Deployment, id: str, attempt: int, error: str) -> None:
    logger.error("evaluation failed", extra={"evaluation": id, "attempt": attempt, "reason": error})
    with deployment.log.writing(SYSTEM) as writing:
        recorded = deployment.database.first(sa.select(Failure).filter_by(evaluation=id, attempt=attempt))
        if not recorded and not _has_report(deployment, id):
            writing.record(Failure(evaluation=id, attempt=attempt, error=error), "evaluation_failed", id)


def _has_report(deployment: Deployment, id: str) -> bool:
    return deployment.database.first(sa.select(ReportRow.entry).where(ReportRow.evaluation == id)) is not None
