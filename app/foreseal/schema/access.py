"""Who may write what. Every role may read."""

from dataclasses import dataclass

from foreseal.schema.errors import Forbidden
from foreseal.schema.principals import Role


@dataclass(frozen=True)
class Caller:
    """The principal on whose behalf a request is served."""

    id: str
    roles: frozenset[Role]

    @property
    def is_admin(self) -> bool:
        return "admin" in self.roles

    def require(self, *any_of: Role) -> None:
        if not self.is_admin and self.roles.isdisjoint(any_of):
            raise Forbidden(f"This needs the role {' or '.join(any_of)}.")

    def owns(self, role: Role, owner: str) -> bool:
        """Whether the caller has an owner's rights over something that `owner` registered in that role."""
        return self.is_admin or (role in self.roles and owner == self.id)

    def require_own(self, role: Role, owner: str) -> None:
        self.require(role)
        if not self.owns(role, owner):
            raise Forbidden(f"Only its owner, {owner}, or an admin may do this.")


SYSTEM = Caller("system", frozenset(["admin"]))
"""The service itself, as it runs a job."""
OPERATOR = Caller("operator", frozenset(["admin"]))
"""Someone at the command line, who holds the database and the keys."""
