"""What a plan asks of the statistics: when two plans count as one, and when an amendment changes nothing."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

from foreseal.integrity.exposure import NEVER
from foreseal.schema.base import canonical, digest
from foreseal.schema.model_keys import scoring_key, weights_key
from foreseal.schema.plans import ModelComparator, Plan
from foreseal.store.histories import PlanHistory
from foreseal.store.queries.exposure import ExposureQueries
from foreseal.store.tables import ModelRow

_PROSE = {"title", "context", "rationale", "independence", "id"}
_LABELS = {"title", "rationale"}
_FORCED = ("exposed", "development")


def asked_since(plan: Plan, registered: PlanHistory | None) -> int:
    """The entry since which the plan has asked what it asks now. One that is not logged comes after all that is."""
    versions = reversed(registered.versions if registered else [])
    alike = takewhile(lambda each: asks_the_same(each.document, plan), versions)
    return min((each.entry for each in alike), default=NEVER)


def asks_the_same(old: Plan, new: Plan) -> bool:
    """Whether two versions differ only in labels, and in exclusions that a plan either needs or is unchanged by.

    With a gap, an exposed patient or a development patient in its cohort, a plan that does not leave them out is
    refused. So the change gives its author no choice between two results.
    """
    return not changed_parts(old, new)


def changed_parts(old: Plan, new: Plan) -> list[str]:
    """The fields of the plan in which the two differ, but for what `asks_the_same` passes over."""
    before, after = (_unforced(each.model_dump(mode="json")) for each in (old, new))
    return [name for name in Plan.model_fields if before.get(name) != after.get(name)]


def _unforced(part: Any) -> Any:
    if isinstance(part, list):
        return [_unforced(item) for item in part]
    if not isinstance(part, dict):
        return part
    if isinstance(design := part.get("design"), dict):
        chosen = sorted(set(design.get("exclude", ())).difference(_FORCED))
        part = part | {"design": design | {"missing": None, "exclude": chosen}}
    return {name: _unforced(inner) for name, inner in part.items() if name not in _LABELS}


class PlanContents:
    """Of some plans. Two analysts may hold the same model or file under different ids. `own` may be only a draft."""

    def __init__(self, exposure: ExposureQueries, plans: Iterable[Plan], own: ModelRow) -> None:
        self.named = {id for plan in plans for id in _named_ids(plan)}
        """The ids of the models and files that the plans name."""
        models = exposure.models(self.named) | {own.id: own}
        self.model_keys = {id: model.key for id, model in models.items()}
        self.weights_keys = {id: weights_key(model.frozen) for id, model in models.items()}
        self.families = {id: model.family for id, model in models.items()}
        self._digests = exposure.file_digests(self.named) | {id: scoring_key(row.frozen) for id, row in models.items()}

    def digest(self, plan: Plan) -> str:
        content = self._essence(_unforced(plan.model_dump(mode="json")))
        for analysis in (content, *content.get("analyses", [])):
            analysis["criteria"] = sorted(analysis.get("criteria", []), key=canonical)
        content.get("analyses", []).sort(key=canonical)
        reference = plan.context.reference_standard
        return digest([content, reference.independent_of_model, reference.kind == "management_decision"])

    def question(self, plan: Plan) -> str:
        """Of its model in any packaging, and its criteria on the whole cohort."""
        criteria = [self._essence(each.model_dump(mode="json")) for each in plan.all_criteria if each.scope is None]
        return digest([self.weights_keys[plan.model], plan.analysis.confidence, sorted(criteria, key=canonical)])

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


def of_same_model(
    exposure: ExposureQueries, plan: Plan, model: ModelRow, others: Sequence[PlanHistory]
) -> list[tuple[PlanHistory, bool]]:
    """Those of `others` that are for the same model, each with whether it is a copy of the plan."""
    contents = PlanContents(exposure, [plan, *(each.current.document for each in others)], model)
    same = (each for each in others if contents.model_keys[each.current.model] == model.key)
    return [(each, contents.digest(each.current.document) == contents.digest(plan)) for each in same]
