"""Principals. Each change adds a row, and a principal's latest row is its state."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from foreseal.store.queries.base import Cursor, Queries, Slice, found
from foreseal.store.tables import PrincipalRow

_other = aliased(PrincipalRow)
_SAME = _other.id == PrincipalRow.id
_LATEST = sa.select(PrincipalRow).where(~sa.exists().where(_SAME, _other.entry > PrincipalRow.entry))
_FIRST = sa.select(PrincipalRow).where(~sa.exists().where(_SAME, _other.entry < PrincipalRow.entry))


def _ever(*conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """The condition that some row of the principal meets these."""
    return PrincipalRow.id.in_(sa.select(_other.id).where(*conditions))


class PrincipalQueries(Queries):
    def get(self, id: str) -> PrincipalRow:
        return found(self.among([id]), "principal", id)

    def among(self, ids: Collection[str]) -> Sequence[PrincipalRow]:
        return self.database.all(_LATEST.where(PrincipalRow.id.in_(ids)))

    def listed(self, cursor: Cursor) -> Slice[PrincipalRow]:
        first = self._slice(_FIRST, cursor)
        latest = {row.id: row for row in self.among([row.id for row in first.items])}
        return first.of(latest[row.id] for row in first.items)

    def with_token(self, token_hash: str) -> PrincipalRow | None:
        in_force = sa.func.coalesce(PrincipalRow.token_hash, PrincipalRow.kept_token_hash) == token_hash
        return self.database.first(_LATEST.where(_ever(_other.token_hash == token_hash), in_force))

    def with_subject(self, issuer: str, subject: str) -> PrincipalRow | None:
        """The principal that signs in at that provider as that subject, even if it was revoked."""
        return self.database.first(_LATEST.where(_ever(_other.issuer == issuer, _other.subject == subject)))

    def ever_issued(self, token_hash: str) -> bool:
        """Whether the token was ever issued, even if it has since been replaced or revoked."""
        return self.database.first(sa.select(PrincipalRow.entry).filter_by(token_hash=token_hash)) is not None

    def active(self) -> Sequence[PrincipalRow]:
        """The principals that are not revoked, whether or not they have expired."""
        return [row for row in self.database.all(_LATEST) if not row.revoked]
