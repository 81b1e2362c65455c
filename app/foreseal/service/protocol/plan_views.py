"""Plans as they are shown, with their receipts and what each amendment changed."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from foreseal.schema.access import Caller
from foreseal.schema.errors import NotFound
from foreseal.schema.listing import PlanFilter
from foreseal.schema.log import Receipt
from foreseal.schema.pages import Page
from foreseal.schema.plans import Plan
from foreseal.schema.registration import PlanView
from foreseal.schema.report import AmendmentRecord, FrozenModel, SealedData
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.proofs import included
from foreseal.service.review.references import references_of
from foreseal.store.histories import PlanHistory
from foreseal.store.queries import Slice, sifted
from foreseal.store.tables import PlanVersion


def get_plan(deployment: Deployment, caller: Caller, id: str, version: int | None = None) -> PlanView:
    plan = deployment.facts(caller).plans.get(id)
    if version is not None and not 1 <= version <= len(plan.versions):
        raise NotFound(f"The plan has versions 1 to {len(plan.versions)}.")
    return _views(deployment, caller, [replace(plan, versions=plan.versions[:version])])[0]


def get_plan_in_full(
    deployment: Deployment, caller: Caller, id: str
) -> tuple[PlanView, FrozenModel, FrozenModel | None, SealedData]:
    """The plan with its model, its comparator model and its dataset's document, for drawing."""
    view = get_plan(deployment, caller, id)
    named = references_of(deployment.facts(caller), view.plan)
    data = SealedData(**dict(named.study.dataset), id=view.plan.dataset, files=[])
    return view, named.model.frozen, named.comparator.frozen if named.comparator else None, data


def list_plans(deployment: Deployment, caller: Caller, asked: PlanFilter) -> Page[PlanView]:
    def fetch(step: PlanFilter) -> Slice[PlanView]:
        found = deployment.facts(caller).plans.listed(step)
        return found.of(_views(deployment, caller, found.items))

    return sifted(fetch, asked, "state")


def _views(deployment: Deployment, caller: Caller, plans: Sequence[PlanHistory]) -> list[PlanView]:
    logged = deployment.facts(caller).log.at([plan.current.entry for plan in plans])
    leaves = included(deployment, [(logged[plan.current.entry], plan.current.entry + 1) for plan in plans])
    return [
        PlanView(
            id=plan.id,
            version=plan.current.version,
            digest=plan.current.digest,
            state=plan.state,
            plan=plan.current.document,
            amendments=amendments(plan.versions),
            integrity=plan.current.integrity,
            shortfalls=plan.current.shortfalls,
            receipt=Receipt(entry=leaf, checkpoint=logged[leaf.index].checkpoint),
            evaluation=plan.evaluation and plan.evaluation.id,
            withdrawal_reason=plan.withdrawal and plan.withdrawal.reason,
            project=plan.project,
            owner=plan.current.owner,
            registered_at=plan.current.time,
        )
        for plan, leaf in zip(plans, leaves, strict=True)
    ]


def amendments(versions: Sequence[PlanVersion]) -> list[AmendmentRecord]:
    return [
        AmendmentRecord(
            version=new.version,
            reason=new.reason or "",
            changed=_changed(old.document, new.document),
            previous_digest=old.digest,
            amended_at=new.time,
        )
        for old, new in pairwise(versions)
    ]


def _changed(old: Plan, new: Plan) -> list[str]:
    before, after = _fields(old), _fields(new)
    return [name for name in {**after, **before} if before.get(name) != after.get(name)]


def _fields(plan: Plan) -> dict[str, object]:
    fields: dict[str, object] = {}
    parts = plan.model_dump() | {"criteria": {criterion.id: criterion for criterion in plan.criteria}}
    for name, part in parts.items():
        fields |= {f"{name}.{key}": value for key, value in part.items()} if isinstance(part, dict) else {name: part}
    return fields
