"""How a frozen model turns a row into a prediction. All of it is data; none of it runs as code."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, Strict, model_validator

from foreseal.schema.base import Column, Document, Flag, Id, Level, Number, Omitted, Positive, Probability, Sha256


class Spline(Document):
    """One nonlinear basis function of a restricted cubic spline."""

    knots: list[Number] = Field(min_length=3, max_length=20)
    basis: Annotated[int, Strict(), Field(ge=1)]
    """1 for the function printed as x', 2 for x'', up to two fewer than the knots."""
    scaled: bool
    """Whether it is divided by (last knot - first knot) squared, as rms and Stata do."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(left >= right for left, right in pairwise(self.knots)):
            raise ValueError("knots must increase")
        if self.basis > len(self.knots) - 2:
            raise ValueError(f"{len(self.knots)} knots give basis 1 to {len(self.knots) - 2}")
        return self


class Factor(Document):
    """A column's value after these steps, in this order: cap, divide, log, power or spline, centre.

    With `level`, it is instead 1 where the column has that level and 0 elsewhere.
    """

    column: Column
    level: Omitted[Level] = None
    min: Omitted[Number] = None
    max: Omitted[Number] = None
    divide_by: Omitted[Positive] = None
    log: Omitted[Literal["e", "2", "10"]] = None
    power: Omitted[Number] = None
    spline: Omitted[Spline] = None
    centre: Omitted[Number] = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        steps = (self.min, self.max, self.divide_by, self.log, self.power, self.spline)
        if self.level is not None and any(step is not None for step in steps):
            raise ValueError("a level indicator takes no transformation but centre")
        if self.power is not None and self.spline is not None:
            raise ValueError("give power or spline, not both")
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError("min must be below max")
        return self


class Term(Document):
    """A coefficient times the product of its factors. Two or more factors make an interaction."""

    coefficient: Number
    factors: list[Factor] = Field(min_length=1, max_length=8)


class Linear(Document):
    """The sum that regression and Cox models share."""

    coefficients: dict[Column, Number] = {}
    terms: Omitted[list[Term]] = None
    levels: Omitted[dict[Column, list[Level]]] = None
    """Every level, the reference too, of each column used by level. Any other value is refused."""
    when_missing: Omitted[dict[Column, Number | Level]] = None
    """The fixed value that stands in for a missing input."""

    @property
    def inputs(self) -> list[str]:
        named = [*self.coefficients, *(factor.column for term in self.terms or [] for factor in term.factors)]
        return list(dict.fromkeys(named))


class Regression(Linear):
    kind: Literal["regression"]
    link: Literal["logit", "probit", "cloglog", "log", "identity"]
    intercept: Number


class Cox(Linear):
    """risk = 1 - baseline_survival ^ exp(sum)"""

    kind: Literal["cox"]
    baseline_survival: Probability
    horizon: Positive


class ReferenceRow(Document):
    """A made-up patient, and what the model predicted for them where it was developed. Reports show it."""

    inputs: dict[Column, Flag | Number | Level | None]
    prediction: Number


class Onnx(Document):
    kind: Literal["onnx"]
    file: Id
    weights_sha256: Omitted[Sha256] = None
    """Digest of the model without its packaging. Models that share it share their record."""
    inputs: list[Column] = Field(min_length=1)
    event_class: Omitted[Level] = None
    """For a classifier, the class whose probability is the risk."""
    accepts_missing: Omitted[Flag] = None
    """True if the model deals with missing inputs itself. It is then given NaN, or empty text, for them."""
    other_levels: Omitted[dict[Column, list[Level]]] = None
    """Levels that the graph's encoders never saw, and that it is to score all the same. Any other such is refused."""
    reference_rows: Omitted[Annotated[list[ReferenceRow], Field(min_length=1, max_length=20)]] = None
    """The model is refused unless it gives these predictions, so that swapped inputs cannot spend a cohort."""


class External(Document):
    """Scored elsewhere: the plan supplies the predictions."""

    kind: Literal["external"]
    sha256: Sha256
    """Digest of the artifact that made the predictions."""
    weights_sha256: Omitted[Sha256] = None
    """Digest of the artifact without its packaging. Models that share it share their record."""

    @property
    def inputs(self) -> list[str]:
        return []


class Recalibration(Document):
    """logit(new risk) = intercept + slope * logit(old risk)"""

    intercept: Number
    slope: Positive


class Recalibrated(Recalibration):
    """Another model's risks, moved along the line that one of its evaluations fitted."""

    kind: Literal["recalibrated"]
    model: Id


Predictor = Annotated[Regression | Cox | Onnx | External, Field(discriminator="kind")]
FrozenPredictor = Annotated[Regression | Cox | Onnx | External | Recalibrated, Field(discriminator="kind")]
"""Only the service makes a recalibrated one."""
