"""Who may write what. Every role may read all that is in its projects."""

from dataclasses import dataclass
from typing import Literal, Protocol

from foreseal.schema.errors import Forbidden
from foreseal.schema.principals import Role


class Owned(Protocol):
    """A dataset, a model or a plan."""

    @property
    def owner(self) -> str: ...
    @property
    def project(self) -> str | None: ...


@dataclass(frozen=True)
class Caller:
    """The principal on whose behalf a request is served."""

    id: str
    roles: frozenset[Role]
    projects: frozenset[str] = frozenset()
    """Besides the default project, to which everyone belongs."""
    signed_in_by: Literal["token", "oidc"] = "token"
    """With a token that an admin issued, or at the organisation's OpenID Connect provider."""

    @property
    def is_admin(self) -> bool:
        return "admin" in self.roles

    def require(self, *any_of: Role) -> None:
        if not self.is_admin and self.roles.isdisjoint(any_of):
            raise Forbidden(f"This needs the role {' or '.join(any_of)}.")

    def sees(self, project: str | None) -> bool:
        return project is None or self.is_admin or project in self.projects

    def owns(self, role: Role, thing: Owned) -> bool:
        """Whether the caller has an owner's rights. Within a named project they pass to all who have the role."""
        return self.is_admin or (role in self.roles and (thing.owner == self.id or thing.project in self.projects))

    def require_own(self, role: Role, thing: Owned) -> None:
        self.require(role)
        if not self.owns(role, thing):
            raise Forbidden(f"Only its owner, {thing.owner}, or an admin may do this.")


SYSTEM = Caller("system", frozenset(["admin"]))
"""The service itself, as it runs a job."""
OPERATOR = Caller("operator", frozenset(["admin"]))
"""Someone at the command line, who holds the database and the keys."""
