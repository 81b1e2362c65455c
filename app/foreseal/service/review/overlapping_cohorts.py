"""The cohorts that hold some of a cohort's patients, and how to commit a write that depends on them."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

import sqlalchemy as sa

from foreseal.integrity.linkage.matching import Link
from foreseal.integrity.linkage.records import Records, column_set
from foreseal.schema.datasets import Dataset
from foreseal.schema.errors import Erased, Unavailable
from foreseal.schema.study import Study
from foreseal.service.cohorts import cohort_records, load_cohort
from foreseal.service.deployment import Deployment
from foreseal.service.review.cohort_index import Earlier, History, Probe
from foreseal.service.review.exposed import load_exposed_patients
from foreseal.store.database import Database
from foreseal.store.log import Writing
from foreseal.store.tables import Attachment, Erasure, EvaluationRow, PlanVersion, Withdrawal

T = TypeVar("T")

_TRIES = 3
_PATIENCE = 20


class StaleRead(Exception):
    """Something that bears on these patients was logged after they were looked up. Look again."""


@dataclass(frozen=True)
class Relative:
    source: Attachment | EvaluationRow
    dataset: Dataset
    link: Link


class Relatives:
    def __init__(
        self, deployment: Deployment, history: History, study: Study, cohort: Attachment, records: Records
    ) -> None:
        self._deployment = deployment
        self._history = history
        supplied = study.plan.predictions
        self._probe = Probe(records, column_set([supplied.column] if supplied and not supplied.file else []))
        self._cohort = cohort
        self._own = Relative(cohort, study.dataset, Link.within(records))
        self._others: dict[int, Relative] = {}
        self._seen: int | None = None
        self._lock = threading.Lock()

    def current(self) -> list[Relative]:
        """As of now, the cohort itself first. Only what was logged since the last call is compared."""
        with self._lock:
            size = self._deployment.log.size()
            if self._behind():
                try:
                    found = self._history.candidates(self._probe, self._cohort)
                    self._others = {earlier.source.entry: self._compare(earlier) for earlier in found}
                except Erased as error:
                    raise StaleRead from error
            self._seen = size
            return [self._own, *self._others.values()]

    @contextmanager
    def writing(self, principal: str, since: int) -> Iterator[Writing]:
        """The log's lock, once it is sure that nothing from entry `since` on bears on these patients.

        New cohorts are compared outside the lock. Only where they keep arriving is the last handful compared inside.
        """
        for attempt in range(1, _TRIES + 1):
            self._confirm(since)
            with self._deployment.log.writing(principal) as writing:
                if attempt == _TRIES or not self._behind():
                    self._confirm(since)
                    yield writing
                    return

    def _behind(self) -> bool:
        if self._seen is None:
            return True
        news = (sa.select(table.entry).where(table.entry >= self._seen) for table in (Attachment, Erasure))
        return _any(self._deployment.database, news)

    def _confirm(self, since: int) -> None:
        if changed_since(self._deployment.database, {relative.source.dataset for relative in self.current()}, since):
            raise StaleRead

    def _compare(self, earlier: Earlier) -> Relative:
        if known := self._others.get(earlier.source.entry):
            return known
        mine, deployment = self._probe.records, self._deployment
        if isinstance(earlier.source, EvaluationRow):
            link = Link.by_id(mine, *load_exposed_patients(deployment, earlier.source))
        else:
            theirs = cohort_records(deployment, load_cohort(deployment, earlier.source), earlier.dataset)
            link = Link.between(mine, theirs, self._probe.predictions)
        return Relative(earlier.source, earlier.dataset, link)


def changed_since(database: Database, datasets: Collection[str], since: int) -> bool:
    """Whether anything about these datasets or their plans was logged from entry `since` on."""
    news = [
        sa.select(table.entry).where(table.entry >= since, table.dataset.in_(datasets))
        for table in (Attachment, PlanVersion, Withdrawal, EvaluationRow)
    ]
    return _any(database, [*news, sa.select(Erasure.entry).where(Erasure.entry >= since)])


def _any(database: Database, queries: Iterable[sa.Select[int]]) -> bool:
    return database.one(sa.select(sa.or_(*(query.exists() for query in queries))))


def retry_on_conflict(attempt: Callable[[], T]) -> T:
    """Runs `attempt` until it is not overtaken."""
    for _ in range(_PATIENCE):
        with suppress(StaleRead):
            return attempt()
    raise Unavailable("Other plans on these patients kept changing. Send the request again.")
