"""The validation plan. Rules that need the model or the dataset are in `engine`."""

from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Strict, Tag, model_validator

from foreseal.schema.base import Column, Document, Flag, Id, Level, Name, Number, Omitted, Positive, Probability, Prose
from foreseal.schema.formats import Format

Confidence = Annotated[Number, Field(ge=0.5, le=0.999)]
ReferenceKind = Literal["tissue", "adjudication", "follow_up", "measurement", "registry_code", "management_decision"]
Scale = Literal["probability", "percent", "decision", "score", "value"]


class ReferenceStandard(Document):
    kind: ReferenceKind
    description: Prose
    independent_of_model: Flag
    """False if whoever established the outcome could see the model's output."""


class Context(Document):
    """The context of use, in words."""

    target: Prose
    population: Prose
    prediction_time: Prose
    horizon: Prose
    unit_of_analysis: Prose
    action: Prose
    reference_standard: ReferenceStandard
    setting: Omitted[Prose] = None
    question: Omitted[Prose] = None
    model_risk: Omitted[Prose] = None
    care_during_follow_up: Omitted[Prose] = None


class Predictions(Document):
    """Where an external model's output is: a usable column, or a column of the analyst's own file."""

    column: Column
    scale: Scale
    file: Omitted[Id] = None
    format: Omitted[Format] = None
    """How to read `file`."""


class PerPatient(Document):
    column: Column


class ColumnComparator(Document):
    """Current care as a column of 0 and 1, or as a score that acts at or above `cutoff`."""

    column: Column
    cutoff: Omitted[Number] = None


class ModelComparator(Document):
    """Another registered model, scored by the service, which acts where its risk reaches the threshold."""

    model: Id


def _form(value: Any) -> str:
    """Which member of a union a value is meant as, so that an error speaks of that one alone."""
    if isinstance(value, dict | Document):
        return "[by_model]" if "model" in dict(value) else "[by_column]"
    return "[fixed]"


_ONE_FORM = Discriminator(_form, custom_error_type="form", custom_error_message="it cannot name a model")

Comparator = Annotated[
    Annotated[Literal["treat_all", "treat_none"], Tag("[fixed]")]
    | Annotated[ColumnComparator, Tag("[by_column]")]
    | Annotated[ModelComparator, Tag("[by_model]")],
    _ONE_FORM,
]
Consequence = Annotated[Annotated[Positive, Tag("[fixed]")] | Annotated[PerPatient, Tag("[by_column]")], _ONE_FORM]


class Decision(Document):
    """The action that the model informs. Give `threshold`, or `benefit` and `harm`, or one `flag_` limit."""

    threshold: Omitted[Probability] = None
    benefit: Omitted[Consequence] = None
    harm: Omitted[Consequence] = None
    flag_at_or_above: Omitted[Number] = None
    flag_below: Omitted[Number] = None
    rationale: Prose
    comparator: Omitted[Comparator] = None
    cutoff: Omitted[Number] = None
    """Act where the prediction is at least this, instead of at the threshold."""
    cost: Omitted[Annotated[Number, Field(ge=0)]] = None
    """Of using the model, per patient, in the units of `benefit`."""
    capacity: Omitted[Annotated[Number, Field(gt=0, le=1)]] = None
    """The largest share of rows that can be acted on."""
    thresholds: list[Probability] = []
    """Further thresholds to report at."""

    @property
    def per_patient(self) -> bool:
        return isinstance(self.benefit, PerPatient) or isinstance(self.harm, PerPatient)

    @property
    def risk_threshold(self) -> float | None:
        """t, worked out in decimals. None for a `flag_` limit, and where each patient has their own."""
        if isinstance(self.benefit, float) and isinstance(self.harm, float):
            benefit, harm = Decimal(repr(self.benefit)), Decimal(repr(self.harm))
            return float(harm / (benefit + harm))
        return self.threshold

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.benefit is None) != (self.harm is None):
            raise ValueError("benefit and harm go together")
        ways = (self.threshold, self.benefit, self.flag_at_or_above, self.flag_below)
        if sum(way is not None for way in ways) != 1:
            raise ValueError("give exactly one of: threshold, benefit and harm, flag_at_or_above, flag_below")
        return self


