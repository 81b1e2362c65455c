"""A plan with the documents that it refers to."""

from foreseal.schema.base import Omitted, Record
from foreseal.schema.datasets import Dataset
from foreseal.schema.models import Model
from foreseal.schema.plans import Plan


class Study(Record):
    plan: Plan
    model: Model
    dataset: Dataset
    comparator_model: Omitted[Model] = None
    rivals: int = 1
    """How many models share the error rate of the look, this one included."""
