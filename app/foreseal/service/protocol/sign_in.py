"""Who is calling: the holder of a token that an admin issued, or a subject of the OpenID Connect provider.

A subject becomes a principal the first time that it comes with a role. A token with other roles or projects changes the
principal's, and the change is logged. A token from before that one gives only what both give, so a right that the
provider has taken away is gone as soon as the service hears of it.
"""

from dataclasses import replace
from typing import get_args

from foreseal.schema.access import SYSTEM, Caller
from foreseal.schema.errors import Forbidden, Unauthenticated
from foreseal.schema.principals import Role
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.oidc import Claims, provider_at
from foreseal.service.protocol.principals import record_row, token_hash
from foreseal.settings import Settings
from foreseal.store.ids import new_id
from foreseal.store.queries import Facts
from foreseal.store.tables import PrincipalRow
from foreseal.wording import moment

_PREFIX = "foreseal:"
"""A bare `admin` could be the provider's own role, or another application's."""
_NAME_CLAIMS = ("name", "preferred_username", "email", "sub")


def authenticate(deployment: Deployment, token: str) -> Caller:
    """For a bearer token of either kind."""
    facts, settings = deployment.facts(SYSTEM), deployment.settings
    if settings.oidc_issuer and settings.oidc_audience and token.startswith("ey") and token.count(".") == 2:
        return admit(deployment, provider_at(settings.oidc_issuer).verify(token, settings.oidc_audience))
    return caller_of(facts, token_holder(facts, token))


def token_holder(facts: Facts, token: str) -> PrincipalRow:
    row = facts.principals.with_token(token_hash(token))
    if row is None:
        raise Unauthenticated("That token is unknown, replaced or revoked.")
    if row.expires_at and row.expired:
        raise Unauthenticated(f"That token expired at {moment(row.expires_at)}. An admin can extend it.")
    return row


def caller_of(facts: Facts, row: PrincipalRow) -> Caller:
    projects = facts.projects.of_member(row.id).union(row.projects or [])
    return Caller(row.id, frozenset(row.roles), projects, "oidc" if row.subject else "token")


def admit(deployment: Deployment, claims: Claims) -> Caller:
    """The caller whom verified claims describe."""
    facts = deployment.facts(SYSTEM)
    claimed = _claimed(facts, deployment.settings, claims)
    known = facts.principals.with_subject(claims["iss"], claims["sub"])
    if _is_news(claimed, known):
        with deployment.log.writing(SYSTEM) as writing:
            known = facts.principals.with_subject(claims["iss"], claims["sub"])
            if _is_news(claimed, known):
                row = claimed if known is None else replace(claimed, id=known.id, name=_best_name(claimed, known))
                record_row(writing, "principal_changed" if known else "principal_created", row)
                known = row
    if known and known.revoked:
        raise Unauthenticated("An admin has revoked this principal.")
    if not known or not (roles := [role for role in claimed.roles if role in known.roles]):
        raise Forbidden("The sign-in provider knows you, but gives you no role in Foreseal. Ask its admin for one.")
    projects = [id for id in claimed.projects or [] if id in (known.projects or [])]
    return caller_of(facts, replace(known, roles=roles, projects=projects))


def _is_news(claimed: PrincipalRow, known: PrincipalRow | None) -> bool:
    if known is None:
        return bool(claimed.roles)  # or anyone in the directory could add to the log
    if known.revoked or (claimed.claimed_at or 0) < (known.claimed_at or 0):
        return False
    return (claimed.roles, claimed.projects, _best_name(claimed, known)) != (known.roles, known.projects, known.name)


def _best_name(claimed: PrincipalRow, known: PrincipalRow) -> str:
    """The first real name stays, so nobody can take another's later. An access token often has the subject alone."""
    return claimed.name if known.name == _as_name(known.subject) else known.name


def _claimed(facts: Facts, settings: Settings, claims: Claims) -> PrincipalRow:
    rights = _rights(settings, claims)
    named = {right.removeprefix("project:").casefold() for right in rights if right.startswith("project:")}
    projects = facts.projects.all() if named else []
    roles: tuple[Role, ...] = get_args(Role)
    return PrincipalRow(
        id=new_id("principal"),
        name=next(filter(None, (_as_name(claims.get(claim)) for claim in _NAME_CLAIMS)), "unnamed"),
        roles=sorted(role for role in roles if role in rights),
        token_hash=None,
        issuer=claims["iss"],
        subject=claims["sub"],
        projects=sorted(each.id for each in projects if named & {each.id, each.document.name.casefold()}),
        claimed_at=int(claims["iat"]),
    )


def _rights(settings: Settings, claims: Claims) -> set[str]:
    """Roles, and `project:` with a name or an id."""
    values = _values(claims, settings.oidc_claim)
    if settings.oidc_groups:
        rights = {right for value in values for right in settings.oidc_groups.get(value, [])}
    else:
        rights = {value.removeprefix(_PREFIX) for value in values if value.startswith(_PREFIX)}
    return rights.union(settings.oidc_subjects.get(claims["sub"], []))


def _values(claims: Claims, claim: str) -> list[str]:
    found: object = claims
    for step in [claim] if claim in claims else claim.split("."):
        found = found.get(step) if isinstance(found, dict) else None
    if isinstance(found, str):
        # Only scopes are parted by spaces. Elsewhere a space may be within one group's name.
        return found.split() if claim in ("scope", "scp") else [found]
    return [value for value in found if isinstance(value, str)] if isinstance(found, list) else []


def _as_name(value: object) -> str:
    return "".join(filter(str.isprintable, value)).strip()[:200] if isinstance(value, str) else ""
