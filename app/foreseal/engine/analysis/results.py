"""The half of the engine that sees outcomes. It runs after unblinding, so odd data gives nulls and never an error."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from foreseal.approval.dossier import LEAST_CONFIDENCE
from foreseal.approval.metric_kinds import OF_COMPARATOR, OVER_COMPARATOR, TRIAL
from foreseal.engine.analysis.baseline import (
    judge_as_predicted,
    judge_baseline,
    judge_before_outcomes,
    missed_before_outcomes,
)
from foreseal.engine.analysis.batches import copied_batches, judge_batches
from foreseal.engine.analysis.counts import count_actions
from foreseal.engine.analysis.criteria import judge_all
from foreseal.engine.analysis.curves import draw_curves
from foreseal.engine.analysis.distortions import distortions
from foreseal.engine.analysis.estimates import Estimator, estimator_of, round_significant
from foreseal.engine.analysis.harms import harms
from foreseal.engine.analysis.method_notes import method_notes
from foreseal.engine.analysis.missing import missing_outcomes
from foreseal.engine.analysis.outcome_copies import final_auroc, rank_correlation
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis.sensitivity import complete_cases, independent_censoring, reference_error, unweighted
from foreseal.engine.analysis.sites import analyse_sites
from foreseal.engine.rows import Analysed
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Subgroup
from foreseal.schema.curves import Curves
from foreseal.schema.findings import Findings, Harm
from foreseal.schema.results import JudgedCriterion, Result, SensitivityAnalysis
from foreseal.schema.study import Study
from foreseal.stats.metric import Metric

_GAIN = ["delta_expected_utility"]


@np.errstate(all="ignore")  # what overflows is reported as null
def analyse(study: Study, analysed: Analysed) -> Findings:
    """Every result, criterion, curve and sensitivity analysis that the plan asks for."""
    spec = AnalysisSpec(study)
    cohort = AnalysisSet.of(spec, analysed.rows)
    # numpy frees the interpreter, so the parts that do not depend on each other share two cores.
    with ThreadPoolExecutor(2, initializer=partial(np.seterr, all="ignore")) as threads:
        of_sites = threads.submit(analyse_sites, cohort, analysed.as_predicted)
        overall = estimator_of(cohort)
        criteria = judge_all(cohort, study.plan.criteria, overall)
        of_cohort = threads.submit(_estimates, cohort, analysed, overall)
        of_gaps = threads.submit(missing_outcomes, spec, analysed, criteria)
        curves = threads.submit(lambda: draw_curves(cohort, overall.data) if overall.data else Curves())
        counts = threads.submit(count_actions, cohort)
    sites, (baseline, harmed, missed, results, varied) = of_sites.result(), of_cohort.result()
    batches = judge_batches(cohort)
    compared = any(each.metric in OVER_COMPARATOR for each in criteria)
    by_row = analysed.sample.rows > analysed.sample.patients > 0 and study.plan.design.records != "equal"
    remarks = method_notes(spec, analysed, overall.data.sample) if overall.data else ()
    return Findings(
        results=results,
        criteria=criteria,
        baseline=baseline,
        harms=[*harmed, *sites.harms, *batches.harms] or None,
        missed_before_outcomes=missed or None,
        distortions=distortions(cohort, overall, criteria, analysed) or None,
        rank_correlation=rank_correlation(cohort),
        between_arms=next(iter(_plain_results(cohort, TRIAL)), None),
        harm_at_sites=sites.harm_in_trial or None,
        of_comparator=_plain_results(cohort, OF_COMPARATOR if compared else ()) or None,
        over_comparator=next(
            iter(_plain_results(cohort, _GAIN if "comparator" in cohort.rows.columns else (), weighted=True)), None
        ),
        final_auroc=final_auroc(cohort),
        errors_capped=_errors_capped(cohort),
        sites=sites.analyses,
        site_failures=sites.failures,
        batch_failures=batches.failures,
        copied_at=[*sites.copied, *copied_batches(analysed, study.plan.design.horizon)] or None,
        counts=counts.result(),
        metrics=[metric.info_by_row if by_row else metric.info for metric in spec.metrics],
        curves=curves.result(),
        sensitivity_analyses=[analysis for analysis in (of_gaps.result(), *varied) if analysis],
        remarks=[*remarks, *filter(None, [sites.remark])],
    )


def _estimates(
    cohort: AnalysisSet, analysed: Analysed, overall: Estimator
) -> tuple[list[JudgedCriterion], list[Harm], list[str], list[Result], list[SensitivityAnalysis | None]]:
    """The baseline, the results and the sensitivity analyses. They share an estimator, which serves one thread."""
    spec = cohort.spec
    baseline = [*judge_baseline(cohort, overall), *judge_as_predicted(spec, analysed)]
    missed = []
    if analysed.before_outcomes:
        earlier = AnalysisSet.of(spec, analysed.before_outcomes.rows)
        baseline += judge_before_outcomes(earlier)
        missed = missed_before_outcomes(cohort, overall, earlier)
    results = _results(spec, overall, None)
    for subgroup, rows in cohort.levels():
        results += _results(spec, estimator_of(cohort, rows), subgroup)
    varied = [
        complete_cases(spec, analysed, results),
        independent_censoring(cohort, overall, results),
        unweighted(cohort, overall),
        reference_error(spec, overall),
    ]
    return baseline, list(harms(cohort, overall)), missed, results, varied


def _results(spec: AnalysisSpec, estimator: Estimator, subgroup: Subgroup | None) -> list[Result]:
    return [_result(estimator, *each, spec.plan.analysis.confidence, subgroup) for each in spec.wanted]


def _errors_capped(cohort: AnalysisSet) -> float | None:
    if (cap := cohort.spec.plan.analysis.error_cap) is None or cohort.rows.is_empty():
        return None
    sample = cohort.as_seen
    return round_significant(sample.mean((np.abs(sample.prediction - sample.outcome) > cap).astype(float)))


def _plain_results(cohort: AnalysisSet, names: Collection[str], *, weighted: bool = False) -> list[Result]:
    """Neither a higher confidence, nor weights, nor an interval for new sites may hide a fault."""
    spec, design = cohort.spec, cohort.spec.plan.design
    wanted = [(each, spec.threshold if each.has_threshold else None) for each in spec.metrics if each.name in names]
    loses_weights = not weighted and (design.weights or design.target_population)
    if not wanted or not (loses_weights or spec.new_sites or spec.plan.analysis.confidence != LEAST_CONFIDENCE):
        return []
    plain = replace(cohort if weighted else cohort.as_sampled, spec=spec.overridden("design", sites=None))
    estimator = estimator_of(plain, wanted=wanted)
    return [_result(estimator, *each, LEAST_CONFIDENCE) for each in wanted]


def _result(
    estimator: Estimator, metric: Metric, threshold: float | None, confidence: float, subgroup: Subgroup | None = None
) -> Result:
    measure = estimator.measure(metric, threshold, confidence)
    return Result(
        metric=metric.name,
        threshold=threshold,
        subgroup=subgroup,
        estimate=measure.estimate,
        lower=measure.lower,
        upper=measure.upper,
        method=measure.method,
        reason=measure.reason,
        standard_error=measure.standard_error,
        scale=metric.scale if measure.standard_error else None,
    )
