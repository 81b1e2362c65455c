"""What a reader should know about how the numbers were computed."""

from collections.abc import Iterator

from foreseal.engine.analysis.censoring import FEWEST_TO_ADJUST
from foreseal.engine.analysis_set.covariates import describe_covariates
from foreseal.engine.analysis_set.outcome_chance import FEWEST_GAPS
from foreseal.engine.rows import Analysed
from foreseal.engine.spec import AnalysisSpec
from foreseal.stats.logistic import logit_range, rows_at_the_ends
from foreseal.stats.metric import Needs
from foreseal.stats.metrics import METRICS
from foreseal.stats.sample import Sample


def method_notes(spec: AnalysisSpec, analysed: Analysed, sample: Sample) -> Iterator[str]:
    """The report's remarks, which say which estimators were used and what they assume."""
    design = spec.plan.design
    if METRICS["accuracy"] in spec.metrics:
        yield (
            "Accuracy is descriptive. It counts a missed event and an unneeded action alike, which the decision does "
            "not, and where events are rare a rule that never acts scores well."
        )
    if METRICS["ici"] in spec.metrics:
        yield "The integrated calibration index is descriptive. Chance keeps it above 0 even for a perfect model."
    if METRICS["calibration_boundary"] in spec.metrics:
        yield (
            "The calibration boundary is a finding about these data. Adopting it as a cutoff makes a new model, which "
            "needs new patients."
        )
    if spec.plan.decision and spec.plan.decision.combine:
        yield (
            "The model acts together with the comparator, so metrics of actions describe the two together. "
            "Metrics of ranking and calibration describe the model alone."
        )
    if design.lead_time:
        yield (
            "A row that gave too little warning of its event, or whose event has no date, counts as having the lowest "
            "prediction. Calibration is therefore not reported."
        )
    elif spec.scale == "probability" and (moved := rows_at_the_ends(sample.prediction)):
        low, high = logit_range(sample.prediction)
        yield (
            f"{moved:,} of the predicted risks are 0 or 1. They count as they are, except that fits which need a "
            f"logit take 0 as {low:.3g} and 1 as 1 - {1 - high:.3g}."
        )
    if analysed.whole is not None:
        yield _missing_outcomes(spec, weighted=analysed.complete_cases is not None)
    if spec.new_sites:
        yield (
            "Intervals speak of the average of sites like these, by leaving out one site at a time. "
            "The bands of the plots, and each site's own interval, speak of these sites only."
        )
    if sample.patient is not None:
        unit = "clusters" if design.trial and design.trial.cluster else "patients"
        yield f"Intervals treat the {int(sample.patients):,} {unit}, not the {len(sample):,} rows, as independent."
    if design.prevalence is not None:
        yield f"Events and non-events are weighted to the stated prevalence of {design.prevalence:g}, taken as exact."
    if sample.censored:
        yield f"{_censoring(spec, sample)} Someone with a competing event counts as not having had the event."
    if (Needs.TRIAL | Needs.ACTIONS) in spec.supplies:
        yield "Metrics of the predictions pool both arms, although care in the model arm may have changed outcomes."


def _missing_outcomes(spec: AnalysisSpec, *, weighted: bool) -> str:
    if not weighted:
        return f"Fewer than {FEWEST_GAPS} outcomes are missing, so the rows that have one are analysed as they are."
    given = describe_covariates(spec)
    return f"Each row is weighted by the inverse of its chance of having an outcome, given {given}."


def _censoring(spec: AnalysisSpec, sample: Sample) -> str:
    if sample.censoring_weight is not None:
        return (
            "Each outcome is replaced by a doubly robust stand-in, which allows for censoring that depends on "
            f"{describe_covariates(spec)}. A subgroup or site has a fit of its own or, with fewer than "
            f"{FEWEST_TO_ADJUST} censored patients or events, may have the textbook estimators."
        )
    why = "as the plan asks" if not spec.adjusts_for_censoring else "since there is too little to adjust for"
    return f"The textbook estimators are used, {why}. They assume that censoring is unrelated to the patient's risk."
