"""Who may write what. Every role may read."""

from dataclasses import dataclass

from foreseal.schema.errors import Forbidden
from foreseal.schema.principals import Role


@dataclass(frozen=True)
class Caller:
    id: str
    roles: frozenset[Role]

    @property
    def is_admin(self) -> bool:
        return "admin" in self.roles

    def require(self, *any_of: Role) -> None:
        if not self.is_admin and self.roles.isdisjoint(any_of):
            raise Forbidden(f"This needs the role {' or '.join(any_of)}.")

    def require_own(self, role: Role, owner: str) -> None:
        self.require(role)
        if not self.is_admin and owner != self.id:
            raise Forbidden(f"Only its owner, {owner}, or an admin may do this.")
