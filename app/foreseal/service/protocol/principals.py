"""Principals, with their roles, their tokens and when those expire. Only an admin changes them."""

import hashlib
import secrets
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from pydantic import JsonValue

from foreseal.schema.access import Caller
from foreseal.schema.errors import Conflict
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
    writing: Writing,
    type: EntryType,
    id: str,
    name: str,
    roles: list[Role],
    token: str | None,
    expires_at: datetime | None = None,
) -> PrincipalRow:
    row = PrincipalRow(id=id, name=name, roles=roles, token_hash=token and token_hash(token), expires_at=expires_at)
    record_row(writing, type, row)
    return row


def record_row(writing: Writing, type: EntryType, row: PrincipalRow) -> None:
    """The entry says what the principal may do from now on. It holds no name."""
    details: dict[str, JsonValue] = {"roles": [*row.roles]}
    if row.expires_at:
        details["expires_at"] = row.expires_at.isoformat()
    if row.subject:
        details |= {"signs_in_by": "oidc", "projects": [*(row.projects or [])]}
    writing.record(row, type, row.id, **details)


def get_principal(deployment: Deployment, caller: Caller, id: str) -> PrincipalView:
    return _view(deployment.facts(caller).principals.get(id))


def list_principals(deployment: Deployment, caller: Caller, cursor: Cursor) -> Page[PrincipalView]:
    found = deployment.facts(caller).principals.listed(cursor)
    return found.page(map(_view, found.items))


def create_principal(deployment: Deployment, caller: Caller, principal: Principal) -> IssuedToken:
    caller.require("admin")
    id, roles, token = new_id("principal"), sorted(set(principal.roles)), new_token()
    with deployment.log.writing(caller) as writing:
        row = record_principal(writing, "principal_created", id, principal.name, roles, token, principal.expires_at)
    return IssuedToken(**dict(_view(row)), token=token)


def replace_token(deployment: Deployment, caller: Caller, id: str) -> IssuedToken:
    caller.require("admin")
    with deployment.log.writing(caller) as writing:
        before, token = _with_a_token(deployment, caller, id), new_token()
        if before.expired:
            raise Conflict(f"{id} has expired, so a new token would not work. Give it a later expiry first.")
        row = record_principal(writing, "token_replaced", id, before.name, before.roles, token, before.expires_at)
    return IssuedToken(**dict(_view(row)), token=token)


def set_roles(deployment: Deployment, caller: Caller, id: str, roles: Collection[Role]) -> tuple[PrincipalView, bool]:
    """The principal, and whether anything changed."""
    return _change(deployment, caller, id, roles=sorted(set(roles)))


def set_expiry(
    deployment: Deployment, caller: Caller, id: str, expires_at: datetime | None
) -> tuple[PrincipalView, bool]:
    """The principal, and whether anything changed."""
    return _change(deployment, caller, id, expires_at=expires_at)


def revoke_principal(deployment: Deployment, caller: Caller, id: str) -> None:
    caller.require("admin")
    with deployment.log.writing(caller) as writing:
        before = deployment.facts(caller).principals.get(id)
        if not before.revoked:
            _keep_an_admin(deployment, caller, before)
            record_principal(writing, "principal_revoked", id, before.name, before.roles, None)


def _change(deployment: Deployment, caller: Caller, id: str, **changes: object) -> tuple[PrincipalView, bool]:
    caller.require("admin")
    with deployment.log.writing(caller) as writing:
        before = _with_a_token(deployment, caller, id)
        after = replace(before, token_hash=None, kept_token_hash=before.token_in_force, **changes)  # type: ignore[arg-type]
        if changed := _view(after) != _view(before):
            ends_sooner = after.expires_at and (not before.expires_at or after.expires_at < before.expires_at)
            if ends_sooner or "admin" not in after.roles:
                _keep_an_admin(deployment, caller, before)
            record_row(writing, "principal_changed", after)
    return _view(after), changed


def _with_a_token(deployment: Deployment, caller: Caller, id: str) -> PrincipalRow:
    row = deployment.facts(caller).principals.get(id)
    if row.revoked:
        raise Conflict(f"{id} was revoked. Create a new principal.")
    if row.subject:
        raise Conflict(f"{id} signs in at {row.issuer}, which gives its roles and its tokens. It can only be revoked.")
    return row


def _keep_an_admin(deployment: Deployment, caller: Caller, leaving: PrincipalRow) -> None:
    """An admin who will expire does not count, and nor does one whose provider is no longer trusted."""
    if "admin" in leaving.roles and not any(
        "admin" in other.roles
        and other.id != leaving.id
        and other.expires_at is None
        and other.issuer in (None, deployment.settings.oidc_issuer)
        for other in deployment.facts(caller).principals.active()
    ):
        raise Conflict("That is the last admin who does not expire. Create another first, or replace this one's token.")


def _view(row: PrincipalRow) -> PrincipalView:
    return PrincipalView(
        id=row.id, name=row.name, roles=row.roles, revoked=row.revoked, expires_at=row.expires_at, issuer=row.issuer
    )
