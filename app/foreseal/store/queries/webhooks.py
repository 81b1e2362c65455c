"""Webhooks that have not been deleted, and their cursors."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from foreseal.store.mutable_tables import WebhookCursor
from foreseal.store.queries.base import Cursor, Queries, Slice, found
from foreseal.store.tables import LOG_SIZE, Erasure, WebhookRow

_STANDING = sa.select(WebhookRow).where(~sa.exists().where(Erasure.subject == WebhookRow.id))
_BEHIND = sa.select(WebhookCursor.webhook).where(
    WebhookCursor.position < LOG_SIZE.scalar_subquery(), ~sa.exists().where(Erasure.subject == WebhookCursor.webhook)
)


class WebhookQueries(Queries):
    def get(self, id: str) -> WebhookRow:
        return found(self.database.all(_STANDING.where(WebhookRow.id == id)), "webhook", id)

    def listed(self, cursor: Cursor) -> Slice[WebhookRow]:
        return self._slice(_STANDING, cursor)

    def cursors(self, ids: Collection[str]) -> dict[str, WebhookCursor]:
        rows = self.database.all(sa.select(WebhookCursor).where(WebhookCursor.webhook.in_(ids)))
        return {row.webhook: row for row in rows}

    def due(self) -> Sequence[str]:
        """The webhooks that are behind the log, and are not waiting to try again."""
        return self.database.all(_BEHIND.where(sa.func.coalesce(WebhookCursor.retry_at, 0) <= self.database.now))

    def advance(self, id: str, position: int, sent: int, *, delivered: bool) -> None:
        """The cursor never moves back, even if two workers should deliver at once."""
        behind = sa.tuple_(WebhookCursor.position, WebhookCursor.sent) < (position, sent)
        times = {"retry_at": None} | ({"delivered_at": self.database.now} if delivered else {})
        self._update(id, behind, position=position, sent=sent, failures=0, error=None, **times)

    def postpone(self, id: str, error: str, seconds: int) -> None:
        self._update(id, failures=WebhookCursor.failures + 1, error=error, retry_at=self.database.now + seconds)

    def _update(self, id: str, *conditions: sa.ColumnElement[bool], **values: object) -> None:
        with self.database.session() as session:
            update = sa.update(WebhookCursor).where(WebhookCursor.webhook == id, *conditions).values(values)
            session.execute(update, execution_options={"synchronize_session": False})
