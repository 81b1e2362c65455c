"""Which earlier cohorts may hold the same patients as a new one. The answer comes from indexes in memory.

Everything here is derived from stored facts, and is rebuilt on demand after a restart. An index only proposes
candidates, and `overlapping_cohorts` then compares each in full.
"""

import threading
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from cachetools import LRUCache

from foreseal.integrity.linkage.chance_agreement import FrequencyTable, Side
from foreseal.integrity.linkage.index import FrequencyIndex
from foreseal.integrity.linkage.matching import column_choices
from foreseal.integrity.linkage.records import Columns, Records, column_set
from foreseal.schema.datasets import Dataset
from foreseal.schema.matching import name_key
from foreseal.service.cohorts import load_cohort, records_in_any_namespace
from foreseal.service.deployment import Deployment
from foreseal.service.review.exposed import load_exposed_patients
from foreseal.store.tables import Attachment, EvaluationRow

Basis = str | Columns
"""What an index is built on: the content of some columns, the stored ids of one namespace, or `_IDS`."""

_IDS = ""
_INDEXES = 64


@dataclass
class IndexedCohort:
    """A cohort or, once its dataset is erased, the patients whom one evaluation exposed."""

    source: Attachment | EvaluationRow
    dataset: Dataset

    @cached_property
    def columns(self) -> Columns:
        return column_set(self.dataset.columns.usable if isinstance(self.source, Attachment) else [])


@dataclass(frozen=True)
class CandidateCohort:
    source: Attachment | EvaluationRow
    by_content: bool
    """Whether its content may agree beyond chance. Otherwise it shares only ids or bytes."""


class Probe:
    """The cohort that is being looked for."""

    def __init__(self, records: Records, namespace: str, predictions: Columns) -> None:
        self.records = records
        self.predictions = predictions
        self._namespace = name_key(namespace)
        self._tables: dict[Basis, FrequencyTable] = {}

    def bases(self, other: IndexedCohort) -> list[Basis]:
        if isinstance(other.source, Attachment):
            return [_IDS, *column_choices(self.records, other.columns, self.predictions)]
        namespace = other.dataset.id_namespace
        return [namespace.casefold()] if name_key(namespace) == self._namespace else []

    def frequencies(self, basis: Basis) -> FrequencyTable:
        if basis not in self._tables:
            self._tables[basis] = _frequencies(self.records, basis)
        return self._tables[basis]


def _frequencies(records: Records, basis: Basis) -> FrequencyTable:
    if not isinstance(basis, str):
        return Side.of(records, basis).census
    return FrequencyTable.of(
        records.patients if basis == _IDS else np.concatenate(records.stored_pseudonyms(basis)), None
    )


class CohortIndex:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._lock = threading.Lock()
        self._seen = 0
        self._cohorts: dict[int, IndexedCohort] = {}
        self._indexes: LRUCache[Basis, FrequencyIndex] = LRUCache(_INDEXES)

    def candidates(self, probe: Probe, own: Attachment, same_bytes: Collection[str]) -> list[CandidateCohort]:
        """Those that share an id or too much content with the probe, and the cohorts of the datasets `same_bytes`."""
        with self._lock:
            self._catch_up()
            others = {entry: cohort for entry, cohort in self._cohorts.items() if entry != own.entry}
            by_id = {entry for entry, cohort in others.items() if cohort.source.dataset in same_bytes}
            by_content: set[int] = set()
            for basis, index in self._indexes_for(probe, others.values()).items():
                frequencies = probe.frequencies(basis)
                if isinstance(basis, str):
                    by_id |= index.sharing_any(frequencies)
                else:
                    by_content |= index.sharing_too_many(frequencies)
                # The probe is added while it is at hand, so that the next cohort need not read it again.
                if own.entry not in index.members and (basis == _IDS or not isinstance(basis, str)):
                    index.add(own.entry, frequencies)
            found = sorted(others.keys() & (by_id | by_content))
            return [CandidateCohort(others[entry].source, entry in by_content) for entry in found]

    def _catch_up(self) -> None:
        exposure, news = self._deployment.exposure, range(self._seen, self._deployment.log.size())
        for cohort, dataset in exposure.cohorts_attached(news):
            self._cohorts[cohort.entry] = IndexedCohort(cohort, dataset)
        if erased := exposure.erased_in(news):
            self._cohorts = {
                entry: cohort
                for entry, cohort in self._cohorts.items()
                if not isinstance(cohort.source, Attachment)
                or erased.isdisjoint([cohort.source.file, cohort.source.dataset])
            }
            for evaluation, dataset in exposure.looks_at(erased):
                self._cohorts[evaluation.entry] = IndexedCohort(evaluation, dataset)
        self._seen = news.stop

    def _indexes_for(self, probe: Probe, others: Iterable[IndexedCohort]) -> dict[Basis, FrequencyIndex]:
        """The indexes that the probe must be looked up in, each holding every cohort that it should."""
        indexes: dict[Basis, FrequencyIndex] = {}
        for other in others:
            lacking = []
            for basis in probe.bases(other):
                if basis not in indexes:
                    indexes[basis] = self._indexes.setdefault(basis, FrequencyIndex())
                if other.source.entry not in indexes[basis].members:
                    lacking.append(basis)
            for basis, frequencies in zip(lacking, self._frequencies(other, lacking), strict=True):
                indexes[basis].add(other.source.entry, frequencies)
        return indexes

    def _frequencies(self, other: IndexedCohort, bases: list[Basis]) -> list[FrequencyTable]:
        if not bases:
            return []
        if isinstance(other.source, EvaluationRow):
            return [FrequencyTable.of(load_exposed_patients(self._deployment, other.source.patients_blob)[0], None)]
        records = records_in_any_namespace(self._deployment, load_cohort(self._deployment, other.source), other.dataset)
        return [_frequencies(records, basis) for basis in bases]


cohort_index = cache(CohortIndex)
"""Each process has one for its deployment."""
