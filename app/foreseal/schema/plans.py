"""The validation plan. Rules that need the model or the dataset are in `engine`."""

import json
import re
from datetime import timedelta
from decimal import Decimal
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Discriminator,
    Field,
    JsonValue,
    Strict,
    StringConstraints,
    Tag,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from foreseal.schema.base import Column, Document, Flag, Id, Level, Name, Number, Omitted, Positive, Probability, Prose
from foreseal.schema.criteria import Confidence, Criterion
from foreseal.schema.faults import describe_faults
from foreseal.schema.formats import Format
from foreseal.schema.recorded import read_recorded

_DURATION = r"^P(?:([0-9]{1,4})D)?(?:T(?:([0-9]{1,5})H)?(?:([0-9]{1,6})M)?(?:([0-9]{1,8})S)?)?$"
ReferenceKind = Literal["tissue", "adjudication", "follow_up", "measurement", "registry_code", "management_decision"]
Records = Literal["all", "equal", "first", "last", "max", "mean"]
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
    """Another model, which the service scores. It acts where its risk reaches `cutoff`, or else the threshold."""

    model: Id
    cutoff: Omitted[Probability] = None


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
    """The action that the model informs. Give `threshold`, or `benefit` and `harm`, or `flag_` limits."""

    threshold: Omitted[Probability] = None
    benefit: Omitted[Consequence] = None
    harm: Omitted[Consequence] = None
    flag_at_or_above: Omitted[Number] = None
    flag_below: Omitted[Number] = None
    """With `flag_at_or_above`, it makes a window, outside which a value is flagged."""
    rationale: Prose
    comparator: Omitted[Comparator] = None
    combine: Omitted[Literal["or", "and"]] = None
    """The model acts together with the comparator: where either of them would, or only where both would."""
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
    def window(self) -> tuple[float, float] | None:
        """The two limits, if both are given."""
        low, high = self.flag_below, self.flag_at_or_above
        return None if low is None or high is None else (low, high)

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
        limit = self.flag_at_or_above if self.flag_below is None else self.flag_below
        if sum(way is not None for way in (self.threshold, self.benefit, limit)) != 1:
            raise ValueError("give exactly one of: threshold, benefit and harm, or one or both flag_ limits")
        if self.window and self.window[0] >= self.window[1]:
            raise ValueError("flag_below must be less than flag_at_or_above, or every value is flagged")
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


class Bands(Document):
    """A column of numbers as a subgroup. Each cut is the lowest value of a band."""

    column: Column
    cuts: list[Number] = Field(min_length=1, max_length=20)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(low >= high or f"{low:.12g}" == f"{high:.12g}" for low, high in pairwise(self.cuts)):
            raise ValueError("each cut must be above the one before")
        return self


Grouping = Annotated[Annotated[Column, Tag("[fixed]")] | Annotated[Bands, Tag("[by_column]")], _ONE_FORM]


class Design(Document):
    separation: list[Literal["patient", "site", "time"]]
    """What the plan claims about development and validation data."""
    independence: Omitted[Prose] = None
    """Why the data is independent, where `separation` is empty."""
    exclude: list[Literal["development", "exposed", "after_outcome"]] = []
    missing: Literal["refuse", "exclude"] = "refuse"
    records: Omitted[Records] = None
    """Needed where patients repeat: count every row, do so with each patient weighing the same, or keep one row."""
    unit: Omitted[Column] = None
    horizon: Omitted[Positive] = None
    lead_time: Omitted[Annotated[str, StringConstraints(max_length=40)]] = None
    """An ISO 8601 duration such as PT1H. A row that gives less warning of its event than this cannot act."""
    subgroups: list[Grouping] = []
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

    @property
    def subgroup_columns(self) -> list[str]:
        return [each.column if isinstance(each, Bands) else each for each in self.subgroups]

    @property
    def least_warning(self) -> timedelta | None:
        """`lead_time` as a length of time."""
        if not (parts := re.fullmatch(_DURATION, self.lead_time or "")):
            return None
        days, hours, minutes, seconds = map(int, parts.groups("0"))
        return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.lead_time is not None and not self.least_warning:
            raise ValueError("lead_time must be a duration above 0, such as PT30M, PT1H or P2D")
        if not self.separation and not self.independence:
            raise ValueError("an empty separation needs independence: say in words why the data is independent")
        return self


