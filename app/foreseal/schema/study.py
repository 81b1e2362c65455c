"""A plan with the documents that it refers to."""

from foreseal.schema.base import Omitted, Record
from foreseal.schema.datasets import Dataset
from foreseal.schema.looks import Share
from foreseal.schema.models import Model
from foreseal.schema.plans import ModelComparator, Plan
from foreseal.schema.predictors import Recalibration


class Study(Record):
    plan: Plan
    model: Model
    dataset: Dataset
    comparator_model: Omitted[Model] = None
    share: Share = Share()
    """Of the error rate, for this look."""
    recalibration: Omitted[Recalibration] = None
    """For a recalibrated model, `model` has the original predictor, and this is applied to its risks."""
    comparator_recalibration: Omitted[Recalibration] = None

    @property
    def further(self) -> dict[str, "Study"]:
        """Each of the plan's further analyses as a study of its own, by its id."""
        studies = {}
        for analysis in self.plan.analyses or []:
            plan = self.plan.varied(analysis)
            by_model = plan.decision and isinstance(plan.decision.comparator, ModelComparator)
            comparator = self.comparator_model if by_model else None
            studies[analysis.id] = self.model_copy(update={"plan": plan, "comparator_model": comparator})
        return studies

    @property
    def excludes_development(self) -> bool:
        """In any of the plan's analyses."""
        return any("development" in each.plan.design.exclude for each in (self, *self.further.values()))