class TargetPopulation(Document):
    column: Column
    shares: dict[Level, Annotated[Number, Field(gt=0, le=1)]] = Field(min_length=1)


class Trial(Document):
    column: Column
    model_arm: Level
    comparator_arm: Level
    randomised: Flag
    better: Literal["lower", "higher"]
    cluster: Omitted[Column] = None


class Design(Document):
    separation: list[Literal["patient", "site", "time"]]
    """What the plan claims about development and validation data."""
    independence: Omitted[Prose] = None
    """Why the data is independent, where `separation` is empty."""
    exclude: list[Literal["development", "exposed", "after_outcome"]] = []
    missing: Literal["refuse", "exclude"] = "refuse"
    records: Omitted[Literal["all", "equal", "first", "last", "max", "mean"]] = None
    """Needed where patients repeat: count every row, do so with each patient weighing the same, or keep one row."""
    unit: Omitted[Column] = None
    horizon: Omitted[Positive] = None
    subgroups: list[Column] = []
    target_population: Omitted[TargetPopulation] = None
    weights: Omitted[Column] = None
    prevalence: Omitted[Probability] = None
    """For a case-control sample, the prevalence in the population."""
    below_limit: Omitted[Literal["half", "exclude"]] = None
    trial: Omitted[Trial] = None
    adjust_for: Omitted[Annotated[list[Column], Field(max_length=10)]] = None
    """Columns, beside the prediction and the actions, on which censoring or a missing outcome may depend."""
    sites: Omitted[Literal["these", "new"]] = None
    """Whether intervals speak of the cohort's own sites, which is the default, or of the average of sites like them."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.separation and not self.independence:
            raise ValueError("an empty separation needs independence: say in words why the data is independent")
        return self


class Analysis(Document):
    confidence: Confidence = 0.95
    calibration_knots: Omitted[Annotated[int, Strict(), Field(ge=3, le=20)]] = None
    fold: Omitted[Annotated[Number, Field(gt=1)]] = None
    """The factor of `within_fold`; 2 unless given."""
    reference_error: list[Annotated[Number, Field(ge=0, lt=0.5)]] = Field(default=[], max_length=20)
    censoring: Omitted[Literal["adjusted", "independent"]] = None
    """By default, censoring may depend on the prediction. `independent` asks for the textbook estimators."""
    error_cap: Omitted[Positive] = None
    """In `rmse` and `r_squared`, a larger error counts as this much."""


class Subgroup(Document):
    column: Column
    level: Level


class Criterion(Document):
    id: Name
    metric: Name
    at_least: Omitted[Number] = None
    at_most: Omitted[Number] = None
    rule: Literal["interval", "point"]
    """Whether the whole interval, or only the estimate, must be within the bounds."""
    confidence: Omitted[Confidence] = None
    threshold: Omitted[Probability] = None
    subgroup: Omitted[Subgroup] = None
    rationale: Prose

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError("give at_least, at_most or both")
        if self.at_least is not None and self.at_most is not None and self.at_least >= self.at_most:
            raise ValueError("at_least must be below at_most, or the criterion cannot pass")
        return self


class Plan(Document):
    title: Name
    model: Id
    dataset: Id
    context: Context
    predictions: Omitted[Predictions] = None
    decision: Omitted[Decision] = None
    design: Design
    analysis: Analysis = Analysis()
    criteria: list[Criterion] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({criterion.id for criterion in self.criteria}) < len(self.criteria):
            raise ValueError("criteria: each needs an id of its own")
        return self


class Amendment(Document):
    reason: Prose
    plan: Plan
