"""A plan's cohort, scored by its model: all that can be worked out blind and without regard to other plans.

Unblinding usually follows registration within minutes, so each process keeps the latest ones in memory for that long.
A cohort is then read and scored once, and its predictions are stored once, in the analysis set of its unblinding.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cache

import numpy as np
from cachetools import TTLCache
from propcache import cached_property

from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.predictions import Scored, score
from foreseal.engine.analysis_set.selection import select
from foreseal.engine.analysis_set.traits import with_traits
from foreseal.engine.spec import AnalysisSpec
from foreseal.integrity.linkage.copies import originals
from foreseal.integrity.linkage.development import Overlap
from foreseal.integrity.linkage.pseudonyms import Hashes
from foreseal.integrity.linkage.records import Mask, column_set
from foreseal.integrity.other_lists import OtherList
from foreseal.schema.access import SYSTEM
from foreseal.schema.base import digest
from foreseal.schema.faults import in_analysis
from foreseal.schema.predictors import Onnx
from foreseal.schema.study import Study
from foreseal.service.cohorts import load_development
from foreseal.service.deployment import Deployment
from foreseal.service.reading import read_predictions
from foreseal.service.review.development_data import (
    list_of_predecessor,
    listed_predecessors,
    lists_of_other_registrations,
    overlap_with_list,
    recalibration_cohorts,
)
from foreseal.service.review.overlapping_cohorts import OverlappingCohorts
from foreseal.service.review.references import PlanReferences
from foreseal.store.histories import ModelHistory
from foreseal.tables import Table

_KEPT_ROWS = 2_000_000
_KEPT_SECONDS = 300


def load_predictions(deployment: Deployment, study: Study) -> Table | None:
    supplied = study.plan.predictions
    if supplied is None or supplied.file is None:
        return None
    return read_predictions(deployment, deployment.facts(SYSTEM).files.get(supplied.file), study.dataset, supplied)


class ScoredCohort:
    """Nothing is scored or selected until it is asked for. `overlapping` needs neither."""

    def __init__(
        self,
        deployment: Deployment,
        references: PlanReferences,
        registrations: Sequence[ModelHistory],
        predecessors: Sequence[ModelHistory],
    ) -> None:
        self.deployment = deployment
        self.references = references
        self.study = references.study
        self._registrations, self._predecessors = registrations, predecessors
        supplied = self.study.plan.predictions
        predictions = column_set([supplied.column] if supplied and not supplied.file else [])
        self.overlapping = OverlappingCohorts(deployment, references.dataset, predictions)
        self.table = self.overlapping.own.table
        self.records = self.overlapping.own.records

    @cached_property
    def development(self) -> Overlap | None:
        model, draft = self.references.model, self.references.draft
        table = draft.development.open("the development list") if draft and draft.development else self._listed
        return overlap_with_list(self.deployment, self.records, self.study.dataset, model, table)

    @cached_property
    def originals(self) -> Hashes | None:
        return originals(self.records)

    @cached_property
    def _listed(self) -> Table | None:
        return load_development(self.deployment, self.references.model)

    @cached_property
    def other_lists(self) -> list[OtherList]:
        return [
            *(
                list_of_predecessor(self.deployment, self.study.dataset, each, self.records)
                for each in self._predecessors
            ),
            *lists_of_other_registrations(
                self.deployment, self.references, self._registrations, self.records, self.development
            ),
            *recalibration_cohorts(self.deployment, self.references, self.records),
        ]

    @property
    def _binding_lists(self) -> list[OtherList]:
        """Another project's list is only noted, so it leaves nobody out."""
        return [each for each in self.other_lists if each.effect != "noted"]

    @cached_property
    def lists_settled(self) -> int:
        """The latest entry of another development list that leaves rows out of the plan."""
        entries = [0]
        if self.study.excludes_development:
            left_out = self.development.patients if self.development else np.zeros(self.table.height, bool)
            for other in self._binding_lists:
                if other.overlap and (other.overlap.patients & ~left_out).any():
                    entries.append(other.entry)
                    left_out = left_out | other.overlap.patients
        return max(entries)

    @cached_property
    def predictions_table(self) -> Table | None:
        return load_predictions(self.deployment, self.study)

    @cached_property
    def scored(self) -> Scored:
        return self._score(self.study, self.predictions_table)

    def _score(self, study: Study, supplied: Table | None) -> Scored:
        blobs = self.deployment.blobs
        predictors = [model.predictor for model in (study.model, study.comparator_model) if model]
        artifacts = {each.file: blobs.read(each.file) for each in predictors if isinstance(each, Onnx)}
        return score(study, self.table, supplied, artifacts, self.deployment.limits)

    def blind_set(self, exposed: Mask) -> BlindAnalysisSet:
        """The rows to analyse. `exposed` marks those that an analysis may leave out, as an earlier look saw them."""
        return self._select_all(exposed) if exposed.any() else self._whole

    def described(self, blind_set: BlindAnalysisSet) -> BlindAnalysisSet:
        """With what the table of characteristics needs, which only an unblinding does."""
        return with_traits(self.study, blind_set, self.table, self._listed)

    @cached_property
    def _whole(self) -> BlindAnalysisSet:
        return self._select_all(None)

    def _select_all(self, exposed: Mask | None) -> BlindAnalysisSet:
        primary, further = self._select(self.study, self.scored, exposed), {}
        for id, study in self.study.further.items():
            own, first = (
                (each.plan.predictions, each.plan.decision, AnalysisSpec(each).scale) for each in (study, self.study)
            )
            with in_analysis(id):
                scored = self.scored if own == first else self._score(study, load_predictions(self.deployment, study))
                further[id] = self._select(study, scored, exposed)
        return primary.with_further(further)

    def _select(self, study: Study, scored: Scored, exposed: Mask | None) -> BlindAnalysisSet:
        removed: dict[str, Mask] = {}
        if "development" in study.plan.design.exclude:
            overlaps = filter(None, [self.development, *(other.overlap for other in self._binding_lists)])
            removed["development"] = np.logical_or.reduce(
                [np.zeros(self.table.height, bool), *(overlap.patients for overlap in overlaps)]
            )
        if exposed is not None and "exposed" in study.plan.design.exclude:
            removed["exposed"] = exposed
        own = self.overlapping.own
        limits, batch_sizes = self.deployment.limits, own.dataset.batch_sizes
        return select(study, self.table, scored, own.outcome_index, removed, limits, batch_sizes)


