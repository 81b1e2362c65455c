"""Which earlier cohorts may hold the same patients as a new one. The answer comes from indexes in memory.

Everything here is derived from stored facts, and a server rebuilds it as it starts. It only proposes candidates, and
`overlapping_cohorts` then compares each in full.

Two cohorts are compared on the columns that they share. A set of columns that many earlier rows have gets an index.
Where datasets vary, most sets belong to a few cohorts, whose sketches are then compared one by one.
"""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TypeVar

import numpy as np
from cachetools import LRUCache
from propcache import cached_property

from foreseal.integrity.linkage.alignment import Marks, marks_of, may_be_renamed, same_columns, with_dates
from foreseal.integrity.linkage.chance_agreement import FrequencyTable
from foreseal.integrity.linkage.index import FrequencyIndex, Matches
from foreseal.integrity.linkage.matching import column_choices
from foreseal.integrity.linkage.records import Columns, Records, column_set
from foreseal.integrity.linkage.sketch import Comparison, Sketch
from foreseal.isolation.memory import memory_limit
from foreseal.schema.datasets import Dataset
from foreseal.schema.errors import Damaged, ForesealError
from foreseal.schema.matching import name_key
from foreseal.service.cohorts import cohort_records, load_cohort, memory_for
from foreseal.service.deployment import Deployment
from foreseal.service.review.exposed import load_exposed_patients
from foreseal.store.tables import Attachment, EvaluationRow

logger = logging.getLogger(__name__)

K = TypeVar("K")
V = TypeVar("V")

Basis = str | Columns
"""What an index is built on: the content of some columns, the stored ids of one namespace, or `_IDS`."""

_IDS = ""
_FOR_INDEXES, _FOR_SKETCHES = 0.05, 0.08
"""Shares of the memory. What was used least lately is dropped first, and is rebuilt when it is needed again."""
_REMEMBERED_PROBES = 256
_THREADS = 2
_SMALL_ROWS = 20_000
_WORTH_AN_INDEX, _ROWS_PER_COHORT = 500_000, 2_000
"""In rows. Turning to another cohort takes as long as comparing so many rows."""


@dataclass
class IndexedCohort:
    """A cohort or, once its dataset is erased, the patients whom one evaluation exposed."""

    source: Attachment | EvaluationRow
    dataset: Dataset
    marks: Marks | None = None
    """None until its file is first read."""

    @cached_property
    def columns(self) -> Columns:
        return column_set(self.dataset.columns.usable if isinstance(self.source, Attachment) else [])

    @property
    def rows(self) -> int:
        return self.source.profile.rows if isinstance(self.source, Attachment) else 0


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
        self.sketch = Sketch.of(records)
        self._choices: dict[Columns, list[Basis]] = {}

    @cached_property
    def marks(self) -> Marks:
        return marks_of(with_dates(self.records))

    def bases(self, other: IndexedCohort) -> list[Basis]:
        if isinstance(other.source, EvaluationRow):
            namespace = other.dataset.id_namespace
            return [namespace.casefold()] if name_key(namespace) == self._namespace else []
        if other.columns not in self._choices:
            self._choices[other.columns] = [_IDS, *column_choices(self.records, other.columns, self.predictions)]
        return self._choices[other.columns]

    def frequencies(self, basis: Basis) -> FrequencyTable:
        """The sketch must have the columns by now."""
        if isinstance(basis, str) and basis != _IDS:
            hashes = [*self.records.stored_pseudonyms(basis), self.records.at_any_site(basis)]
            return FrequencyTable.of(np.concatenate(hashes), None)
        return _frequencies(self.sketch, basis)


def _frequencies(sketch: Sketch, basis: Basis) -> FrequencyTable:
    return FrequencyTable.of(sketch.ids, None) if isinstance(basis, str) else sketch.frequencies(basis)


def _columns_of(bases: Iterable[Basis]) -> Columns:
    return frozenset(column for basis in bases if not isinstance(basis, str) for column in basis)


@dataclass
class _Findings:
    """What a probe has found so far, by each cohort's entry. It is compared only with cohorts that are new to it."""

    compared: set[int] = field(default_factory=set)
    by_id: set[int] = field(default_factory=set)
    by_content: set[int] = field(default_factory=set)


