"""Plot data. It is grouped: nothing here describes a single row."""

from typing import Literal

from foreseal.schema.base import Omitted, Record


class Band(Record):
    estimate: list[float | None]
    lower: list[float | None]
    upper: list[float | None]


class DecisionCurve(Record):
    """Net benefit at each threshold, with pointwise bands. Treating none is 0 throughout."""

    thresholds: list[float]
    model: Band
    comparator: Band
    treat_all: Band
    difference: Band
    """Model less comparator, paired."""


class ObservedGroup(Record):
    """The mean outcome of some rows, which needs no model."""

    predicted: float
    observed: float | None
    lower: float | None
    upper: float | None
    rows: int


class CalibrationCurve(Record):
    scale: Literal["probability", "score"]
    predicted: list[float]
    observed: Band
    knots: int
    groups: list[ObservedGroup]
    acts_at: Omitted[float] = None
    """The prediction at which the model starts to act: the threshold, or the plan's cutoff."""
    crossings: list[float] = []
    """Every prediction at which the curve crosses the threshold."""
    disagreement: list[tuple[float, float]] = []
    """Spans of predictions where the model's action is not the one that the curve calls for."""
    below: Omitted[ObservedGroup] = None
    above: Omitted[ObservedGroup] = None


class Shares(Record):
    label: str
    shares: list[float]


class Histogram(Record):
    edges: list[float]
    series: list[Shares]


class AgreementGroup(Record):
    """Rows with similar predictions of a continuous outcome."""

    predicted: float
    observed: float
    observed_p10: float
    observed_p90: float
    rows: int


class Arm(Record):
    role: Literal["model", "comparator"]
    level: str
    patients: int
    estimate: float | None
    lower: float | None
    upper: float | None


class Curves(Record):
    decision: Omitted[DecisionCurve] = None
    calibration: Omitted[CalibrationCurve] = None
    distribution: Omitted[Histogram] = None
    """Predictions, by outcome."""
    agreement: Omitted[list[AgreementGroup]] = None
    errors: Omitted[Histogram] = None
    """Predicted less observed."""
    log_errors: Omitted[Histogram] = None
    """The logarithm to base 2 of predicted over observed."""
    arms: Omitted[list[Arm]] = None
