"""/v1/datasets"""

from typing import Annotated

from fastapi import Query, Response

from foreseal.api.dependencies import CallerDep, CursorDep, DeploymentDep, PathId, answer, guarded_router, repeatable
from foreseal.api.examples import example
from foreseal.api.heavy_work import heavy
from foreseal.schema.datasets import Batch, Dataset, DatasetView, Declaration, FileReference, Grant, GrantView, Reason
from foreseal.schema.errors import BadData, Conflict, DataPending, Erased, Invalid, ReportPending
from foreseal.schema.listing import DatasetFilter
from foreseal.schema.pages import Page
from foreseal.schema.report import Declared
from foreseal.service.protocol import batches, datasets, declarations, erasure, grants

router = guarded_router("/v1/datasets", "Datasets")

File = Annotated[FileReference, example("file")]


@router.post("", status_code=201, responses=repeatable(DatasetView, Erased, Invalid, BadData))
@heavy
def register_dataset(
    deployment: DeploymentDep, caller: CallerDep, response: Response, body: Annotated[Dataset, example("dataset")]
) -> DatasetView:
    """Reads the file and seals its outcomes. Without `file`, the cohort is supplied later."""
    return answer(response, datasets.register_dataset(deployment, caller, body))


@router.get("")
def list_datasets(
    deployment: DeploymentDep, caller: CallerDep, asked: Annotated[DatasetFilter, Query()]
) -> Page[DatasetView]:
    return datasets.list_datasets(deployment, caller, asked)


@router.get("/{id}")
def get_dataset(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> DatasetView:
    return datasets.get_dataset(deployment, caller, id)


@router.post("/{id}/cohort", status_code=201, responses=repeatable(DatasetView, Conflict, Erased, Invalid, BadData))
@heavy
def supply_cohort(
    deployment: DeploymentDep, caller: CallerDep, response: Response, id: PathId, body: File
) -> DatasetView:
    """Supplies the cohort, or replaces a wrong one, until unblinding."""
    return answer(response, datasets.supply(deployment, caller, id, "cohort", body.file))


@router.post(
    "/{id}/outcomes",
    status_code=201,
    responses=repeatable(DatasetView, Conflict, DataPending, Erased, Invalid, BadData),
)
@heavy
def supply_outcomes(
    deployment: DeploymentDep, caller: CallerDep, response: Response, id: PathId, body: File
) -> DatasetView:
    """Supplies the outcomes, joined to the cohort by id, or replaces wrong ones, until unblinding."""
    return answer(response, datasets.supply(deployment, caller, id, "outcomes", body.file))


@router.post(
    "/{id}/batches",
    status_code=201,
    responses=repeatable(DatasetView, Conflict, DataPending, ReportPending, Erased, Invalid, BadData),
)
@heavy
def add_batch(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Batch, example("file")],
) -> DatasetView:
    """Adds new patients with their outcomes, until a full report is issued."""
    return answer(response, batches.add_batch(deployment, caller, id, body))


@router.post("/{id}/grants", status_code=201, responses=repeatable(GrantView, Erased))
def give_grant(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Grant, example("grant")],
) -> GrantView:
    """Lets an analyst unblind the dataset, for any plan or for one exact version."""
    return answer(response, grants.give_grant(deployment, caller, id, body))


@router.get("/{id}/grants")
def list_grants(deployment: DeploymentDep, caller: CallerDep, id: PathId, cursor: CursorDep) -> Page[GrantView]:
    return grants.list_grants(deployment, caller, id, cursor)


@router.get("/{id}/grants/{grant}")
def get_grant(deployment: DeploymentDep, caller: CallerDep, id: PathId, grant: PathId) -> GrantView:
    return grants.get_grant(deployment, caller, id, grant)


@router.delete("/{id}/grants/{grant}", status_code=204)
def revoke_grant(deployment: DeploymentDep, caller: CallerDep, id: PathId, grant: PathId) -> None:
    grants.revoke_grant(deployment, caller, id, grant)


@router.post("/{id}/erasure", status_code=201, responses=repeatable(DatasetView, Conflict))
def erase_dataset(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Reason, example("erasure")],
) -> DatasetView:
    """Destroys the keys of its files, and so erases every other dataset on those files too. Reports still verify."""
    erased = erasure.erase_dataset(deployment, caller, id, body.reason)
    return answer(response, (datasets.get_dataset(deployment, caller, id), erased))


@router.post("/{id}/declarations", status_code=201, responses=repeatable(Declared, Erased))
@heavy
def declare_other_patients(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Declaration, example("declaration")],
) -> Declared:
    """Sets aside a false match with another dataset, unless the bytes or the outcomes show that it is true."""
    return answer(response, declarations.declare(deployment, caller, id, body))


@router.post("/{id}/confirmation", status_code=201, responses=repeatable(DatasetView))
def confirm_dataset(
    deployment: DeploymentDep,
    caller: CallerDep,
    response: Response,
    id: PathId,
    body: Annotated[Reason, example("confirmation")],
) -> DatasetView:
    """After a restore that could not tell what was lost, confirms that nothing of this dataset's history is missing."""
    return answer(response, datasets.confirm_dataset(deployment, caller, id, body.reason))
