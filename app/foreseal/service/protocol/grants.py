"""A custodian's leave to unblind a dataset. Without one, nothing that an analyst asks touches the dataset's rows."""

from foreseal.schema.access import Caller
from foreseal.schema.datasets import Grant, GrantView
from foreseal.schema.errors import Forbidden
from foreseal.schema.faults import named_by
from foreseal.schema.pages import Page
from foreseal.service.deployment import Deployment
from foreseal.store.ids import new_id
from foreseal.store.queries import Cursor, Facts
from foreseal.store.tables import DatasetRow, GrantRevocation, GrantRow


def give_grant(deployment: Deployment, caller: Caller, dataset: str, grant: Grant) -> tuple[GrantView, bool]:
    """The grant, and whether it is new."""
    facts = deployment.facts(caller)
    caller.require_own("custodian", facts.datasets.get(dataset).row)
    with named_by("principal"):
        facts.principals.get(grant.principal)
    row = GrantRow(id=new_id("grant"), dataset=dataset, grantee=grant.principal, plan_digest=grant.plan_digest)
    with deployment.log.writing(caller) as writing:
        facts.files.refuse_erased(dataset)
        for same in facts.datasets.standing_grants(dataset, row.grantee):
            if same.plan_digest == row.plan_digest:
                return _view(same, False), False
        writing.record(row, "grant_given", dataset, grant=row.id, grantee=row.grantee, plan_digest=row.plan_digest)
    return _view(row, False), True


def revoke_grant(deployment: Deployment, caller: Caller, dataset: str, id: str) -> None:
    caller.require_own("custodian", deployment.facts(caller).datasets.get(dataset).row)
    with deployment.log.writing(caller) as writing:
        if not get_grant(deployment, caller, dataset, id).revoked:
            writing.record(GrantRevocation(grant_id=id), "grant_revoked", dataset, grant=id)


def get_grant(deployment: Deployment, caller: Caller, dataset: str, id: str) -> GrantView:
    datasets = deployment.facts(caller).datasets
    return _view(*datasets.grant(datasets.get(dataset).row.id, id))


def list_grants(deployment: Deployment, caller: Caller, dataset: str, cursor: Cursor) -> Page[GrantView]:
    datasets = deployment.facts(caller).datasets
    found = datasets.grants(datasets.get(dataset).row.id, cursor)
    return found.page(_view(*grant) for grant in found.items)


def has_grant(facts: Facts, dataset: DatasetRow, plan_digest: str) -> bool:
    """Whether the caller may use the dataset's rows for the plan version with that digest."""
    if facts.caller.owns("custodian", dataset) or facts.caller.id == dataset.principal:
        return True
    grants = facts.datasets.standing_grants(dataset.id, facts.caller.id)
    return any(grant.plan_digest in (None, plan_digest) for grant in grants)


def require_grant(facts: Facts, dataset: DatasetRow, plan_digest: str) -> None:
    if not has_grant(facts, dataset, plan_digest):
        raise Forbidden(
            f"Unblinding {dataset.id} needs a grant from its custodian, {dataset.principal}: "
            f"for any plan, or for this version (plan_digest {plan_digest})."
        )


def _view(row: GrantRow, revoked: bool) -> GrantView:
    return GrantView(
        id=row.id, dataset=row.dataset, principal=row.grantee, plan_digest=row.plan_digest, revoked=revoked
    )