class _Recent:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._lock = threading.Lock()
        self._kept: TTLCache[Hashable, ScoredCohort] = TTLCache(_KEPT_ROWS, _KEPT_SECONDS, getsizeof=_weight)

    def open(self, references: PlanReferences) -> ScoredCohort:
        registrations = self._deployment.exposure.registrations(references.model.family)
        predecessors = listed_predecessors(self._deployment, references, registrations)
        lists = tuple((each.row.id, each.withdrawn, each.list_erased) for each in registrations + predecessors)
        dataset = references.dataset
        exposure, fitted_on = self._deployment.exposure, references.fitted_on
        recalibration = fitted_on and (len(exposure.declarations(dataset.row.id)), len(exposure.erasures(fitted_on)))
        key = digest(references.plan), dataset.attachments[-1].entry, len(dataset.corrections), lists, recalibration
        with self._lock:
            cohort = self._kept.get(key)
        if cohort is None:
            cohort = ScoredCohort(self._deployment, references, registrations, predecessors)
            with self._lock:
                if references.draft is None:
                    self._kept[key] = cohort
        return cohort

    def forget(self, which: Callable[[ScoredCohort], bool]) -> None:
        with self._lock:
            self._kept.expire()
            kept = [(key, self._kept.get(key)) for key in self._kept]
        for key in [key for key, cohort in kept if cohort and which(cohort)]:
            with self._lock:
                self._kept.pop(key, None)


def _weight(cohort: ScoredCohort) -> int:
    return min(cohort.table.height * len(cohort.study.dataset.columns.declared) // 4 + 10_000, _KEPT_ROWS)


_recent = cache(_Recent)


def open_cohort(deployment: Deployment, references: PlanReferences) -> ScoredCohort | None:
    """None while the dataset awaits its cohort."""
    return _recent(deployment).open(references) if references.dataset.cohort else None


def close_cohort(cohort: ScoredCohort) -> None:
    _recent(cohort.deployment).forget(lambda kept: kept is cohort)


def close_stale_cohorts(deployment: Deployment) -> None:
    """Drops from this process's memory the rows that have been kept long enough, and any that were erased."""
    _recent(deployment).forget(
        lambda cohort: bool(deployment.exposure.erasures([*cohort.references.erasable, *cohort.references.fitted_on]))
    )
