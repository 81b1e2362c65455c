"""/v1/models"""

from typing import Annotated

from fastapi import Query, Response

from foreseal.api.dependencies import CallerDep, DeploymentDep, PathId, answer, guarded_router, repeatable
from foreseal.api.examples import example
from foreseal.api.heavy_work import heavy
from foreseal.schema.datasets import Reason
from foreseal.schema.errors import BadData, BadModel, Conflict, Erased, Invalid, MissingExtra
from foreseal.schema.listing import ModelFilter
from foreseal.schema.log import Envelope
from foreseal.schema.models import Model
from foreseal.schema.pages import Page
from foreseal.schema.registration import RegisteredModel
from foreseal.service.protocol import erasure, models

router = guarded_router("/v1/models", "Models")


@router.post(
    "",
    status_code=201,
    responses=repeatable(RegisteredModel, Conflict, Erased, Invalid, BadData, BadModel, MissingExtra),
)
@heavy
def register_model(
    deployment: DeploymentDep, caller: CallerDep, response: Response, body: Annotated[Model, example("model")]
) -> RegisteredModel:
    """Freezes a model under its name and version."""
    return answer(response, models.register_model(deployment, caller, body))


@router.get("")
def list_models(
    deployment: DeploymentDep, caller: CallerDep, asked: Annotated[ModelFilter, Query()]
) -> Page[RegisteredModel]:
    return models.list_models(deployment, caller, asked)


@router.get("/{id}")
def get_model(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> RegisteredModel:
    return models.get_model(deployment, caller, id)


@router.post("/{id}/erasure", status_code=201, responses=repeatable(RegisteredModel, Conflict))
def erase_development_list(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Reason, example("erasure")],
) -> RegisteredModel:
    """Destroys the keys of the model's development list. The model cannot be validated again."""
    erased = erasure.erase_development_list(deployment, caller, id, body.reason)
    return answer(response, (models.get_model(deployment, caller, id), erased))


@router.post("/{id}/withdrawal", status_code=201, responses=repeatable(RegisteredModel, Conflict))
def withdraw_model(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Reason, example("withdrawal")],
) -> RegisteredModel:
    """Frees the name and version of a model that no unblinded plan used. Its development list is still compared."""
    return answer(response, models.withdraw_model(deployment, caller, id, body.reason))


@router.get("/{id}/record")
def get_model_record(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> Envelope:
    """A DSSE envelope around an in-toto statement, whose predicate is a `ModelRecord`. It is signed at each request."""
    return models.get_record(deployment, caller, id)
