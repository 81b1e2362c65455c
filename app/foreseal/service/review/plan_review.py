"""The blind review of a plan: the rows that it would analyse, and the integrity checks on them."""

import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from cachetools import TTLCache

from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.integrity.checks import run_checks
from foreseal.integrity.evidence import FAILING, Evidence
from foreseal.schema.base import digest
from foreseal.schema.report import Check
from foreseal.service.deployment import Deployment
from foreseal.service.lookup import Supplied, is_erased, supplied
from foreseal.service.review.cohort_index import History
from foreseal.service.review.overlapping_cohorts import Relatives
from foreseal.service.review.prior_looks import Neighbourhood
from foreseal.service.review.scored_cohort import Casefile, Subjects
from foreseal.store.tables import PlanVersion

_KEPT_ROWS = 2_000_000
_KEPT_SECONDS = 300


@dataclass(frozen=True)
class Review:
    blind_set: BlindAnalysisSet
    evidence: Evidence
    checks: list[Check]
    neighbourhood: Neighbourhood


@dataclass(frozen=True)
class Case:
    file: Casefile
    files: Supplied
    relatives: Relatives

    def neighbourhood(self, plan: str | None) -> Neighbourhood:
        return Neighbourhood(self.file, self.relatives.current(), plan)

    def review(self, plan: str | None, version: PlanVersion | None) -> Review:
        """`plan` is the plan's id, if it has one. A `version` not yet in the log comes after everything that is."""
        frozen = max(version.entry, self.files.attachments[-1].entry) if version else sys.maxsize
        file, neighbourhood = self.file, self.neighbourhood(plan)
        exposures = neighbourhood.exposures(frozen)
        failing = [exposure.rows for exposure in exposures if exposure.cause in FAILING]
        left_out = failing and "exposed" in file.study.plan.design.exclude
        blind_set = file.blind_set(np.logical_or.reduce(failing) if left_out else None)
        analysed = np.zeros(len(file.records.ids), bool)
        analysed[blind_set.positions] = True
        evidence = Evidence(file.study, file.records, analysed, file.development, exposures)
        return Review(blind_set, evidence, run_checks(evidence), neighbourhood)


class _Cases:
    """Opens cases, and keeps the latest for a few minutes, since unblinding usually follows registration."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._history = History(deployment)
        self._lock = threading.Lock()
        self._recent: TTLCache[tuple[str, int], Case] = TTLCache(_KEPT_ROWS, _KEPT_SECONDS, getsizeof=_weight)

    def open(self, subjects: Subjects) -> Case | None:
        files = supplied(self._deployment.database, subjects.dataset.id)
        if files.cohort is None:
            return None
        key = digest(subjects.plan), files.attachments[-1].entry
        with self._lock:
            case = self._recent.get(key)
        if case is None:
            file = Casefile(self._deployment, subjects, files.cohort, files.outcomes)
            case = Case(file, files, Relatives(self._deployment, self._history, file.study, files.cohort, file.records))
            with self._lock:
                self._recent[key] = case
        return case

    def forget(self, which: Callable[[Case], bool]) -> None:
        with self._lock:
            self._recent.expire()
            kept = [(key, self._recent.get(key)) for key in self._recent]
        for key in [key for key, case in kept if case and which(case)]:
            with self._lock:
                self._recent.pop(key, None)


def _weight(case: Case) -> int:
    return min(case.file.cohort.profile.rows * len(case.file.study.dataset.columns.declared) // 4 + 10_000, _KEPT_ROWS)


@cache
def _cases(deployment: Deployment) -> _Cases:
    return _Cases(deployment)


def open_case(deployment: Deployment, subjects: Subjects) -> Case | None:
    """None while the cohort is awaited."""
    return _cases(deployment).open(subjects)


def close_case(deployment: Deployment, case: Case) -> None:
    _cases(deployment).forget(lambda kept: kept is case)


def close_stale_cases(deployment: Deployment) -> None:
    """Drops from this process's memory the rows that have been kept long enough, and any that were erased."""
    _cases(deployment).forget(
        lambda case: any(is_erased(deployment.database, id) for id in case.file.subjects.erasable)
    )
