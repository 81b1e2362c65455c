"""Sample size for a validation study."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from foreseal.schema.base import Document, Number, Omitted, Positive, Probability, Record


class Risks(Document):
    """The anticipated distribution of predicted risks."""

    beta: Omitted[tuple[Positive, Positive]] = None
    logit_normal: Omitted[tuple[Number, Positive]] = None
    """Mean and standard deviation of the logit."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.beta is None) == (self.logit_normal is None):
            raise ValueError("give beta or logit_normal")
        return self


class Widths(Document):
    """The wanted full width of each 95% interval."""

    oe_ratio: Omitted[Positive] = None
    calibration_slope: Omitted[Positive] = None
    auroc: Omitted[Positive] = None
    standardized_net_benefit: Omitted[Positive] = None


class SampleSizeRequest(Document):
    prevalence: Probability
    auroc: Annotated[Number, Field(ge=0.5, lt=1)]
    risks: Risks
    threshold: Omitted[Probability] = None
    widths: Widths

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.widths.model_dump():
            raise ValueError("widths: give at least one")
        if self.widths.standardized_net_benefit is not None and self.threshold is None:
            raise ValueError("widths.standardized_net_benefit needs threshold")
        return self


class SampleSize(Record):
    patients: int
    by_metric: dict[str, int]
