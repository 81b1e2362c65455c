"""Who may do what."""

from typing import Literal

from pydantic import Field

from foreseal.schema.base import Document, Name, Record

Role = Literal["custodian", "analyst", "reviewer", "auditor", "admin"]


class Principal(Document):
    name: Name
    roles: list[Role] = Field(min_length=1, max_length=5)


class PrincipalView(Record):
    id: str
    name: str
    roles: list[Role]
    revoked: bool


class IssuedToken(PrincipalView):
    token: str
    """Shown once. The service keeps only its hash."""
