"""What rules a claim out whatever the outcomes are. The preview and the report give the same reasons."""

from collections.abc import Iterator, Sequence

from foreseal.approval.metric_kinds import UTILITY_GAIN
from foreseal.approval.row_counts import RowCounts
from foreseal.approval.trials import departures_from_assignment, is_randomised
from foreseal.schema.criteria import Criterion
from foreseal.schema.plans import Plan
from foreseal.schema.report import Blinding
from foreseal.schema.results import JudgedCriterion
from foreseal.wording import listed


def beats_comparator(criterion: Criterion | JudgedCriterion) -> bool:
    """Whether it requires the model to be at least as useful as the comparator."""
    bounded = criterion.at_least is not None and criterion.at_least >= 0
    return criterion.metric in UTILITY_GAIN and bounded and not criterion.contrast


def obstacles_by_design(
    claim: str, plan: Plan, criteria: Sequence[Criterion | JudgedCriterion], blinding: Blinding, rows: RowCounts | None
) -> Iterator[str]:
    """A sentence for each. `rows` is None where the cohort was not reviewed."""
    if claim == "clinical_validity" and plan.context.reference_standard.kind == "management_decision":
        yield "The reference is a management decision, which shows only agreement with what clinicians chose to do."
    if claim == "modelled_utility" and not any(map(beats_comparator, criteria)):
        yield "No criterion requires the model to beat the comparator, and beating zero is not beating current care."
    if claim != "demonstrated_benefit":
        return
    trial = plan.design.trial
    if not (trial and trial.randomised):
        yield "The arms were not randomised, so a difference between them may have other causes."
    elif not is_randomised(trial, blinding):
        yield "The dataset's custodian has not declared a randomised trial of this model with these arms."
    if departures := departures_from_assignment(plan.design, rows):
        yield f"The arms are not compared as they were assigned, since the plan {listed(departures)}."
