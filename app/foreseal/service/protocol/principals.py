"""Principals and their tokens."""

import hashlib
import secrets

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from foreseal.schema.errors import Conflict, NotFound, Unauthenticated
from foreseal.schema.log import EntryType
from foreseal.schema.pages import Page
from foreseal.schema.principals import IssuedToken, Principal, PrincipalView, Role
from foreseal.service.access import Caller
from foreseal.service.deployment import Deployment
from foreseal.service.lookup import Cursor
from foreseal.store.ids import new_id
from foreseal.store.log import Writing
from foreseal.store.tables import PrincipalRow

_other = aliased(PrincipalRow)
_LATEST = sa.select(PrincipalRow).where(
    ~sa.exists().where(_other.id == PrincipalRow.id, _other.entry > PrincipalRow.entry)
)
_FIRST = sa.select(PrincipalRow).where(
    ~sa.exists().where(_other.id == PrincipalRow.id, _other.entry < PrincipalRow.entry)
)


def new_token() -> str:
    return f"foreseal_{secrets.token_hex(32)}"


def _hashed(token: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()


def record_principal(
    writing: Writing, type: EntryType, id: str, name: str, roles: list[Role], token: str | None
) -> None:
    row = PrincipalRow(id=id, name=name, roles=roles, token_hash=token and _hashed(token))
    writing.record(row, type, id, roles=[*roles])


def authenticate(deployment: Deployment, token: str) -> Caller:
    row = deployment.database.first(_LATEST.where(PrincipalRow.token_hash == _hashed(token)))
    if row is None:
        raise Unauthenticated("That token is unknown, replaced or revoked.")
    return Caller(row.id, frozenset(row.roles))


def get_principal(deployment: Deployment, id: str) -> PrincipalView:
    row = deployment.database.first(_LATEST.where(PrincipalRow.id == id))
    if row is None:
        raise NotFound(f"There is no principal '{id}'.")
    return PrincipalView(id=row.id, name=row.name, roles=row.roles, revoked=row.token_hash is None)


def list_principals(deployment: Deployment, cursor: Cursor) -> Page[PrincipalView]:
    return cursor.page(deployment.database, _FIRST, lambda row: get_principal(deployment, row.id))


def create_principal(deployment: Deployment, caller: Caller, principal: Principal) -> IssuedToken:
    caller.require("admin")
    roles = sorted(set(principal.roles))
    issued = IssuedToken(id=new_id("principal"), name=principal.name, roles=roles, revoked=False, token=new_token())
    with deployment.log.writing(caller.id) as writing:
        record_principal(writing, "principal_created", issued.id, issued.name, issued.roles, issued.token)
    return issued


def replace_token(deployment: Deployment, caller: Caller, id: str) -> IssuedToken:
    caller.require("admin")
    with deployment.log.writing(caller.id) as writing:
        issued = IssuedToken(**dict(get_principal(deployment, id)), token=new_token())
        if issued.revoked:
            raise Conflict(f"{id} was revoked. Create a new principal.")
        record_principal(writing, "token_replaced", id, issued.name, issued.roles, issued.token)
    return issued


def revoke_principal(deployment: Deployment, caller: Caller, id: str) -> None:
    caller.require("admin")
    with deployment.log.writing(caller.id) as writing:
        principal = get_principal(deployment, id)
        if principal.revoked:
            return
        others = deployment.database.all(_LATEST.where(PrincipalRow.id != id, PrincipalRow.token_hash.is_not(None)))
        if not any("admin" in other.roles for other in others):
            raise Conflict("That is the last admin. Create another first, or replace this one's token.")
        record_principal(writing, "principal_revoked", id, principal.name, principal.roles, None)
