"""A plan with the documents that it refers to."""

from foreseal.schema.base import Omitted, Record
from foreseal.schema.datasets import Dataset
from foreseal.schema.models import Model
from foreseal.schema.plans import ModelComparator, Plan


class Study(Record):
    plan: Plan
    model: Model
    dataset: Dataset
    comparator_model: Omitted[Model] = None
    rivals: int = 1
    """How many models share the error rate of the look, this one included."""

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