class CohortIndex:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._lock = threading.Lock()
        self._seen = 0
        self._cohorts: dict[int, IndexedCohort] = {}
        self._indexes: LRUCache[Basis, FrequencyIndex] = LRUCache(memory_limit() * _FOR_INDEXES, lambda each: each.size)
        self._sketches: LRUCache[int, Sketch] = LRUCache(memory_limit() * _FOR_SKETCHES, lambda each: each.size)
        self._findings: LRUCache[tuple[int, Columns], _Findings] = LRUCache(_REMEMBERED_PROBES)

    def candidates(self, probe: Probe, own: Attachment, same_bytes: Collection[str]) -> list[CandidateCohort]:
        """Those that share an id or too much content with the probe, and the cohorts of the datasets `same_bytes`.

        A cohort that cannot be read is among them too, since nothing shows that it shares no patient.
        """
        with self._lock:
            self._catch_up()
            others = {entry: cohort for entry, cohort in self._cohorts.items() if entry != own.entry}
            found = self._findings.setdefault((own.entry, probe.predictions), _Findings())
            new = {entry: others[entry] for entry in others.keys() - found.compared}
            indexes = self._indexes_for(probe, new.values())
            damaged = self._fill(indexes, probe, new.values())
            probe.sketch.add(probe.records, _columns_of(basis for each in new.values() for basis in probe.bases(each)))
            with ThreadPoolExecutor(_THREADS) as threads:  # numpy sorts and searches without Python's lock
                looked_up = threads.map(partial(_look_up, probe, own.entry), indexes, indexes.values())
                matches = dict(zip(indexes, looked_up, strict=True))
            for basis, each in matches.items():
                if isinstance(basis, str):
                    found.by_id |= each.some
                else:
                    found.by_content |= each.too_many
                _keep(self._indexes, basis, indexes[basis])
            readable = [cohort for entry, cohort in new.items() if entry not in damaged]
            found.by_content |= self._compare_unindexed(probe, readable, matches, damaged)
            found.by_content |= self._with_same_columns(probe, own, readable, damaged)
            _keep(self._sketches, own.entry, probe.sketch)
            found.compared |= new.keys() - damaged
            return [
                CandidateCohort(cohort.source, entry in found.by_content or entry in damaged)
                for entry, cohort in others.items()
                if entry in found.by_id
                or entry in found.by_content
                or entry in damaged
                or cohort.source.dataset in same_bytes
            ]

    def prepare(self) -> None:
        """Looks up the latest cohort. That reads all the others, and builds the indexes that the next may need."""
        with suppress(ForesealError):  # the first plan that meets the same fault reports it
            with self._lock:
                self._catch_up()
                cohorts = [(each.source, each.dataset) for each in self._cohorts.values()]
            for source, dataset in reversed(cohorts):
                if isinstance(source, Attachment):
                    with memory_for(dataset, source):
                        records = cohort_records(self._deployment, load_cohort(self._deployment, source), dataset)
                        self.candidates(Probe(records, dataset.id_namespace, frozenset()), source, ())
                    break
            logger.info("earlier cohorts indexed", extra={"cohorts": len(cohorts)})

    def _catch_up(self) -> None:
        exposure, news = self._deployment.exposure, range(self._seen, self._deployment.log.size())
        for cohort, dataset in exposure.cohorts_attached(news):
            self._cohorts[cohort.entry] = IndexedCohort(cohort, dataset)
        if erased := exposure.erased_in(news):
            for entry, indexed in list(self._cohorts.items()):
                if isinstance(source := indexed.source, Attachment) and erased & {source.file, source.dataset}:
                    del self._cohorts[entry]
                    self._sketches.pop(entry, None)
            for evaluation, dataset in exposure.looks_at(erased):
                self._cohorts[evaluation.entry] = IndexedCohort(evaluation, dataset)
        self._seen = news.stop

    def _indexes_for(self, probe: Probe, others: Iterable[IndexedCohort]) -> dict[Basis, FrequencyIndex]:
        """Those that the probe must be looked up in. They may still lack some of the others."""
        rows: Counter[Basis] = Counter()
        for other in others:
            rows.update(dict.fromkeys(probe.bases(other), other.rows + _ROWS_PER_COHORT))
        return {
            basis: self._indexes.get(basis) or FrequencyIndex()
            for basis in rows
            if isinstance(basis, str) or basis in self._indexes or rows[basis] >= _WORTH_AN_INDEX
        }

    def _fill(self, indexes: dict[Basis, FrequencyIndex], probe: Probe, others: Iterable[IndexedCohort]) -> set[int]:
        """Adds each cohort to the indexes that lack it. Returns those that could not be read."""
        damaged = set()
        for other in others:
            entry = other.source.entry
            if lacking := [
                each for each in probe.bases(other) if each in indexes and entry not in indexes[each].members
            ]:
                try:
                    sketch = self._sketch(other, _columns_of(lacking))
                except Damaged:
                    damaged.add(entry)
                    continue
                for basis in lacking:
                    indexes[basis].add(entry, _frequencies(sketch, basis))
        return damaged

    def _compare_unindexed(
        self, probe: Probe, others: Iterable[IndexedCohort], matches: dict[Basis, Matches], damaged: set[int]
    ) -> set[int]:
        """The cohorts that share too much on columns that have no index. It adds the unreadable to `damaged`."""
        by_choices: defaultdict[frozenset[Columns], list[IndexedCohort]] = defaultdict(list)
        for other in others:
            by_choices[frozenset(each for each in probe.bases(other) if not isinstance(each, str))].append(other)
        alike = set()
        for choices, cohorts in by_choices.items():
            comparison = Comparison(probe.sketch, (each for each in choices if each not in matches))
            for other in cohorts:
                entry = other.source.entry
                unmatched = [each for each in choices if each in matches and entry not in matches[each].some]
                try:
                    needed = comparison.columns_needed(unmatched)
                    if needed and comparison.shares_too_many(self._sketch(other, needed), unmatched):
                        alike.add(entry)
                except Damaged:
                    damaged.add(entry)
        return alike

    def _with_same_columns(
        self, probe: Probe, own: Attachment, others: Iterable[IndexedCohort], damaged: set[int]
    ) -> set[int]:
        """Those that have a column of the probe's in any form. It adds the unreadable to `damaged`."""
        alike, columns, rows = set(), probe.records.columns, probe.records.cells.height
        for other in (each for each in others if each.rows == rows or may_be_renamed(columns, each.columns)):
            try:
                if other.marks is None:
                    self._read(other)
            except Damaged:
                damaged.add(other.source.entry)
            if same_columns(probe.marks, other.marks or {}):
                alike.add(other.source.entry)
            if own.entry in self._cohorts:
                self._cohorts[own.entry].marks = probe.marks
        return alike

    def _read(self, cohort: IndexedCohort) -> Records:
        assert isinstance(cohort.source, Attachment)
        records = cohort_records(self._deployment, load_cohort(self._deployment, cohort.source), cohort.dataset)
        if cohort.marks is None:
            cohort.marks = marks_of(with_dates(records))
        return records

    def _sketch(self, cohort: IndexedCohort, columns: Columns) -> Sketch:
        source = cohort.source
        if isinstance(source, EvaluationRow):
            patients = load_exposed_patients(self._deployment, source.patients_blob)[0]
            return Sketch(len(patients), patients, None)
        sketch = self._sketches.get(source.entry)
        if sketch is None or not columns <= sketch.cells.keys():
            records = self._read(cohort)
            sketch = sketch or Sketch.of(records)
            # Reading a small cohort costs more than hashing all of it, so its other columns are taken too.
            sketch.add(records, columns | records.columns if sketch.rows <= _SMALL_ROWS else columns)
            _keep(self._sketches, source.entry, sketch)
        return sketch


def _look_up(probe: Probe, entry: int, basis: Basis, index: FrequencyIndex) -> Matches:
    frequencies = probe.frequencies(basis)
    found = index.look_up(frequencies)
    # The probe is added while it is at hand, so that the next cohort need not read it again.
    if entry not in index.members and (basis == _IDS or not isinstance(basis, str)):
        index.add(entry, frequencies)
    return found


def _keep(cache: LRUCache[K, V], key: K, value: V) -> None:
    """Stores the value at its present size, unless it is larger than the whole cache."""
    cache.pop(key, None)
    with suppress(ValueError):
        cache[key] = value


cohort_index = cache(CohortIndex)
"""Each process has one for its deployment."""


def prepare_index(deployment: Deployment) -> None:
    """A server calls this as it starts. Meanwhile it answers all that needs no index, and a plan's review waits."""
    threading.Thread(target=cohort_index(deployment).prepare, name="index", daemon=True).start()
