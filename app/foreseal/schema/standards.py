"""Standards, and the shortfalls of a report against one. The rules are in `foreseal.approval`."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field, Strict

from foreseal.schema.base import Column, Document, Flag, Id, Name, Number, Omitted, Positive, Probability, Record
from foreseal.schema.plans import Comparator, Consequence, Records, TargetPopulation

WaivableCode = Literal[
    "weak_criteria",
    "no_better_than_chance",
    "concurrent_events",
    "missing_outcomes",
    "missing_predictions",
    "site_failure",
    "harm",
    "harmful_decisions",
    "unexamined_trial",
    "implausible",
    "earlier_failure",
    "overridden",
    "restored",
    "plan_amended",
]
ShortfallCode = Literal["verdict", "rejected", "standard"] | WaivableCode
ClaimName = Literal["clinical_validity", "modelled_utility", "demonstrated_benefit"]
CheckName = Literal[
    "patient_overlap",
    "duplicate_records",
    "site_overlap",
    "temporal_order",
    "future_information",
    "reference_independence",
    "prior_exposure",
]


def _waivable(name: str) -> str:
    if name not in get_args(WaivableCode) and not name.startswith("evaluation_"):
        raise ValueError(f"give an evaluation's id, or one of {', '.join(get_args(WaivableCode))}")
    return name


class RequiredCriterion(Document):
    """A criterion that the plan must have, or a stricter one, judged by its interval on the whole cohort."""

    metric: Name
    at_least: Omitted[Number] = None
    at_most: Omitted[Number] = None
    threshold: Omitted[Probability] = None
    """The risk threshold at which it must be judged. Without it, that is the plan's own."""


class RequiredSettings(Document):
    """The settings of a plan that change what a bound means. Where one is left out, the plan must keep its default.

    From `records` on they have no default, so a plan is free in any that is left out.
    """

    fold: Omitted[Positive] = None
    error_cap: Omitted[Positive] = None
    prevalence: Omitted[Probability] = None
    weights: Omitted[Column] = None
    target_population: Omitted[TargetPopulation] = None
    combine: Omitted[Literal["or", "and"]] = None
    cutoff: Omitted[Number] = None
    benefit: Omitted[Consequence] = None
    harm: Omitted[Consequence] = None
    calibration_knots: Omitted[Annotated[int, Strict()]] = None
    censoring: Omitted[Literal["adjusted", "independent"]] = None
    unit: Omitted[Column] = None
    """It binds only where `records` is given."""
    records: Omitted[Records] = None
    below_limit: Omitted[Literal["half", "exclude"]] = None
    horizon: Omitted[Positive] = None
    lead_time: Omitted[Name] = None
    comparator: Omitted[Comparator] = None
    outcome_unit: Omitted[Name] = None
    """That of the dataset's outcome or times, in which `horizon` and the bounds are meant."""
    sites: Omitted[Literal["these", "new"]] = None
    cost: Omitted[Number] = None
    capacity: Omitted[Number] = None
    flag_below: Omitted[Number] = None
    flag_at_or_above: Omitted[Number] = None


class Standard(Document):
    """What someone who relies on a report requires of it. Every standard includes the baseline."""

    name: Name
    criteria: Omitted[list[RequiredCriterion]] = None
    settings: Omitted[RequiredSettings] = None
    """Those under which the bounds of `criteria` are meant."""
    least_events: Omitted[Annotated[int, Strict(), Field(ge=1, le=10**9)]] = None
    """The fewest patients with the event that the study may have."""
    claims: Omitted[list[ClaimName]] = None
    """Claims that the report must support."""
    checks: Omitted[list[CheckName]] = None
    """Integrity checks that must have passed."""
    separate_custodian: Omitted[Flag] = None
    """True if the outcomes must have been held by someone other than the plan's authors."""
    scored_by_service: Omitted[Flag] = None
    """True if the service itself must have computed the predictions."""
    signoffs: Omitted[Annotated[int, Strict(), Field(ge=1, le=100)]] = None
    """How many reviewers must have approved the report."""
    accept: Omitted[list[Annotated[Id, AfterValidator(_waivable)]]] = None
    """Codes of the baseline to waive, and ids of evaluations whose failure or override is waived."""


class Shortfall(Record):
    """One reason why a report is not approved, or why a plan cannot lead to an approval."""

    code: ShortfallCode
    detail: str
    remedy: str
    """What to do about it."""
    evaluation: Omitted[str] = None
    """The evaluation whose id, in a standard's `accept`, waives this shortfall."""
