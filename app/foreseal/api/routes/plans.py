"""/v1/plans"""

from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import HTMLResponse

from foreseal.api.dependencies import (
    CallerDep,
    DeploymentDep,
    PathId,
    answer,
    guarded_router,
    repeatable,
)
from foreseal.api.examples import example
from foreseal.api.heavy_work import heavy
from foreseal.api.pages import page_response
from foreseal.api.problems import documented
from foreseal.render import render_plan
from foreseal.schema.datasets import Reason
from foreseal.schema.errors import (
    BadData,
    BadModel,
    Conflict,
    Erased,
    Invalid,
    MissingExtra,
    PlanLocked,
    PlanWithdrawn,
    UnsoundPlan,
)
from foreseal.schema.listing import PlanFilter
from foreseal.schema.pages import Page
from foreseal.schema.plans import Amendment, Plan
from foreseal.schema.registration import PlanView, Preview, PreviewRequest
from foreseal.service.protocol import plan_views, plans, previews

router = guarded_router("/v1/plans", "Plans")

PlanBody = Annotated[Plan, example("plan")]

_REFUSALS = (Invalid, UnsoundPlan, BadData, BadModel, Conflict, Erased, MissingExtra)


@router.post("", status_code=201, responses=repeatable(PlanView, *_REFUSALS))
@heavy
def register_plan(deployment: DeploymentDep, caller: CallerDep, response: Response, body: PlanBody) -> PlanView:
    """Logs the plan and runs the blind checks. Keep the receipt. A failed check does not stop registration."""
    return answer(response, plans.register_plan(deployment, caller, body))


@router.post("/preview", responses=documented(*_REFUSALS))
@heavy
def preview_plan(
    deployment: DeploymentDep, caller: CallerDep, body: Annotated[PreviewRequest, example("plan")]
) -> Preview:
    """The blind checks, the certain shortfalls, and the chance of meeting the criteria. Nothing is recorded."""
    return previews.preview_plan(deployment, caller, body)


@router.get("")
def list_plans(deployment: DeploymentDep, caller: CallerDep, asked: Annotated[PlanFilter, Query()]) -> Page[PlanView]:
    return plan_views.list_plans(deployment, caller, asked)


@router.get("/{id}")
def get_plan(
    deployment: DeploymentDep,
    caller: CallerDep,
    id: PathId,
    version: Annotated[int | None, Query(description="The latest, unless given.")] = None,
) -> PlanView:
    return plan_views.get_plan(deployment, caller, id, version)


@router.get("/{id}/plan.html", response_class=HTMLResponse)
def get_plan_page(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> HTMLResponse:
    """The latest version in words, for a board to read before unblinding."""
    return page_response(render_plan(*plan_views.get_plan_in_full(deployment, caller, id)))


@router.post("/{id}/amendments", status_code=201, responses=repeatable(PlanView, PlanLocked, PlanWithdrawn, *_REFUSALS))
@heavy
def amend_plan(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Amendment, example("amendment")],
) -> PlanView:
    """The next version, for as long as none of the plan's patients has been unblinded for its outcome."""
    return answer(response, plans.amend_plan(deployment, caller, id, body))


@router.post("/{id}/withdrawal", status_code=201, responses=repeatable(PlanView, PlanLocked))
def withdraw_plan(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Reason, example("withdrawal")],
) -> PlanView:
    """The plan stays visible, and cannot be evaluated."""
    return answer(response, plans.withdraw_plan(deployment, caller, id, body.reason))
