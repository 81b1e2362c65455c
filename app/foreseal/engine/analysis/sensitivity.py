"""Sensitivity analyses of the weights and of the reference standard. Neither changes a result or a criterion."""

import polars as pl

from foreseal.engine.analysis.criteria import judge_all
from foreseal.engine.analysis.estimates import Estimator, round_significant
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.results import Figure, SensitivityAnalysis
from foreseal.stats.metrics import METRICS


def unweighted(cohort: AnalysisSet, overall: Estimator) -> SensitivityAnalysis | None:
    if "weight" not in cohort.rows.columns or overall.data is None:
        return None
    spec, sample = cohort.spec, overall.data.sample
    as_sampled = AnalysisSet(spec, cohort.rows.with_columns(weight=pl.lit(1.0)), (1.0, 1.0))
    figures = [
        Figure(
            label=f"{METRICS[judged.metric].label}, unweighted ({judged.id})",
            estimate=judged.estimate,
            lower=judged.lower,
            upper=judged.upper,
            reason=judged.reason,
        )
        for judged in judge_all(as_sampled, spec.plan.criteria)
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
            "so this shows what could be at utility and corrects nothing."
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
