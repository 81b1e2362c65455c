"""An evaluation: its progress, its report, and what people may do about it."""

from starlette.responses import Response

from foreseal.api.pages import page_response
from foreseal.console.documents import outcome_from
from foreseal.console.forms import checked
from foreseal.console.routing import Routes
from foreseal.console.visit import Visit, as_id
from foreseal.render import render_html, render_pdf, results_csv
from foreseal.render.outline import Block
from foreseal.render.reading import Reading
from foreseal.render.sections import verdict
from foreseal.render.withheld_page import withheld_outline
from foreseal.schema.datasets import Outcome
from foreseal.schema.evaluations import Correction, Note, Signoff
from foreseal.schema.models import RecalibrationRequest
from foreseal.schema.report import Report
from foreseal.service.protocol import corrections, evaluations, files, notes, progress, recalibration
from foreseal.store.histories import EvaluationHistory

routes = Routes()

_REFRESH_SECONDS = 3


@routes.page("/evaluations/{id}", heavy=True)
def evaluation(visit: Visit) -> Response:
    deployment, caller = visit.deployment, visit.caller
    view, history = evaluations.get_evaluation(deployment, caller, visit.id), visit.facts.evaluations.get(visit.id)
    custodian, analyst = caller.owns("custodian", history.dataset.row), caller.owns("analyst", history.plan.current)
    shown = {"view": view, "history": history, "analyst": analyst}
    if view.state != "done":
        following = view.state != "failed" and "still" not in visit.query
        response = visit.render("progress.html", **shown, following=following)
        if following:
            response.headers["Refresh"] = f"{_REFRESH_SECONDS}; url={visit.url(f'/evaluations/{view.id}')}"
        return response

    result, noted, judgement = evaluations.get_result(deployment, caller, visit.id)
    sections: dict[str, list[Block]] = {}
    if full := isinstance(result, Report):
        reading = Reading(result, noted, judgement)
        opening, sections = verdict.opening(reading), {"Criteria": verdict.criteria(reading)}
        sections["Claims"] = verdict.claims(reading)
    else:
        opening = list(withheld_outline(result, [], judgement).opening)
    current, usable = not view.corrected_by, history.dataset.state != "erased"
    stands = full and view.verdict not in ("retracted", "superseded")
    has_risks = isinstance(result, Report) and result.data.outcome.kind != "continuous"
    return visit.render(
        "evaluation.html",
        **shown,
        full=full,
        model_name=result.model.name,
        opening=opening,
        sections=sections,
        may_sign=stands and bool(caller.roles & {"reviewer", "admin"}),
        is_author=caller.id in history.plan.authors,
        may_note=custodian or analyst,
        may_retract=(custodian or analyst) and current and view.verdict != "retracted",
        may_correct=custodian and full and current and usable,
        may_recalibrate=analyst and stands and has_risks,
    )


@routes.form("/evaluations/{id}/retry", on=evaluation, heavy=True)
def run_again(visit: Visit) -> Response:
    history = visit.facts.evaluations.get(visit.id)
    visit.caller.require_own("analyst", history.plan.current)
    progress.retry_if_failed(visit.deployment, visit.caller, history.row)
    visit.deployment.queue.wake()
    return visit.redirect(f"/evaluations/{visit.id}")


@routes.form("/evaluations/{id}/signoffs", on=evaluation, heavy=True)
def sign_off(visit: Visit) -> Response:
    notes.sign_off(visit.deployment, visit.caller, visit.id, checked(Signoff, visit.form.given("meaning", "text")))
    return visit.redirect(f"/evaluations/{visit.id}", done="signed_off")


@routes.form("/evaluations/{id}/departures", on=evaluation, heavy=True)
def note_departure(visit: Visit) -> Response:
    note = checked(Note, {"kind": "departure", **visit.form.given("text")})
    notes.add_note(visit.deployment, visit.caller, visit.id, note)
    return visit.redirect(f"/evaluations/{visit.id}", done="noted")


@routes.form("/evaluations/{id}/retraction", on=evaluation, heavy=True)
def retract(visit: Visit) -> Response:
    visit.form.require_ticked()
    note = checked(Note, {"kind": "retraction", **visit.form.given("text")})
    notes.add_note(visit.deployment, visit.caller, visit.id, note)
    return visit.redirect(f"/evaluations/{visit.id}", done="retracted")


@routes.form("/evaluations/{id}/recalibration", on=evaluation, heavy=True)
def recalibrate(visit: Visit) -> Response:
    request = checked(RecalibrationRequest, visit.form.given("name", "version", "method"))
    model, _ = recalibration.recalibrate(visit.deployment, visit.caller, visit.id, request)
    return visit.redirect(f"/models/{model.id}", done="recalibrated")


@routes.page("/evaluations/{id}/correction")
def before_correction(visit: Visit) -> Response:
    history, file = visit.facts.evaluations.get(visit.id), visit.query.text("file")
    visit.caller.require_own("custodian", history.dataset.row)
    chosen = files.get_file(visit.deployment, visit.caller, as_id(file)) if file else None
    return visit.render("correction.html", history=history, outcome=_outcome_in_force(history), file=chosen)


@routes.form("/evaluations/{id}/correction/file", on=before_correction, with_file=True)
def upload_correction(visit: Visit) -> Response:
    return visit.redirect(f"/evaluations/{visit.facts.evaluations.get(visit.id).row.id}/correction", file=visit.file)


@routes.form("/evaluations/{id}/correction", on=before_correction, heavy=True)
def correct(visit: Visit) -> Response:
    now = _outcome_in_force(visit.facts.evaluations.get(visit.id))
    visit.form.require_ticked()
    outcome = outcome_from(visit.form, now.kind) | {"name": now.name}
    request = checked(Correction, {"outcome": outcome, **visit.form.given("reason"), **visit.query.given("file")})
    replacement, _ = corrections.correct(visit.deployment, visit.caller, visit.id, request)
    return visit.redirect(f"/evaluations/{replacement.id}")


def _outcome_in_force(history: EvaluationHistory) -> Outcome:
    last = history.dataset.last_correction
    return last.outcome if last else history.dataset.row.document.outcome


@routes.page("/evaluations/{id}/report.html", heavy=True)
def whole_report(visit: Visit) -> Response:
    return page_response(render_html(*evaluations.get_result(visit.deployment, visit.caller, visit.id)))


@routes.page("/evaluations/{id}/report.pdf", heavy=True)
def pdf(visit: Visit) -> Response:
    content = render_pdf(*evaluations.get_result(visit.deployment, visit.caller, visit.id))
    return _download(content, f"{visit.id}.pdf", "application/pdf")


@routes.page("/evaluations/{id}/results.csv", heavy=True)
def results(visit: Visit) -> Response:
    content = results_csv(evaluations.get_full_report(visit.deployment, visit.caller, visit.id))
    return _download(content, f"{visit.id}.csv", "text/csv")


@routes.page("/evaluations/{id}/bundle.json")
def bundle(visit: Visit) -> Response:
    content = evaluations.get_bundle(visit.deployment, visit.caller, visit.id).model_dump_json()
    return _download(content, f"{visit.id}.bundle.json", "application/json")


def _download(content: str | bytes, name: str, media_type: str) -> Response:
    return Response(content, media_type=media_type, headers={"Content-Disposition": f'attachment; filename="{name}"'})
