"""Projects and their members. Each change adds a row, and the latest row is the state."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from foreseal.store.queries.base import Cursor, Queries, Slice, found, grouped
from foreseal.store.tables import Membership, ProjectRow

_project, _membership = aliased(ProjectRow), aliased(Membership)
_SAME = _project.id == ProjectRow.id
_LATEST = sa.select(ProjectRow).where(~sa.exists().where(_SAME, _project.entry > ProjectRow.entry))
_FIRST = sa.select(ProjectRow).where(~sa.exists().where(_SAME, _project.entry < ProjectRow.entry))
_MEMBERS = sa.select(Membership).where(
    Membership.belongs == 1,
    ~sa.exists().where(
        _membership.project == Membership.project,
        _membership.member == Membership.member,
        _membership.entry > Membership.entry,
    ),
)
_OF_MEMBER = _MEMBERS.where(Membership.member == sa.bindparam("member"))


class ProjectQueries(Queries):
    def get(self, id: str) -> ProjectRow:
        return found(
            self.database.all(_LATEST.where(ProjectRow.id == id)) if self.caller.sees(id) else [], "project", id
        )

    def all(self) -> list[ProjectRow]:
        """The projects that the caller can see."""
        return [row for row in self.database.all(_LATEST) if self.caller.sees(row.id)]

    def listed(self, cursor: Cursor) -> Slice[ProjectRow]:
        first = self._slice(
            _FIRST if self.caller.is_admin else _FIRST.where(ProjectRow.id.in_(self.caller.projects)), cursor
        )
        latest = {row.id: row for row in self.all()}
        return first.of(latest[row.id] for row in first.items)

    def members(self, projects: Collection[str]) -> dict[str, list[str]]:
        rows = grouped(self.database.all(_MEMBERS.where(Membership.project.in_(projects))), lambda row: row.project)
        return {project: [row.member for row in rows[project]] for project in projects}

    def of_member(self, principal: str) -> frozenset[str]:
        return frozenset(row.project for row in self.database.all(_OF_MEMBER, member=principal))
