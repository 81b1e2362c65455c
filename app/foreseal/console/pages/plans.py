"""Finding a study, reading its plan, granting it, and unblinding."""

from dataclasses import replace

from starlette.responses import Response

from foreseal.console import plan_words
from foreseal.console.forms import checked
from foreseal.console.routing import Routes, explain
from foreseal.console.visit import Visit
from foreseal.render.sections.plan import Planned
from foreseal.schema.datasets import Grant, Reason
from foreseal.schema.errors import ForesealError
from foreseal.schema.evaluations import Unblinding
from foreseal.schema.listing import EvaluationFilter
from foreseal.schema.plans import ModelComparator, Plan
from foreseal.schema.registration import PreviewRequest
from foreseal.service.protocol import evaluations, grants, plan_views, plans, previews, unblinding
from foreseal.service.protocol.projects import people_in
from foreseal.service.protocol.sign_in import caller_of
from foreseal.service.protocol.studies import StudyOverview, StudySearch, get_study, list_studies

routes = Routes()


@routes.page("/studies", heavy=True)
def studies(visit: Visit) -> Response:
    filters = visit.query.given("text", "standing", "project", "model", "dataset")
    found = list_studies(visit.deployment, visit.caller, checked(StudySearch, visit.paging | filters))
    return visit.render("studies.html", found=found, filtered=bool(filters))


@routes.page("/plans/{id}")
def plan(visit: Visit) -> Response:
    deployment, caller = visit.deployment, visit.caller
    view, model, comparator, data = plan_views.get_plan_in_full(deployment, caller, visit.id)
    study, planned = get_study(deployment, caller, visit.id), Planned(view.plan, model, comparator, data)
    versions = [_as_of(visit, planned, each.document) for each in study.plan.versions[: view.version]]
    custodian, analyst = caller.owns("custodian", study.dataset.row), caller.owns("analyst", study.plan.current)
    return visit.render(
        "plan.html",
        study=study,
        view=view,
        criteria=[(each, plan_words.requirement(view.plan, each)) for each in view.plan.all_criteria],
        described=plan_words.describe(planned),
        amendments=list(zip(view.amendments, plan_words.amendments(versions), strict=True)),
        looks=evaluations.list_evaluations(deployment, caller, EvaluationFilter(plan=view.id, order="newest")).items,
        grantees=_without_a_grant(visit, study) if custodian and study.has_a_look_left else {},
        may_look=analyst and study.has_a_look_left,
        may_withdraw=view.state == "registered" and (analyst or (custodian and not study.dataset.unblinded)),
    )


def _without_a_grant(visit: Visit, study: StudyOverview) -> dict[str, str]:
    """The names of those who could unblind with one. In a project, any analyst can carry on the owner's plan."""
    version, facts = study.plan.current, visit.facts
    team = [row for row in people_in(facts, version.project) if version.project or row.id == version.owner]
    return {
        row.id: row.name
        for row in team
        if "analyst" in row.roles
        and not row.expired
        and not grants.has_grant(visit.deployment.facts(caller_of(facts, row)), study.dataset.row, version.digest)
    }


def _as_of(visit: Visit, latest: Planned, plan: Plan) -> Planned:
    """An amendment keeps the model and the dataset, but may name another comparator."""
    chosen = plan.decision and plan.decision.comparator
    rival = visit.facts.models.get(chosen.model).row.frozen if isinstance(chosen, ModelComparator) else None
    return replace(latest, plan=plan, comparator_model=rival)


@routes.form("/plans/{id}/grant", on=plan)
def grant(visit: Visit) -> Response:
    """The form holds the digest of the version that was read, so an amendment made since then is not granted."""
    current = visit.facts.plans.get(visit.id).current
    asked = checked(Grant, {name: visit.form.text(name) for name in ("principal", "plan_digest")})
    grants.give_grant(visit.deployment, visit.caller, current.dataset, asked)
    return visit.redirect(f"/plans/{visit.id}", done="granted" if asked.plan_digest == current.digest else "outdated")


@routes.form("/plans/{id}/withdrawal", on=plan)
def withdraw(visit: Visit) -> Response:
    reason = checked(Reason, visit.form.given("reason")).reason
    plans.withdraw_plan(visit.deployment, visit.caller, visit.id, reason)
    return visit.redirect(f"/plans/{visit.id}", done="withdrawn")


@routes.page("/plans/{id}/unblinding", heavy=True)
def before_unblinding(visit: Visit) -> Response:
    study = get_study(visit.deployment, visit.caller, visit.id)
    version, preview, no_preview = study.plan.current, None, None
    visit.caller.require_own("analyst", version)
    if not study.has_a_look_left:
        return plan(visit) if visit.refusal else visit.redirect(f"/plans/{visit.id}")
    # Without new patients only a final look is possible, and it has the rows and the checks of the last one.
    last = None if study.has_new_patients else study.plan.evaluation
    if last is None:
        try:
            request = PreviewRequest.model_construct(**dict(version.document), amends=visit.id)
            preview = previews.preview_plan(visit.deployment, visit.caller, request)
        except ForesealError as error:
            no_preview = explain(error)[1]
    return visit.render(
        "unblinding.html",
        study=study,
        preview=preview,
        no_preview=no_preview,
        only_final=last is not None,
        checks=(preview or (last.circumstances if last else version)).integrity,
        shortfalls=preview.shortfalls if preview else version.shortfalls or [],
        requirements={
            each.id: plan_words.requirement(version.document, each) for each in version.document.all_criteria
        },
        granted=grants.has_grant(visit.facts, study.dataset.row, version.digest),
    )


@routes.form("/plans/{id}/unblinding", on=before_unblinding, heavy=True)
def unblind(visit: Visit) -> Response:
    form = visit.form
    form.require_ticked()
    choices = {"accept_not_independent": "accept_not_independent" in form, "final": "final" in form}
    request = checked(Unblinding, {"plan": visit.id, "plan_digest": form.text("plan_digest"), **choices})
    visit.facts.plans.get(visit.id)
    return visit.redirect(f"/evaluations/{unblinding.unblind(visit.deployment, visit.caller, request)[0].id}")
