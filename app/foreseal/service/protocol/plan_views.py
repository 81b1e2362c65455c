"""Plans as they are shown, with their receipts and what each amendment changed."""

from collections.abc import Sequence
from itertools import pairwise

import sqlalchemy as sa

from foreseal.schema.errors import NotFound
from foreseal.schema.log import Receipt
from foreseal.schema.pages import Page
from foreseal.schema.plans import Plan
from foreseal.schema.registration import PlanView
from foreseal.schema.report import AmendmentRecord
from foreseal.service.deployment import Deployment
from foreseal.service.lookup import Cursor, plan_history
from foreseal.service.protocol.proofs import included
from foreseal.store.tables import PlanVersion


def get_plan(deployment: Deployment, id: str, version: int | None = None) -> PlanView:
    history = plan_history(deployment.database, id)
    if version is not None and not 1 <= version <= len(history.versions):
        raise NotFound(f"The plan has versions 1 to {len(history.versions)}.")
    versions = history.versions[:version]
    row = versions[-1]
    return PlanView(
        id=id,
        version=row.version,
        digest=row.digest,
        state=history.state,
        plan=row.document,
        amendments=amendments(versions),
        integrity=row.integrity,
        receipt=Receipt(
            entry=included(deployment, row.entry, row.entry + 1), checkpoint=deployment.log.entry(row.entry).checkpoint
        ),
        evaluation=history.evaluation and history.evaluation.id,
        withdrawal_reason=history.withdrawal and history.withdrawal.reason,
        owner=row.owner,
        registered_at=row.time,
    )


def list_plans(deployment: Deployment, cursor: Cursor, model: str | None, dataset: str | None) -> Page[PlanView]:
    filters = {name: id for name, id in [("model", model), ("dataset", dataset)] if id}
    query = sa.select(PlanVersion).filter_by(version=1, **filters)
    return cursor.page(deployment.database, query, lambda row: get_plan(deployment, row.plan))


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
