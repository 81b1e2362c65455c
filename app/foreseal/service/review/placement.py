"""Which of the overlapping cohorts another plan waits on, or has looked at, and when a dataset's rows arrived."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from foreseal.integrity.exposure import Entries
from foreseal.service.review.overlapping_cohorts import OverlappingCohort
from foreseal.store.histories import DatasetHistory, PlanHistory
from foreseal.store.tables import Attachment, DeclarationRow, EvaluationRow


@dataclass(frozen=True)
class Placed:
    """Another plan, with one of the cohorts that its dataset has had."""

    plan: PlanHistory
    cohort: OverlappingCohort
    look: EvaluationRow | None
    """One of its looks, if that was at this cohort."""

    @property
    def is_replaced(self) -> bool:
        source = self.cohort.source
        return isinstance(source, Attachment) and not self.cohort.dataset.in_force(source)


def place(plan: PlanHistory, cohort: OverlappingCohort) -> list[Placed]:
    source = cohort.source
    if isinstance(source, EvaluationRow):
        return [Placed(plan, cohort, source)] if source.plan == plan.id else []
    if plan.current.dataset != source.dataset:
        return []
    looks = plan.looks if cohort.dataset.in_force(source) else []
    return [Placed(plan, cohort, look) for look in looks] or [Placed(plan, cohort, None)]


def arrivals(dataset: DatasetHistory, *, by_batch: bool) -> Entries:
    """The entry by which each row and its outcome had arrived. Unless `by_batch`, the last file counts for all."""
    first = max(each.entry for each in dataset.parts if not each.batch)
    entries = [first, *(each.entry for each in dataset.parts if each.batch)]
    return np.repeat(entries, dataset.batch_sizes) if by_batch else entries[-1]


def declared_apart(dataset: str, declarations: Iterable[DeclarationRow], excepting: Collection[str] = ()) -> set[str]:
    """The datasets and lost looks that anyone but those principals declared to be other patients than this dataset."""
    return {id for each in declarations if each.principal not in excepting for id in (each.dataset, each.other)} - {
        dataset
    }
