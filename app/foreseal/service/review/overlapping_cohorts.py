"""The cohorts that hold some of a cohort's patients, and how to commit a write that depends on them."""

import logging
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from foreseal.integrity.exposure import NEVER
from foreseal.integrity.linkage.alignment import DATE, aligned, with_dates
from foreseal.integrity.linkage.matching import Link, Periods, RowKeys, column_choices
from foreseal.integrity.linkage.recognition import Likeness, SharedPatients, SharedRows, recognise
from foreseal.integrity.linkage.records import Columns
from foreseal.schema.access import Caller
from foreseal.schema.errors import Damaged, Erased, Unavailable
from foreseal.schema.matching import column_key, name_key
from foreseal.service.deployment import Deployment
from foreseal.service.review.cohort_index import CandidateCohort, Probe, cohort_index
from foreseal.service.review.exposed import load_exposed_patients, load_exposed_rows
from foreseal.service.review.outcome_facts import StoredCohort
from foreseal.store.histories import DatasetHistory
from foreseal.store.log import Writing
from foreseal.store.tables import Attachment, EvaluationRow

logger = logging.getLogger(__name__)

T = TypeVar("T")

_TRIES = 3
_PATIENCE = 20


class StaleRead(Exception):
    """Something that bears on these patients was logged after they were looked up, so the work must be done again."""


def retry_on_conflict(attempt: Callable[[], T]) -> T:
    for _ in range(_PATIENCE):
        with suppress(StaleRead):
            return attempt()
    raise Unavailable("Other plans on these patients kept changing. Send the request again.")


@dataclass(frozen=True)
class OverlappingCohort:
    source: Attachment | EvaluationRow
    """A cohort or, once its dataset is erased, the evaluation that exposed some of its patients."""
    dataset: DatasetHistory
    shared: SharedPatients
    _looks: dict[tuple[str, bool], SharedRows] = field(default_factory=dict)

    @property
    def replaced(self) -> int:
        """The entry at which its dataset got its next cohort or batch."""
        later = (each.entry for each in self.dataset.attachments if each.table_blob and each.entry > self.source.entry)
        return min(later, default=NEVER)

    def exposed_by(self, deployment: Deployment, look: EvaluationRow, *, declared: bool) -> SharedRows:
        """What a look at this cohort means for the rows of the one under review."""
        if (look.id, declared) not in self._looks:
            with _unless_erased():
                rows = load_exposed_rows(deployment, look) if isinstance(self.source, Attachment) else None
            if rows is not None and isinstance(self.source, Attachment):  # batches may have come since
                rows = np.pad(rows, (0, self.source.profile.rows - len(rows)))
            whole = rows is None or rows.all()
            self._looks[look.id, declared] = self.shared.rows(None if whole else rows, declared=declared)
        return self._looks[look.id, declared]


