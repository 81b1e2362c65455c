"""What a list can be asked for. An unknown parameter is refused, so that a misspelt filter cannot pass for applied."""

from typing import Annotated, Literal

from pydantic import Field

from foreseal.schema.base import Document, Id, Name, Sha256
from foreseal.schema.datasets import DatasetState
from foreseal.schema.evaluations import EvaluationState
from foreseal.schema.model_records import CurrentVerdict
from foreseal.schema.report import PlanState

LAST_INDEX = 2**53
DEFAULT_PROJECT = "default"


class Cursor(Document):
    """Lists are in log order, and `start` is a place in the log."""

    start: Annotated[int, Field(ge=0, le=LAST_INDEX)] | None = None
    """`next` from the page before."""
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    order: Literal["oldest", "newest"] = "oldest"


class LogFilter(Cursor):
    limit: Annotated[int, Field(ge=1, le=1000)] = 1000
    subject: Id | None = None


class OwnedFilter(Cursor):
    project: Id | None = None
    """A project's id, or `default`."""
    owner: Id | None = None


class ModelFilter(OwnedFilter):
    name: Name | None = None
    sha256: Sha256 | None = None
    """The model's `identity`."""


class DatasetFilter(OwnedFilter):
    state: DatasetState | None = None


class StudyFilter(OwnedFilter):
    model: Id | None = None
    dataset: Id | None = None
    sha256: Sha256 | None = None
    """The model's `identity`."""


class PlanFilter(StudyFilter):
    state: PlanState | None = None


class EvaluationFilter(StudyFilter):
    plan: Id | None = None
    state: EvaluationState | None = None
    verdict: CurrentVerdict | None = None
    approved: bool | None = None
