"""/v1/models"""

from typing import Annotated

from fastapi import Query, Response

from foreseal.api.dependencies import CallerDep, CursorDep, DeploymentDep, PathId, answer, guarded_router, repeatable
from foreseal.api.examples import example
from foreseal.schema.base import Name
from foreseal.schema.datasets import Reason
from foreseal.schema.errors import BadData, BadModel, Conflict, Erased, Invalid, MissingExtra
from foreseal.schema.models import Model, ModelView
from foreseal.schema.pages import Page
from foreseal.service.protocol import erasure, models

router = guarded_router("/v1/models", "Models")


@router.post(
    "", status_code=201, responses=repeatable(ModelView, Conflict, Erased, Invalid, BadData, BadModel, MissingExtra)
)
def register_model(
    deployment: DeploymentDep, caller: CallerDep, response: Response, body: Annotated[Model, example("model")]
) -> ModelView:
    """Freezes a model under its name and version."""
    return answer(response, models.register_model(deployment, caller, body))


@router.get("")
def list_models(
    deployment: DeploymentDep, cursor: CursorDep, name: Annotated[Name | None, Query()] = None
) -> Page[ModelView]:
    return models.list_models(deployment, cursor, name)


@router.get("/{id}")
def get_model(deployment: DeploymentDep, id: PathId) -> ModelView:
    return models.get_model(deployment, id)


@router.post("/{id}/erasure", status_code=201, responses=repeatable(ModelView, Conflict))
def erase_development_list(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Reason, example("erasure")],
) -> ModelView:
    """Destroys the keys of the model's development list. The model cannot be validated again."""
    erased = erasure.erase_development_list(deployment, caller, id, body.reason)
    return answer(response, (models.get_model(deployment, id), erased))
