"""The numbers of a report. A number that does not exist is null, with a reason."""

from typing import Literal

from foreseal.schema.base import Omitted, Record
from foreseal.schema.criteria import Contrast, Criterion, Subgroup
from foreseal.schema.datasets import OutcomeKind

ClaimKind = Literal["clinical_validity", "modelled_utility", "demonstrated_benefit"]
CriterionStatus = Literal["met", "not_met", "inconclusive", "not_evaluable"]
PoolingScale = Literal["identity", "log", "logit"]


class MetricInfo(Record):
    """A row of the metric table. A report holds those of its own metrics, so it reads the same for ever."""

    name: str
    label: str
    definition: str
    outcomes: list[OutcomeKind]
    unit: str
    minimum: float | None
    maximum: float | None
    ideal: float | Literal["higher", "lower"] | None
    claim: ClaimKind | None
    has_threshold: bool
    has_interval: bool


class Result(Record):
    metric: str
    threshold: Omitted[float] = None
    subgroup: Omitted[Subgroup] = None
    estimate: float | None
    lower: float | None
    upper: float | None
    method: str
    reason: Omitted[str] = None
    """Why the estimate or a limit is null, or why the interval cannot approve a model."""
    standard_error: Omitted[float] = None
    """The large-sample standard error of the estimate on `scale`, for pooling. The interval is not made from it."""
    scale: Omitted[PoolingScale] = None


class Interval(Record):
    lower: float | None
    upper: float | None


class IntervalEstimate(Interval):
    estimate: float | None


class SiteResult(IntervalEstimate):
    level: str
    patients: int
    reason: Omitted[str] = None


class SiteAnalysis(Record):
    """One metric at each site that is large enough to name and, from four sites on, pooled over them."""

    metric: str
    threshold: Omitted[float] = None
    levels: list[SiteResult]
    scale: PoolingScale
    pooled: Omitted[IntervalEstimate] = None
    """The random-effects mean."""
    tau: Omitted[float] = None
    """The standard deviation between sites, on `scale`."""
    prediction: Omitted[Interval] = None
    """Where the true value at one more site is expected to lie."""


class JudgedCriterion(Record):
    id: str
    metric: str
    threshold: Omitted[float] = None
    subgroup: Omitted[Subgroup] = None
    every: Omitted[bool] = None
    """True if it had to be met in each level of a column. `subgroup` is then the level that fared worst."""
    contrast: Omitted[Contrast] = None
    status: CriterionStatus
    estimate: float | None
    lower: float | None
    upper: float | None
    at_least: Omitted[float] = None
    at_most: Omitted[float] = None
    rule: Literal["interval", "point"]
    confidence: float
    imprecise: bool
    """A point criterion that is met while its interval crosses a bound."""
    rationale: str
    reason: Omitted[str] = None


def lies_outside(criterion: Criterion | JudgedCriterion, lower: float | None, upper: float | None) -> bool:
    """Whether that whole interval misses its bounds."""
    pairs = (upper, criterion.at_least), (criterion.at_most, lower)
    return any(low is not None and high is not None and low < high for low, high in pairs)


class Figure(Record):
    label: str
    estimate: float | None
    lower: Omitted[float] = None
    upper: Omitted[float] = None
    reason: Omitted[str] = None
    reported: Omitted[IntervalEstimate] = None
    """The result that this figure is an alternative to."""


class CriterionRange(Record):
    """A criterion's status with the missing outcomes filled in at their worst and best for it."""

    id: str
    worst: CriterionStatus
    best: CriterionStatus
    worst_estimate: float | None
    best_estimate: float | None


class SensitivityAnalysis(Record):
    kind: Literal["missing_outcomes", "complete_cases", "censoring", "reference_error", "unweighted"]
    title: str
    description: str
    """What was varied, and on what assumptions."""
    figures: list[Figure]
    criteria: list[CriterionRange] = []
    verdict_could_change: Omitted[bool] = None
    baseline_at_risk: Omitted[list[str]] = None
    """Where over 10% of outcomes are missing: the `baseline` tests that some filling does not meet, `harmless` if one
    shows harmful decisions, and `benefit` if one leaves a trial's interval short of favouring the model."""


