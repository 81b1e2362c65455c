"""/v1/log"""

from typing import Annotated

from fastapi import Query

from foreseal.api.dependencies import CallerDep, DeploymentDep, guarded_router
from foreseal.schema.listing import LAST_INDEX, LogFilter
from foreseal.schema.log import Leaf, Proof
from foreseal.schema.pages import Page
from foreseal.service.protocol import proofs

router = guarded_router("/v1/log", "Log")

Index = Annotated[int, Query(ge=0, le=LAST_INDEX, examples=[1])]
Size = Annotated[int, Query(ge=1, le=LAST_INDEX, examples=[2])]


@router.get("/entries")
def list_entries(deployment: DeploymentDep, caller: CallerDep, asked: Annotated[LogFilter, Query()]) -> Page[Leaf]:
    return proofs.list_entries(deployment, caller, asked)


@router.get("/proof/inclusion")
def prove_inclusion(deployment: DeploymentDep, index: Index, size: Size) -> Proof:
    """RFC 9162: that entry `index` is in the log's first `size`."""
    return proofs.inclusion(deployment, index, size)


@router.get("/proof/consistency")
def prove_consistency(deployment: DeploymentDep, old: Index, new: Size) -> Proof:
    """RFC 9162: that the log's first `new` entries extend its first `old`."""
    return proofs.consistency(deployment, old, new)
