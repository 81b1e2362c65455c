"""What a plan asks of the statistics, without its prose or its author. Plans with equal content count as one."""

from collections.abc import Iterable
from typing import Any

from foreseal.schema.base import canonical, digest
from foreseal.schema.model_keys import scoring_key
from foreseal.schema.plans import ModelComparator, Plan
from foreseal.store.queries.exposure import ExposureQueries
from foreseal.store.tables import ModelRow

_PROSE = {"title", "context", "rationale", "independence", "id"}


class PlanContents:
    """Of some plans. Two analysts may hold the same model or file under different ids. `own` may be only a draft."""

    def __init__(self, exposure: ExposureQueries, plans: Iterable[Plan], own: ModelRow) -> None:
        self.named = {id for plan in plans for id in _named_ids(plan)}
        """The ids of the models and files that the plans name."""
        models = exposure.models(self.named) | {own.id: own}
        self.model_keys = {id: model.key for id, model in models.items()}
        self._digests = exposure.file_digests(self.named) | {id: scoring_key(row.frozen) for id, row in models.items()}

    def digest(self, plan: Plan) -> str:
        content = self._essence(plan.model_dump(mode="json"))
        for analysis in (content, *content.get("analyses", [])):
            analysis["criteria"] = sorted(analysis.get("criteria", []), key=canonical)
        content.get("analyses", []).sort(key=canonical)
        return digest(content)

    def _essence(self, part: Any) -> Any:
        if isinstance(part, dict):
            return {name: self._essence(inner) for name, inner in part.items() if name not in _PROSE}
        if isinstance(part, list):
            return [self._essence(item) for item in part]
        return self._digests.get(part, part) if isinstance(part, str) else part


def _named_ids(plan: Plan) -> list[str]:
    """A further analysis can name no others."""
    comparator = plan.decision and plan.decision.comparator
    named = (
        plan.model,
        isinstance(comparator, ModelComparator) and comparator.model,
        plan.predictions and plan.predictions.file,
    )
    return [id for id in named if id]