class Stages(Document):
    """Patients are added as they come, and the study stops at the first look that decides it."""

    patients: Annotated[int, Strict(), Field(ge=2, le=10**9)]
    """The most patients. A look that analyses this many is the last."""
    looks: Annotated[int, Strict(), Field(ge=2, le=20)]
    """The most looks."""


USUAL_FOLD = 2.0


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
    stages: Omitted[Stages] = None

    @property
    def fold_limit(self) -> float:
        return self.fold or USUAL_FOLD


Changes = dict[str, JsonValue]


class FurtherAnalysis(Document):
    """The plan with some fields overridden. The one unblinding opens it too, and its criteria count in the verdict."""

    id: Id
    title: Omitted[Name] = None
    predictions: Omitted[Predictions] = None
    decision: Omitted[Changes] = None
    """Fields that replace those of the plan's decision. Null takes one away."""
    design: Omitted[Changes] = None
    """Fields that replace those of the plan's design. Null takes one away."""
    criteria: Omitted[list[Criterion]] = None
    """The plan's own criteria are not inherited."""


_CHANGEABLE: dict[str, type[Decision | Design]] = {"decision": Decision, "design": Design}


def _overridden(name: str, part: Document | None, changes: Changes) -> dict[str, Any]:
    """The fields of the plan's decision or design, with the changes made."""
    fields = (part.model_dump(mode="json") if part else {}) | changes
    return {
        key: value for key, value in fields.items() if value is not None or key not in _CHANGEABLE[name].model_fields
    }


def _checked(analysis: FurtherAnalysis, plan: dict[str, Any]) -> FurtherAnalysis:
    """Holds the changes to the rules for the fields that they replace, and spells them as those would be stored."""
    spelt = {}
    for name, shape in _CHANGEABLE.items():
        if not (changes := getattr(analysis, name)) or name not in plan:  # a faulty part is reported by itself
            continue
        if type(plan[name]) not in (shape, type(None)):  # a study file's is checked once its files and models have ids
            continue
        try:
            fields = shape.model_validate(_overridden(name, plan[name], changes)).model_dump(mode="json")
        except ValidationError as error:
            faults = describe_faults([{**fault, "loc": (name, *fault["loc"])} for fault in error.errors()])
            raise ValueError(f"in '{analysis.id}', {faults.removesuffix('.')}") from None
        spelt[name] = {key: fields.get(key) for key in changes}
    return analysis.model_copy(update=spelt)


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
    analyses: Omitted[Annotated[list[FurtherAnalysis], Field(max_length=10)]] = None

    @property
    def all_criteria(self) -> list[Criterion]:
        """Its own, and then those of each further analysis."""
        return [*self.criteria, *(each for analysis in self.analyses or [] for each in analysis.criteria or [])]

    def varied(self, analysis: FurtherAnalysis) -> "Plan":
        """One of its further analyses, as a plan of its own."""
        parts = {
            name: read_recorded(shape, json.dumps(_overridden(name, getattr(self, name), changes)), "the plan")
            for name, shape in _CHANGEABLE.items()
            if (changes := getattr(analysis, name))
        }
        predictions = analysis.predictions or self.predictions
        return self.model_copy(
            update={**parts, "predictions": predictions, "criteria": analysis.criteria or [], "analyses": None}
        )

    @field_validator("analyses")
    @classmethod
    def _check_analyses(cls, given: list[FurtherAnalysis] | None, info: ValidationInfo) -> list[FurtherAnalysis] | None:
        if given and len({analysis.id for analysis in given}) < len(given):
            raise ValueError("each needs an id of its own")
        return [_checked(analysis, info.data) for analysis in given] if given else None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({criterion.id for criterion in self.all_criteria}) < len(self.all_criteria):
            raise ValueError("criteria: each needs an id of its own")
        return self


class Amendment(Document):
    reason: Prose
    plan: Plan
