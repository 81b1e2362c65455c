"""Principals and their tokens."""

import hashlib
import secrets

from foreseal.schema.access import SYSTEM, Caller
from foreseal.schema.errors import Conflict, Unauthenticated
from foreseal.schema.log import EntryType
from foreseal.schema.pages import Page
from foreseal.schema.principals import IssuedToken, Principal, PrincipalView, Role
from foreseal.service.deployment import Deployment
from foreseal.store.ids import new_id
from foreseal.store.log import Writing
from foreseal.store.queries import Cursor
from foreseal.store.tables import PrincipalRow


def new_token() -> str:
    return f"foreseal_{secrets.token_hex(32)}"


def token_hash(token: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()


def record_principal(
    writing: Writing, type: EntryType, id: str, name: str, roles: list[Role], token: str | None
) -> None:
    row = PrincipalRow(id=id, name=name, roles=roles, token_hash=token and token_hash(token))
    writing.record(row, type, id, roles=[*roles])


def authenticate(deployment: Deployment, token: str) -> Caller:
    facts = deployment.facts(SYSTEM)
    row = facts.principals.with_token(token_hash(token))
    if row is None:
        raise Unauthenticated("That token is unknown, replaced or revoked.")
    return Caller(row.id, frozenset(row.roles), facts.projects.of_member(row.id))


def get_principal(deployment: Deployment, caller: Caller, id: str) -> PrincipalView:
    return _view(deployment.facts(caller).principals.get(id))


def list_principals(deployment: Deployment, caller: Caller, cursor: Cursor) -> Page[PrincipalView]:
    found = deployment.facts(caller).principals.listed(cursor)
    return found.page(map(_view, found.items))


def create_principal(deployment: Deployment, caller: Caller, principal: Principal) -> IssuedToken:
    caller.require("admin")
    roles = sorted(set(principal.roles))
    issued = IssuedToken(id=new_id("principal"), name=principal.name, roles=roles, revoked=False, token=new_token())
    with deployment.log.writing(caller) as writing:
        record_principal(writing, "principal_created", issued.id, issued.name, issued.roles, issued.token)
    return issued


def replace_token(deployment: Deployment, caller: Caller, id: str) -> IssuedToken:
    caller.require("admin")
    with deployment.log.writing(caller) as writing:
        issued = IssuedToken(**dict(get_principal(deployment, caller, id)), token=new_token())
        if issued.revoked:
            raise Conflict(f"{id} was revoked. Create a new principal.")
        record_principal(writing, "token_replaced", id, issued.name, issued.roles, issued.token)
    return issued


def revoke_principal(deployment: Deployment, caller: Caller, id: str) -> None:
    caller.require("admin")
    with deployment.log.writing(caller) as writing:
        principal = get_principal(deployment, caller, id)
        if principal.revoked:
            return
        if not any("admin" in other.roles and other.id != id for other in deployment.facts(caller).principals.active()):
            raise Conflict("That is the last admin. Create another first, or replace this one's token.")
        record_principal(writing, "principal_revoked", id, principal.name, principal.roles, None)


def _view(row: PrincipalRow) -> PrincipalView:
    return PrincipalView(id=row.id, name=row.name, roles=row.roles, revoked=row.token_hash is None)
