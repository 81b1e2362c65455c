"""A plan's acceptance criteria, and the groups of rows that one can be about."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from foreseal.schema.base import Column, Document, Level, Name, Number, Omitted, Probability, Prose

Confidence = Annotated[Number, Field(ge=0.5, le=0.999)]


class Subgroup(Document):
    column: Column
    level: Level


class EveryLevel(Document):
    """The criterion must be met in each level of the column."""

    column: Column
    every: Literal[True]


class Contrast(Document):
    """The metric in `level`, less that in `versus`."""

    column: Column
    level: Level
    versus: Level


def _levels_meant(value: Any) -> str:
    return "[every]" if isinstance(value, dict | Document) and "every" in dict(value) else "[one]"


Levels = Annotated[
    Annotated[Subgroup, Tag("[one]")] | Annotated[EveryLevel, Tag("[every]")], Discriminator(_levels_meant)
]


class Criterion(Document):
    id: Name
    metric: Name
    at_least: Omitted[Number] = None
    at_most: Omitted[Number] = None
    rule: Literal["interval", "point"]
    """Whether the whole interval, or only the estimate, must be within the bounds."""
    confidence: Omitted[Confidence] = None
    threshold: Omitted[Probability] = None
    subgroup: Omitted[Levels] = None
    contrast: Omitted[Contrast] = None
    rationale: Prose

    @property
    def scope(self) -> Subgroup | EveryLevel | Contrast | None:
        """None for a criterion on the whole cohort."""
        return self.subgroup or self.contrast

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.subgroup and self.contrast:
            raise ValueError("give subgroup or contrast, not both")
        if self.at_least is None and self.at_most is None:
            raise ValueError("give at_least, at_most or both")
        if self.at_least is not None and self.at_most is not None and self.at_least >= self.at_most:
            raise ValueError("at_least must be below at_most, or the criterion cannot pass")
        return self
