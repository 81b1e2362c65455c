"""What can be worked out before unblinding: a sample size, the fit for missing outcomes, and the assurance."""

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


class Anticipated(Document):
    """What predictions cannot say about their outcomes. Give one."""

    error_sd: Omitted[Positive] = None
    """For a continuous outcome, the standard deviation of observed less predicted."""
    log_error_sd: Omitted[Annotated[Positive, Field(le=10)]] = None
    """Or that of the natural logarithm of observed over predicted."""
    censored: Omitted[Probability] = None
    """For a time to event, the share of patients who leave follow-up before the horizon."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.model_dump()) != 1:
            raise ValueError("give exactly one of: error_sd, log_error_sd, censored")
        return self


class ValueWidths(Document):
    """The wanted full width of each 95% interval, for a continuous outcome."""

    mean_error: Omitted[Positive] = None
    calibration_slope: Omitted[Positive] = None
    r_squared: Omitted[Positive] = None


class ValueSampleSizeRequest(Document):
    error_sd: Positive
    """The anticipated standard deviation of observed less predicted."""
    r_squared: Probability
    widths: ValueWidths

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.widths.model_dump():
            raise ValueError("widths: give at least one")
        return self


class SampleSizeRequest(Document):
    prevalence: Probability
    auroc: Annotated[Number, Field(ge=0.5, lt=1)]
    risks: Risks
    threshold: Omitted[Probability] = None
    censored: Omitted[Probability] = None
    """For a time to event, the share who leave follow-up before the horizon. `prevalence` is the risk by then."""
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


class OutcomeGroup(Record):
    """Rows that the plan treats alike, and how many of them have an outcome."""

    label: str
    rows: int
    with_outcome: float
    """The share that has an outcome."""
    mean_weight: Omitted[float] = None
    """For how many rows each of those stands, under the fit."""


class MissingOutcomeFit(Record):
    """How the analysis will allow for rows without an outcome. It needs no outcome value."""

    rows: int
    missing: int
    weighted: bool
    """False where the gaps are too few to fit, so that the rows with an outcome are analysed as they are."""
    depends_on: list[str]
    groups: list[OutcomeGroup]
    effective_rows: float
    """Kish's effective number of the rows with an outcome, once they are weighted."""


class CriterionChance(Record):
    id: str
    chance: float | None
    reason: Omitted[str] = None


class StageChance(Record):
    """The chances that a staged study ends at one of its looks."""

    look: int
    patients: int
    confidence: float
    """At which that look judges a criterion that has the plan's confidence."""
    met: float
    not_met: float


class Assurance(Record):
    """The chance of meeting the criteria if the model is calibrated, simulated from its predictions alone."""

    all_met: float | None
    """For a staged plan, at any of its looks."""
    criteria: list[CriterionChance]
    """For a staged plan, the chance of being met at the look that ends the study."""
    stages: Omitted[list[StageChance]] = None
    """The present look and each of those that remain."""
    expected_events: Omitted[float] = None
    """For a staged plan, by its last look."""
    simulations: int
    assumptions: Omitted[str] = None
