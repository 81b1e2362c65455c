"""The same metrics under other assumptions than the plan's. None of these changes a result or a criterion."""

from dataclasses import replace

from foreseal.engine.analysis.criteria import judge_all, judged_metrics
from foreseal.engine.analysis.estimates import Estimator, estimator_of, round_significant
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis_set.covariates import describe_covariates
from foreseal.engine.rows import Analysed
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.results import Figure, IntervalEstimate, Result, SensitivityAnalysis
from foreseal.stats.metrics import METRICS
from foreseal.wording import percent

_USUAL = ("delta_net_benefit", "sensitivity", "auroc", "oe_ratio", "calibration_slope", "mae")


def complete_cases(spec: AnalysisSpec, analysed: Analysed, results: list[Result]) -> SensitivityAnalysis | None:
    """Where rows are weighted for missing outcomes, what the textbook analysis of the known ones gives."""
    if analysed.complete_cases is None:
        return None
    return SensitivityAnalysis(
        kind="complete_cases",
        title="Complete cases",
        description=(
            "The reported results weight each row by the inverse of its chance of having an outcome, given "
            f"{describe_covariates(spec)}. The textbook analysis beside them takes the "
            "rows with an outcome as they are, which is biased if they differ from the others."
        ),
        figures=_beside(results, AnalysisSet.of(spec, analysed.complete_cases)),
    )


def independent_censoring(cohort: AnalysisSet, overall: Estimator, results: list[Result]) -> SensitivityAnalysis | None:
    """Where censored outcomes have stand-ins, what the textbook estimators give."""
    if overall.data is None or overall.data.sample.censoring_weight is None:
        return None
    spec = cohort.spec
    return SensitivityAnalysis(
        kind="censoring",
        title="If censoring is independent",
        description=(
            f"The reported results allow for leaving follow-up to depend on {describe_covariates(spec)}. "
            "The textbook estimators beside them (Aalen-Johansen risks, and Kaplan-Meier censoring weights) assume "
            "that it depends on nothing, and are biased if sicker patients leave sooner or later than others."
        ),
        figures=_beside(results, replace(cohort, spec=spec.overridden("analysis", censoring="independent"))),
    )


def _beside(results: list[Result], varied: AnalysisSet) -> list[Figure]:
    """The judged metrics and the usual ones under another plan or on other rows, each with the overall result."""
    spec, overall = varied.spec, {(each.metric, each.threshold): each for each in results if each.subgroup is None}
    wanted = judged_metrics(spec, spec.plan.criteria, _USUAL)
    other, figures = estimator_of(replace(varied, decides=False), wanted=wanted), []
    for metric, threshold in wanted:
        found, result = other.measure(metric, threshold, spec.plan.analysis.confidence), overall[metric.name, threshold]
        at = f" at {percent(threshold)}" if threshold and threshold != spec.threshold else ""
        reported = IntervalEstimate(estimate=result.estimate, lower=result.lower, upper=result.upper)
        figures.append(
            Figure(
                label=metric.label + at,
                estimate=found.estimate,
                lower=found.lower,
                upper=found.upper,
                reason=found.reason if found.estimate is None else None,
                reported=reported,
            )
        )
    return figures


def unweighted(cohort: AnalysisSet, overall: Estimator) -> SensitivityAnalysis | None:
    """Where the plan's design gives weights, each criterion's metric without any."""
    design = cohort.spec.plan.design
    by_design = design.weights or design.target_population or design.prevalence or design.records == "equal"
    if not by_design or overall.data is None:
        return None
    spec, sample = cohort.spec, overall.data.sample
    figures = [
        Figure(
            label=f"{METRICS[judged.metric].label}, unweighted ({judged.id})",
            estimate=judged.estimate,
            lower=judged.lower,
            upper=judged.upper,
            reason=judged.reason,
        )
        for judged in judge_all(cohort.as_sampled, spec.plan.criteria)
    ]
    return SensitivityAnalysis(
        kind="unweighted",
        title="Without weights",
        description=(
            "Each criterion's metric in the sample as it was drawn, which describes this sample's mix and not the "
            "population's. The effective sample size is Kish's: the number of equally weighted patients that would "
            "be as informative as the weighted ones."
        ),
        figures=[*figures, Figure(label="Effective sample size", estimate=round_significant(sample.effective_size))],
    )


def reference_error(spec: AnalysisSpec, overall: Estimator) -> SensitivityAnalysis | None:
    """What the observed accuracy would imply if the reference standard erred at each of the plan's rates."""
    analysis = spec.plan.analysis
    if not analysis.reference_error:
        return None
    accuracy = overall.measure(METRICS["accuracy"], spec.threshold, analysis.confidence)
    return SensitivityAnalysis(
        kind="reference_error",
        title="Errors in the reference standard",
        description=(
            "The agreement with the true state, (accuracy - e) / (1 - 2e), that would give the observed accuracy if "
            "the reference were wrong in a share e of patients. It assumes that the reference errs equally often in "
            "events and non-events, and independently of the prediction and of the patient. Real errors seldom do, "
            "so this shows what could be at stake and corrects nothing."
        ),
        figures=[_true_agreement(accuracy.estimate, accuracy.reason, rate) for rate in analysis.reference_error],
    )


def _true_agreement(accuracy: float | None, reason: str | None, rate: float) -> Figure:
    label = f"True agreement if the reference errs in {100 * rate:g}%"
    if accuracy is None:
        return Figure(label=label, estimate=None, reason=reason)
    agreement = round((accuracy - rate) / (1 - 2 * rate), 12)
    if not 0 <= agreement <= 1:
        return Figure(
            label=label, estimate=None, reason="no true agreement would give this accuracy at this error rate"
        )
    return Figure(label=label, estimate=agreement)
