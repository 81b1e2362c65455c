"""Which of the overlapping cohorts another plan waits on, or has looked at."""

from dataclasses import dataclass

from foreseal.service.review.overlapping_cohorts import OverlappingCohort
from foreseal.store.histories import PlanHistory
from foreseal.store.tables import Attachment, EvaluationRow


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
