"""The evaluation job: open the outcomes, compute, sign and log. It may run twice at once, and one report is kept."""

import hashlib
import logging

from foreseal.attest.dsse import sign_envelope
from foreseal.attest.statement import write_statement
from foreseal.schema.access import SYSTEM
from foreseal.schema.errors import Damaged, Misconfigured, NeedsNewer, Unavailable
from foreseal.schema.model_records import WITHHELD
from foreseal.schema.report import Report, WithheldLook
from foreseal.service.deployment import Deployment
from foreseal.service.jobs.children import ChildFailed
from foreseal.service.jobs.computation import Compute
from foreseal.service.jobs.report_writing import write_report
from foreseal.service.jobs.withholding import to_be_told
from foreseal.store.tables import Failure, ReportRow

logger = logging.getLogger(__name__)


def run_evaluation(deployment: Deployment, id: str, attempt: int, compute: Compute) -> None:
    """Ends with a report or a logged failure. If it raises instead, the deployment is at fault: run it again."""
    evaluations = deployment.facts(SYSTEM).evaluations
    if evaluations.jobs([id])[id].reported:
        return
    try:
        evaluation = evaluations.get(id)
        _issue(deployment, to_be_told(write_report(deployment, evaluation, compute), evaluation.row))
    except (Unavailable, Misconfigured):
        raise
    except (ChildFailed, Damaged, NeedsNewer) as error:
        _fail(deployment, id, attempt, str(error))
    except Exception as error:
        # The message of an unforeseen error could hold a patient's values, so only its kind is kept.
        logger.exception("unforeseen error", extra={"evaluation": id})
        _fail(deployment, id, attempt, f"The evaluation stopped with {type(error).__name__}.")


def _issue(deployment: Deployment, report: Report | WithheldLook) -> None:
    id, payload, evaluations = report.evaluation, write_statement(report), deployment.facts(SYSTEM).evaluations
    with deployment.log.writing(SYSTEM) as writing:
        if evaluations.jobs([id])[id].reported:
            return
        envelope = sign_envelope(payload, writing.keys.signing).model_dump_json()
        row = ReportRow(evaluation=id, verdict=report.verdict, envelope=envelope)
        details = {"notes": evaluations.count_notes(id)} | ({"withheld": True} if report.verdict in WITHHELD else {})
        writing.record(row, "report_issued", id, hashlib.sha256(payload).hexdigest(), **details)
    logger.info("report issued", extra={"evaluation": id})


def _fail(deployment: Deployment, id: str, attempt: int, error: str) -> None:
    logger.error("evaluation failed", extra={"evaluation": id, "attempt": attempt, "reason": error})
    evaluations = deployment.facts(SYSTEM).evaluations
    with deployment.log.writing(SYSTEM) as writing:
        if not evaluations.has_failure(id, attempt) and not evaluations.jobs([id])[id].reported:
            writing.record(Failure(evaluation=id, attempt=attempt, error=error), "evaluation_failed", id)
