"""Which earlier cohorts may hold the same patients as a new one. The answer comes from indexes in memory.

Everything here is derived from stored facts, and is rebuilt on demand after a restart.
"""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa
from cachetools import LRUCache

from foreseal.integrity.linkage.chance_agreement import FrequencyTable, Side
from foreseal.integrity.linkage.index import FrequencyIndex
from foreseal.integrity.linkage.matching import column_choices
from foreseal.integrity.linkage.records import Columns, Records, column_set
from foreseal.schema.datasets import Dataset
from foreseal.service.cohorts import cohort_records, load_cohort
from foreseal.service.deployment import Deployment
from foreseal.service.review.exposed import load_exposed_patients
from foreseal.store.tables import Attachment, DatasetRow, Erasure, EvaluationRow

Basis = str | Columns
"""What an index is built on: the ids of a namespace, or the content of some columns."""

_INDEXES = 64


@dataclass
class Earlier:
    """A cohort or, once its dataset is erased, the patients whom one evaluation exposed."""

    source: Attachment | EvaluationRow
    dataset: Dataset

    @cached_property
    def columns(self) -> Columns:
        return column_set(self.dataset.columns.usable if isinstance(self.source, Attachment) else [])


class Probe:
    """The cohort that is being looked for."""

    def __init__(self, records: Records, predictions: Columns) -> None:
        self.records = records
        self.predictions = predictions
        self._censuses: dict[Basis, FrequencyTable] = {}

    def bases(self, earlier: Earlier) -> list[Basis]:
        bases: list[Basis] = [*column_choices(self.records, earlier.columns, self.predictions)]
        namespace = self.records.namespace.casefold()
        return [*bases, namespace] if earlier.dataset.id_namespace.casefold() == namespace else bases

    def census(self, basis: Basis) -> FrequencyTable:
        if basis not in self._censuses:
            self._censuses[basis] = _census(self.records, basis)
        return self._censuses[basis]


def _census(records: Records, basis: Basis) -> FrequencyTable:
    return FrequencyTable.of(records.patients, None) if isinstance(basis, str) else Side.of(records, basis).census


class History:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._lock = threading.Lock()
        self._seen = 0
        self._earlier: dict[int, Earlier] = {}
        self._indexes: LRUCache[Basis, FrequencyIndex] = LRUCache(_INDEXES)

    def candidates(self, probe: Probe, own: Attachment) -> list[Earlier]:
        with self._lock:
            self._catch_up()
            others = {entry: earlier for entry, earlier in self._earlier.items() if entry != own.entry}
            indexes = self._indexes_for(probe, others.values())
            found = [
                (index.sharing_any if isinstance(basis, str) else index.sharing_too_many)(probe.census(basis))
                for basis, index in indexes.items()
            ]
            for basis, index in indexes.items():  # while it is at hand, so that the next cohort need not read it again
                if own.entry not in index.members:
                    index.add(own.entry, probe.census(basis))
            return [others[entry] for entry in sorted(others.keys() & set().union(*found))]

    def _catch_up(self) -> None:
        database, size = self._deployment.database, self._deployment.log.size()
        cohorts = sa.select(Attachment, DatasetRow.document).join(DatasetRow).where(Attachment.part == "cohort")
        for cohort, dataset in database.rows(cohorts.where(Attachment.entry.between(self._seen, size - 1))):
            self._earlier[cohort.entry] = Earlier(cohort, dataset)
        erasures = sa.select(Erasure.subject).where(Erasure.entry.between(self._seen, size - 1))
        if erased := set(database.all(erasures)):
            self._earlier = {
                entry: earlier
                for entry, earlier in self._earlier.items()
                if not isinstance(earlier.source, Attachment)
                or erased.isdisjoint([earlier.source.file, earlier.source.dataset])
            }
            exposures = (
                sa.select(EvaluationRow, DatasetRow.document).join(DatasetRow).where(DatasetRow.id.in_(erasures))
            )
            for evaluation, dataset in database.rows(exposures):
                self._earlier[evaluation.entry] = Earlier(evaluation, dataset)
        self._seen = size

    def _indexes_for(self, probe: Probe, others: Iterable[Earlier]) -> dict[Basis, FrequencyIndex]:
        """The indexes that the probe must be looked up in, each holding every cohort that it should."""
        indexes: dict[Basis, FrequencyIndex] = {}
        for earlier in others:
            lacking = []
            for basis in probe.bases(earlier):
                if basis not in indexes:
                    indexes[basis] = self._indexes.setdefault(basis, FrequencyIndex())
                if earlier.source.entry not in indexes[basis].members:
                    lacking.append(basis)
            for basis, census in zip(lacking, self._censuses(earlier, lacking), strict=True):
                indexes[basis].add(earlier.source.entry, census)
        return indexes

    def _censuses(self, earlier: Earlier, bases: list[Basis]) -> list[FrequencyTable]:
        if not bases:
            return []
        if isinstance(earlier.source, EvaluationRow):
            return [FrequencyTable.of(load_exposed_patients(self._deployment, earlier.source)[0], None)]
        records = cohort_records(self._deployment, load_cohort(self._deployment, earlier.source), earlier.dataset)
        return [_census(records, basis) for basis in bases]