class Exclusion(Record):
    reason: str
    rows: int


class LevelSize(Record):
    """A subgroup level that is large enough to name."""

    subgroup: Subgroup
    patients: int
    events: Omitted[int] = None
    """Patients with the event, unless they or the others are too few to show."""


class HiddenLevels(Record):
    """Levels of a subgroup column that are too small to name."""

    column: str
    levels: int
    rows: int


Imbalance = Literal["rows", "sites", "batches", "dates", "predictions", "losses", "competing_events"]


class Omissions(Record):
    """More about the rows that were left out while blind, and the values that were filled in."""

    excluded_by_column: Omitted[dict[str, int]] = None
    """The rows left out for `missing_value`, under the first column that they lack."""
    excluded_by_site: Omitted[dict[str, int]] = None
    """The rows left out at each site that lost at least `min_group_size` patients' rows."""
    emptied: Omitted[list[Subgroup]] = None
    """The sites and levels, large enough to name, of which exclusions left no row."""
    filled_in: Omitted[dict[str, int]] = None
    """For each input of a model that the service scored, the rows that were scored without it."""
    patients_lost: Omitted[dict[str, int]] = None
    """Where patients have several rows: how many each reason left without any, or without their first or last."""
    lacking_both: Omitted[dict[str, int]] = None
    """The `rows` and `patients` that are counted under `missing_value`, and that `missing_outcome` would take too."""
    thinned: Omitted[dict[str, list[Subgroup]]] = None
    """For `missing_value` and `missing_outcome`, the levels that a criterion judges and that lost over a tenth."""
    copied_rows: Omitted[int] = None
    """Under `records: all`, the rows that repeat another of their patient's, if some have more copies than others."""
    unlike_arms: Omitted[list[Imbalance]] = None
    """The ways in which a trial's arms clearly differ. Censoring and competing events show only in a report."""
    idle_comparator: Omitted[bool] = None
    """True if the comparator nearly always lacks an input, or acts on nearly all or none, overall or in part."""


class BlindSample(Omissions):
    """The part of a sample's summary that needs no outcome value."""

    rows: int
    patients: int
    excluded: list[Exclusion]
    cohort_rows: int
    cohort_patients: int


class Quartiles(Record):
    patients: int
    lower: float
    median: float
    upper: float


class SampleSummary(BlindSample):
    """Those analysed. `cohort_rows` less the excluded rows, less `merged_rows`, is `rows`."""

    events: Omitted[int] = None
    """Rows with the event."""
    patients_with_event: Omitted[int] = None
    period: Omitted[tuple[str, str]] = None
    """The months of the first and the last prediction. A unit that combines several has its earliest date."""
    follow_up: Omitted[Quartiles] = None
    """Each patient's longest time in follow-up, in the outcome's unit."""
    lead_hours: Omitted[Quartiles] = None
    """How long before their event the model first acted, among the patients with an event on whom it did."""
    too_late: Omitted[int] = None
    """Rows that could not act, because they gave less warning than `design.lead_time`."""
    beyond_follow_up: Omitted[int] = None
    """Of the rows left out as `after_outcome`, those whose patient had no event on that outcome's date."""
    unscored_kind: Omitted[Literal["with", "without"]] = None
    """Present if `missing_value` took over a tenth of those with the event, or without it, or may have if few."""
    merged_rows: int = 0
    """Rows that `design.records` folded into another row of their unit."""
    censored: Omitted[int] = None
    """Rows censored before the horizon."""
    censored_at_once: Omitted[int] = None
    """Those of them that were censored before anyone had the event after time 0, and so tell nothing of the outcome."""
    competing_events: Omitted[int] = None
    below_limit: Omitted[int] = None
    levels: list[LevelSize] = []
    hidden_levels: list[HiddenLevels] = []
    lost_target_levels: Omitted[int] = None
    """Levels of the target population that the exclusions made after unblinding left without a row."""