class OverlappingCohorts:
    """Each pair of cohorts is compared once, and again only if the other's outcomes change or are unblinded."""

    def __init__(
        self, deployment: Deployment, dataset: DatasetHistory, predictions: Columns, proposed: bytes | None = None
    ) -> None:
        assert dataset.cohort is not None
        self.own = StoredCohort(deployment, dataset, dataset.cohort, proposed)
        self._deployment = deployment
        self._probe = Probe(self.own.records, dataset.row.document.id_namespace, predictions)
        self._candidates: list[CandidateCohort] = []
        self._compared: dict[Hashable, OverlappingCohort] = {}
        self._seen: int | None = None
        self._lock = threading.Lock()

    def current(self) -> list[OverlappingCohort]:
        """As of now, with the cohort itself first."""
        with self._lock, _unless_erased():
            self._catch_up()
            histories = self._deployment.exposure.datasets({each.source.dataset for each in self._candidates})
            datasets = {each.row.id: each for each in histories}
            known, self._compared = self._compared, {}
            self._compared[None] = known.get(None) or self._itself()
            for candidate in self._candidates:
                dataset = datasets[candidate.source.dataset]
                if isinstance(candidate.source, Attachment) and dataset.has_outgrown(candidate.source):
                    continue
                key = candidate.source.entry, len(dataset.attachments), len(dataset.corrections), dataset.unblinded
                try:
                    self._compared[key] = known.get(key) or self._compare(candidate, dataset)
                except Damaged:
                    self._compared |= {look.source.entry: look for look in self._what_is_left(candidate, dataset)}
            return list(self._compared.values())

    def _what_is_left(self, candidate: CandidateCohort, dataset: DatasetHistory) -> list[OverlappingCohort]:
        """Another dataset's damaged cohort stops no plan. As after an erasure, its looks still count, by id alone."""
        id = dataset.row.id
        logger.warning("a stored cohort is missing or was altered; run 'foreseal check'", extra={"dataset": id})
        if isinstance(candidate.source, Attachment) and not dataset.in_force(candidate.source):
            return []
        try:
            return [
                self._compare(CandidateCohort(look, False), dataset)
                for look, _ in self._deployment.exposure.looks_at([id])
            ]
        except Damaged:
            if name_key(dataset.row.document.id_namespace) != name_key(self.own.dataset.row.document.id_namespace):
                return []
            raise Damaged(
                f"The record of whom {id} exposed is missing or was altered, and its ids are in this dataset's "
                "namespace. An operator should put its blobs back from a backup."
            ) from None

    @contextmanager
    def writing(self, caller: Caller, since: int, family: str) -> Iterator[Writing]:
        """The log's lock, once it is sure that nothing from entry `since` on bears on these patients or that model.

        New cohorts are looked up outside the lock. Only where they keep arriving is the last handful looked up inside.
        """
        for attempt in range(1, _TRIES + 1):
            with self._lock, _unless_erased():
                self._catch_up()
            with self._deployment.log.writing(caller) as writing:
                if attempt == _TRIES or not self._behind():
                    self._confirm(since, family)
                    yield writing
                    return

    def _confirm(self, since: int, family: str) -> None:
        with self._lock, _unless_erased():
            self._catch_up()
            datasets = {self.own.dataset.row.id, *(each.source.dataset for each in self._candidates)}
        if self._deployment.exposure.changed_since(since, datasets, family):
            raise StaleRead

    def _behind(self) -> bool:
        return self._seen is None or self._deployment.exposure.cohorts_changed_since(self._seen)

    def _catch_up(self) -> None:
        size, own = self._deployment.log.size(), self.own
        if self._behind():
            digests = [own.dataset.files[each.file].sha256 for each in own.dataset.parts]
            same_bytes = {each.row.id for each in self._deployment.exposure.datasets_on_bytes(digests)}
            self._candidates = cohort_index(self._deployment).candidates(self._probe, own.attachment, same_bytes)
        self._seen = size

    def _itself(self) -> OverlappingCohort:
        records = self.own.records
        keys = [RowKeys(records.patients, records.patients)]
        link = Link(records, records.patients, Periods.between(records.dates, records.dates), keys, [])
        return OverlappingCohort(self.own.attachment, self.own.dataset, SharedPatients(link, keys))

    def _compare(self, candidate: CandidateCohort, dataset: DatasetHistory) -> OverlappingCohort:
        mine, source = self.own.records, candidate.source
        if isinstance(source, EvaluationRow):
            stored = load_exposed_patients(self._deployment, source.patients_blob)
            link = Link.to_stored(mine, dataset.row.document.id_namespace, *stored)
            assert dataset.cohort is not None
            likeness = self._likeness(dataset, dataset.cohort, dataset.cohort.sheet)
            return OverlappingCohort(source, dataset, recognise(link, likeness, lambda _: "unknown"))
        other = StoredCohort(self._deployment, dataset, source)
        likeness, theirs = self._likeness(dataset, source, other.table.sheet), other.records
        choices = set()
        if candidate.by_content:
            predictions, by_name = self._probe.predictions, theirs.informative_columns
            mine, theirs = map(with_dates, aligned(mine, theirs))
            for columns in {by_name, theirs.informative_columns - {DATE}}:
                choices |= column_choices(mine, columns, predictions)
            if DATE in (in_both := mine.informative_columns & theirs.informative_columns):
                choices.add(in_both - predictions - mine.high_cardinality)
        link = Link.between(mine, theirs, choices, same_namespace=likeness.same_namespace)
        link = replace(link, by_id=[*link.by_id, *self.own.renamed_sites(other)])
        shared = recognise(link, likeness, lambda keys: self.own.agreement_with(other, keys))
        return OverlappingCohort(source, dataset, shared)

    def _likeness(self, other: DatasetHistory, cohort: Attachment, sheet: str | None) -> Likeness:
        own = self.own.dataset
        ours, theirs = own.row.document, other.row.document

        def sealed(dataset: DatasetHistory) -> set[str]:
            return {dataset.files[each.file].sha256 for each in dataset.parts if each.sealed_blob}

        same_file = own.files[self.own.attachment.file].sha256 == other.files[cohort.file].sha256
        same_sheet = sheets_may_be_one(self.own.table.sheet, sheet)
        same_column = column_key(ours.outcome.value_column) == column_key(theirs.outcome.value_column)
        return Likeness(
            same_namespace=name_key(ours.id_namespace) == name_key(theirs.id_namespace),
            same_outcome_name=name_key(ours.outcome.name) == name_key(theirs.outcome.name),
            same_outcome_column=same_column and same_sheet and not sealed(own).isdisjoint(sealed(other)),
            same_table=same_sheet and same_file and not (self.own.attachment.batch or cohort.batch),
        )


def sheets_may_be_one(first: str | None, second: str | None) -> bool:
    """Two tables from the same bytes are one, unless they are known to be different sheets of a workbook."""
    return first is None or second is None or first.casefold() == second.casefold()


@contextmanager
def _unless_erased() -> Iterator[None]:
    """Another dataset may be erased while it is being compared. What is left of it is then compared instead."""
    try:
        yield
    except Erased as error:
        raise StaleRead from error
