"""Finding recorded facts, and the state that follows from them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import sqlalchemy as sa

from foreseal.schema.errors import Erased, Invalid, NotFound
from foreseal.schema.pages import Page
from foreseal.schema.registration import PlanState
from foreseal.store.database import Database
from foreseal.store.tables import (
    Attachment,
    DatasetRow,
    Erasure,
    EvaluationRow,
    Fact,
    FileRow,
    ModelRow,
    PlanVersion,
    Withdrawal,
)

Named = TypeVar("Named", FileRow, ModelRow, DatasetRow, EvaluationRow)
Listed = TypeVar("Listed", bound=Fact)
View = TypeVar("View")


def find(database: Database, table: type[Named], id: str) -> Named:
    row = database.first(sa.select(table).where(table.id == id))
    if row is None:
        raise NotFound(f"There is no {table.__tablename__.removesuffix('s')} '{id}'.")
    return row


@contextmanager
def named_by(field: str) -> Iterator[None]:
    """An id in a document that names nothing makes the document bad; it is not the URL that is wrong."""
    try:
        yield
    except NotFound as error:
        raise Invalid(f"{field}: {error}") from None


@dataclass(frozen=True)
class Cursor:
    """Lists are in log order, and `start` is a place in the log."""

    start: int = 0
    limit: int = 100

    def page(self, database: Database, query: sa.Select[Listed], view: Callable[[Listed], View]) -> Page[View]:
        entry = query.selected_columns["entry"]
        rows = database.all(query.where(entry >= self.start).order_by(entry).limit(self.limit + 1))
        following = rows[-1].entry if len(rows) > self.limit else None
        return Page(items=[view(row) for row in rows[: self.limit]], next=following)


def is_erased(database: Database, subject: str) -> bool:
    return database.first(sa.select(Erasure.entry).where(Erasure.subject == subject)) is not None


def refuse_erased(database: Database, *subjects: str | None) -> None:
    if subject := database.first(sa.select(Erasure.subject).where(Erasure.subject.in_(filter(None, subjects)))):
        raise Erased(f"The data of {subject} was erased, so it cannot be used again.")


@dataclass(frozen=True)
class Supplied:
    """The files attached to a dataset, in log order. The latest of each part is in force."""

    attachments: Sequence[Attachment]

    @property
    def cohort(self) -> Attachment | None:
        return next((item for item in reversed(self.attachments) if item.table_blob), None)

    @property
    def outcomes(self) -> Attachment | None:
        """The cohort's own attachment, where the outcomes came in that file."""
        return next((item for item in reversed(self.attachments) if item.sealed_blob), None)

    def in_force(self, attachment: Attachment) -> bool:
        return attachment in (self.cohort, self.outcomes)

    def before(self, entry: int) -> "Supplied":
        return Supplied([item for item in self.attachments if item.entry < entry])


def supplied(database: Database, dataset: str) -> Supplied:
    return Supplied(database.all(sa.select(Attachment).where(Attachment.dataset == dataset).order_by(Attachment.entry)))


def is_unblinded(database: Database, dataset: str) -> bool:
    return database.first(sa.select(EvaluationRow.entry).where(EvaluationRow.dataset == dataset)) is not None


@dataclass(frozen=True)
class PlanHistory:
    versions: Sequence[PlanVersion]
    withdrawal: Withdrawal | None
    evaluation: EvaluationRow | None

    @property
    def current(self) -> PlanVersion:
        return self.versions[-1]

    @property
    def state(self) -> PlanState:
        return "evaluated" if self.evaluation else "withdrawn" if self.withdrawal else "registered"

    def waiting_at(self, entry: int) -> PlanVersion | None:
        """The version that could have been evaluated just after that place in the log."""
        end = self.withdrawal or self.evaluation
        if end and end.entry <= entry:
            return None
        return next((version for version in reversed(self.versions) if version.entry < entry), None)


def plan_history(database: Database, plan: str) -> PlanHistory:
    # The ends of a plan are read first: its versions cannot change after either, so the three agree.
    withdrawal = database.first(sa.select(Withdrawal).where(Withdrawal.plan == plan))
    evaluation = database.first(sa.select(EvaluationRow).where(EvaluationRow.plan == plan))
    versions = database.all(sa.select(PlanVersion).where(PlanVersion.plan == plan).order_by(PlanVersion.version))
    if not versions:
        raise NotFound(f"There is no plan '{plan}'.")
    return PlanHistory(versions, withdrawal, evaluation)
