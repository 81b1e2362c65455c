"""/v1/evaluations"""

from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from foreseal.api.dependencies import (
    CallerDep,
    DeploymentDep,
    PathId,
    WaitDep,
    answer,
    guarded_router,
    repeatable,
)
from foreseal.api.examples import example
from foreseal.api.heavy_work import heavy
from foreseal.api.pages import page_response
from foreseal.api.problems import documented
from foreseal.api.waiting import until_ended
from foreseal.render import render_html, render_pdf, results_csv
from foreseal.schema import errors
from foreseal.schema.access import Caller
from foreseal.schema.evaluations import Bundle, Correction, EvaluationView, Note, NoteView, Signoff, Unblinding
from foreseal.schema.listing import EvaluationFilter
from foreseal.schema.log import Envelope
from foreseal.schema.models import RecalibrationRequest
from foreseal.schema.pages import Page
from foreseal.schema.registration import RegisteredModel
from foreseal.schema.report import Report, WithheldLook
from foreseal.service.deployment import Deployment
from foreseal.service.protocol import corrections, evaluations, notes, recalibration, unblinding

router = guarded_router("/v1/evaluations", "Evaluations")

_PENDING = documented(errors.ReportPending)
_NO_REPORT = (errors.ReportPending, errors.Withheld)
_REFUSALS = (
    errors.ReportPending,
    *(errors.DataPending, errors.PlanChanged, errors.PlanWithdrawn, errors.NotIndependent, errors.Erased),
    *(errors.Invalid, errors.UnsoundPlan, errors.BadData, errors.BadModel, errors.MissingExtra),
)
_FOLLOW_UP_REFUSALS = (errors.Conflict, errors.ReportPending, errors.Withheld, errors.Erased, errors.Invalid)
_CORRECTION_REFUSALS = (*_FOLLOW_UP_REFUSALS, errors.BadData)
_PDF: dict[int | str, dict[str, Any]] = {
    200: {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
}
"""Listed beside application/pdf, which some generators of clients do not know to be bytes."""


class CsvResponse(Response):
    media_type = "text/csv"


class PdfResponse(Response):
    media_type = "application/pdf"


@router.post("", status_code=202, responses=repeatable(EvaluationView, *_REFUSALS))
async def unblind(
    deployment: DeploymentDep,
    caller: CallerDep,
    request: Request,
    response: Response,
    wait: WaitDep,
    body: Annotated[Unblinding, example("unblinding")],
) -> EvaluationView:
    """Unblinds, once. Asking again returns the same evaluation, and runs it again if it failed.

    A staged plan takes its next look if patients have come since the last, or if `final` is given.
    """
    view = answer(response, await heavy(unblinding.unblind)(deployment, caller, body))
    response.headers["Location"] = _location(request, view)
    return await _ended(deployment, caller, view, wait)


@router.get("")
def list_evaluations(
    deployment: DeploymentDep, caller: CallerDep, asked: Annotated[EvaluationFilter, Query()]
) -> Page[EvaluationView]:
    return evaluations.list_evaluations(deployment, caller, asked)


@router.get("/{id}")
async def get_evaluation(deployment: DeploymentDep, caller: CallerDep, id: PathId, wait: WaitDep) -> EvaluationView:
    return await _ended(
        deployment, caller, await run_in_threadpool(evaluations.get_evaluation, deployment, caller, id), wait
    )


def _location(request: Request, view: EvaluationView) -> str:
    return f"{request.scope.get('root_path', '')}{router.prefix}/{view.id}"


async def _ended(deployment: Deployment, caller: Caller, view: EvaluationView, wait: float) -> EvaluationView:
    if not wait or view.state not in ("queued", "running"):
        return view
    await until_ended(deployment, view.id, wait)
    return await run_in_threadpool(evaluations.get_evaluation, deployment, caller, view.id)


@router.post("/{id}/corrections", status_code=202, responses=repeatable(EvaluationView, *_CORRECTION_REFUSALS))
async def correct_outcomes(
    deployment: DeploymentDep,
    caller: CallerDep,
    request: Request,
    response: Response,
    wait: WaitDep,
    id: PathId,
    body: Annotated[Correction, example("correction")],
) -> EvaluationView:
    """For the custodian: a new evaluation of the same plan, patients and predictions, with corrected outcomes."""
    view = answer(response, await heavy(corrections.correct)(deployment, caller, id, body))
    response.headers["Location"] = _location(request, view)
    return await _ended(deployment, caller, view, wait)


@router.post("/{id}/recalibration", status_code=201, responses=repeatable(RegisteredModel, *_FOLLOW_UP_REFUSALS))
def recalibrate_model(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[RecalibrationRequest, example("recalibration")],
) -> RegisteredModel:
    """A new model, whose risks follow this report's calibration line. It must be validated on other patients."""
    return answer(response, recalibration.recalibrate(deployment, caller, id, body))


@router.post("/{id}/notes", status_code=201, responses=repeatable(NoteView, errors.Conflict))
def add_note(
    deployment: DeploymentDep, caller: CallerDep, response: Response, id: PathId, body: Annotated[Note, example("note")]
) -> NoteView:
    """A departure or a retraction, by the plan's owner or the custodian. Views and bundles carry it from then on."""
    return answer(response, notes.add_note(deployment, caller, id, body))


@router.post("/{id}/signoffs", status_code=201, responses=repeatable(NoteView, errors.Conflict, *_NO_REPORT))
def sign_off(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Signoff, example("signoff")],
) -> NoteView:
    """A reviewer's approval or rejection of the report. It is logged, and the bundle carries it among the notes."""
    return answer(response, notes.sign_off(deployment, caller, id, body))


@router.get("/{id}/report", response_model=Envelope, responses=_PENDING)
def get_report(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> Response:
    """A DSSE envelope around an in-toto statement, whose predicate is a `Report` or a `WithheldLook`."""
    return Response(evaluations.get_envelope(deployment, caller, id), media_type="application/json")


@router.get("/{id}/report.html", response_class=HTMLResponse, responses=_PENDING)
@heavy
def get_report_page(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> HTMLResponse:
    return page_response(render_html(*evaluations.get_result(deployment, caller, id)))


@router.get("/{id}/report.json", responses=_PENDING)
@heavy
def get_report_predicate(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> Report | WithheldLook:
    """What the envelope holds, without its signature. The evaluation says how the report stands now."""
    return evaluations.get_result(deployment, caller, id)[0]


@router.get("/{id}/results.csv", response_class=CsvResponse, responses=documented(*_NO_REPORT))
@heavy
def get_results_table(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> CsvResponse:
    """One row for each result of each analysis."""
    return CsvResponse(results_csv(evaluations.get_full_report(deployment, caller, id)))


@router.get("/{id}/report.pdf", response_class=PdfResponse, responses=_PDF | _PENDING | documented(errors.MissingExtra))
@heavy
def get_report_pdf(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> PdfResponse:
    return PdfResponse(render_pdf(*evaluations.get_result(deployment, caller, id)))


@router.get("/{id}/bundle", responses=_PENDING)
def get_bundle(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> Bundle:
    """All that `foreseal verify` needs."""
    return evaluations.get_bundle(deployment, caller, id)
