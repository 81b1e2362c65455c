"""A custodian's leave to unblind a dataset."""

import sqlalchemy as sa

from foreseal.schema.datasets import Grant, GrantView
from foreseal.schema.errors import Forbidden, NotFound
from foreseal.schema.pages import Page
from foreseal.service.access import Caller
from foreseal.service.deployment import Deployment
from foreseal.service.lookup import Cursor, find, named_by, refuse_erased
from foreseal.service.protocol.principals import get_principal
from foreseal.store.ids import new_id
from foreseal.store.tables import DatasetRow, GrantRevocation, GrantRow, PlanVersion

_STANDING = sa.select(GrantRow).where(~sa.exists().where(GrantRevocation.grant_id == GrantRow.id))


def give_grant(deployment: Deployment, caller: Caller, dataset: str, grant: Grant) -> tuple[GrantView, bool]:
    """The grant, and whether it is new."""
    caller.require_own("custodian", find(deployment.database, DatasetRow, dataset).principal)
    with named_by("principal"):
        get_principal(deployment, grant.principal)
    row = GrantRow(id=new_id("grant"), dataset=dataset, grantee=grant.principal, plan_digest=grant.plan_digest)
    with deployment.log.writing(caller.id) as writing:
        refuse_erased(deployment.database, dataset)
        if same := deployment.database.first(
            _STANDING.filter_by(dataset=dataset, grantee=row.grantee, plan_digest=row.plan_digest)
        ):
            return _view(deployment, same), False
        writing.record(row, "grant_given", dataset, grant=row.id, grantee=row.grantee, plan_digest=row.plan_digest)
    return _view(deployment, row), True


def revoke_grant(deployment: Deployment, caller: Caller, dataset: str, id: str) -> None:
    caller.require_own("custodian", find(deployment.database, DatasetRow, dataset).principal)
    with deployment.log.writing(caller.id) as writing:
        if not get_grant(deployment, dataset, id).revoked:
            writing.record(GrantRevocation(grant_id=id), "grant_revoked", dataset, grant=id)


def get_grant(deployment: Deployment, dataset: str, id: str) -> GrantView:
    row = deployment.database.first(sa.select(GrantRow).filter_by(dataset=dataset, id=id))
    if row is None:
        raise NotFound(f"Dataset '{dataset}' has no grant '{id}'.")
    return _view(deployment, row)


def list_grants(deployment: Deployment, dataset: str, cursor: Cursor) -> Page[GrantView]:
    query = sa.select(GrantRow).filter_by(dataset=find(deployment.database, DatasetRow, dataset).id)
    return cursor.page(deployment.database, query, lambda row: _view(deployment, row))


def require_grant(deployment: Deployment, caller: Caller, version: PlanVersion) -> None:
    custodian = find(deployment.database, DatasetRow, version.dataset).principal
    if caller.is_admin or caller.id == custodian:
        return
    grants = deployment.database.all(_STANDING.filter_by(dataset=version.dataset, grantee=caller.id))
    if not any(grant.plan_digest in (None, version.digest) for grant in grants):
        raise Forbidden(
            f"Unblinding {version.dataset} needs a grant from its custodian, {custodian}: "
            f"for any plan, or for this version (plan_digest {version.digest})."
        )


def _view(deployment: Deployment, row: GrantRow) -> GrantView:
    revoked = deployment.database.first(_STANDING.filter_by(id=row.id)) is None
    return GrantView(
        id=row.id, dataset=row.dataset, principal=row.grantee, plan_digest=row.plan_digest, revoked=revoked
    )
