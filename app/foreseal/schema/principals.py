"""Who may do what."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, Field

from foreseal.schema.base import Document, Name, Omitted, Record

Role = Literal["custodian", "analyst", "reviewer", "auditor", "admin"]
SomeRoles = Annotated[list[Role], Field(min_length=1, max_length=5)]

_LATEST = datetime(9000, 1, 1, tzinfo=UTC)


def _still_to_come(time: datetime) -> datetime:
    if not datetime.now(UTC) < time < _LATEST:
        raise ValueError(f"it must be in the future, and before the year {_LATEST.year}")
    return time.astimezone(UTC)


FutureTime = Annotated[AwareDatetime, AfterValidator(_still_to_come)]


class Principal(Document):
    name: Name
    roles: SomeRoles
    expires_at: Omitted[FutureTime] = None
    """When its token stops working."""


class Roles(Document):
    roles: SomeRoles


class Expiry(Document):
    expires_at: FutureTime | None
    """With null, the principal never expires."""


class PrincipalView(Record):
    id: str
    name: str
    roles: list[Role]
    revoked: bool
    expires_at: Omitted[AwareDatetime] = None
    issuer: Omitted[str] = None
    """The OpenID Connect provider at which it signs in. Its roles come from there, and it has no token of its own."""


class IssuedToken(PrincipalView):
    token: str
    """Shown once. The service keeps only its hash."""
