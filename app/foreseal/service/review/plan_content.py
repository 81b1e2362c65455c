"""What a plan asks of the statistics, without its prose or its author. Plans with equal content count as one."""

from collections.abc import Mapping
from typing import Any

from foreseal.schema.base import canonical, digest
from foreseal.schema.plans import ModelComparator, Plan

_PROSE = {"title", "context", "rationale", "independence", "id"}


def named_ids(plan: Plan) -> list[str]:
    """The models and files that the plan names. Two analysts may hold the same one under different ids."""
    comparator = plan.decision and plan.decision.comparator
    named = (
        plan.model,
        isinstance(comparator, ModelComparator) and comparator.model,
        plan.predictions and plan.predictions.file,
    )
    return [id for id in named if id]


def content_digest(plan: Plan, digests: Mapping[str, str]) -> str:
    """`digests` gives the identity or the SHA-256 of each of `named_ids`."""

    def essence(part: Any) -> Any:
        if isinstance(part, dict):
            return {name: essence(inner) for name, inner in part.items() if name not in _PROSE}
        if isinstance(part, list):
            return [essence(item) for item in part]
        return digests.get(part, part) if isinstance(part, str) else part

    content = essence(plan.model_dump(mode="json"))
    return digest(content | {"criteria": sorted(content["criteria"], key=canonical)})
