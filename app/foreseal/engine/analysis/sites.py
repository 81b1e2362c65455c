"""Each site's own results, their pooling, and the criteria that some site fails."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from foreseal.engine.analysis.criteria import judged_metrics, status_of
from foreseal.engine.analysis.estimates import Estimator, Measure, round_significant
from foreseal.engine.analysis.outcome_copies import copied_parts
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis_set.counting import count_by, count_patients
from foreseal.engine.analysis_set.subgroups import fits_a_report
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Criterion
from foreseal.schema.findings import SiteFailure
from foreseal.schema.results import Interval, IntervalEstimate, SiteAnalysis, SiteResult
from foreseal.stats.estimate import Undefined
from foreseal.stats.metric import Metric, Needs
from foreseal.stats.metrics import METRICS
from foreseal.stats.pooling import for_pooling, pool

MOST_SITES = 500
"""Of more sites than this, only the largest are analysed."""
_USUAL = ("auroc", "oe_ratio", "calibration_slope", "net_benefit")
_FALSE_ALARM = 0.05
"""The chance of naming any site as failing a criterion that holds at all of them. No plan can make it stricter."""


@dataclass(frozen=True)
class SiteFindings:
    analyses: list[SiteAnalysis] | None = None
    failures: list[SiteFailure] | None = None
    remark: str | None = None
    copied: list[str] | None = None


def analyse_sites(cohort: AnalysisSet) -> SiteFindings:
    """Analyses each site that is large enough to name as a cohort of its own, if there are two or more.

    So is a lone one that has half of the patients, if the others are too many to be found by subtraction.
    """
    spec, (sizes, unnamed) = cohort.spec, _named_sites(cohort)
    patients = count_patients(cohort.rows["patient"]) if sizes else 0
    elsewhere = patients - sum(sizes.values())
    if len(sizes) < 2 and not spec.study.dataset.min_group_size <= elsewhere <= patients / 2:
        return SiteFindings()
    # A capacity is shared by all patients, so a site has none of its own.
    criteria = [each for each in spec.plan.criteria if Needs.CAPACITY not in METRICS[each.metric].needs]
    wanted = judged_metrics(spec, criteria, _USUAL)
    tested = [each for each in criteria if each.rule == "interval" and each.scope is None]

    named = cohort.rows.filter(pl.col("site").is_in(list(sizes))) if unnamed else cohort.rows
    parts = named.partition_by("site", as_dict=True)
    measures, strict = [], []
    for site in sizes:
        measure = Estimator(spec, partial(cohort.metric_input, parts[site,])).measure
        measures.append([measure(*each, spec.plan.analysis.confidence) for each in wanted])
        corrected = 1 - _FALSE_ALARM / len(sizes)
        strict.append([measure(METRICS[each.metric], spec.threshold_of(each), corrected) for each in tested])
    analyses = [_analysis(spec, *each, sizes, [row[at] for row in measures]) for at, each in enumerate(wanted)]
    failures = [_failure(each, sizes, patients, [row[at] for row in strict]) for at, each in enumerate(tested)]
    remark = (
        f"The analysis by site leaves out {unnamed:,} of the rows, whose site is missing, is too small to name, or is "
        f"not among the {MOST_SITES} largest. They count in every other result."
    )
    copied = copied_parts(cohort.rows, {site: parts[site,] for site in sizes}, spec.plan.design.horizon) or None
    return SiteFindings(analyses, [each for each in failures if each.failed], remark if unnamed else None, copied)


def _named_sites(cohort: AnalysisSet) -> tuple[dict[str, int], int]:
    """The number of patients at each site that may be named, in the sites' order, and the rows that are at none."""
    if "site" not in cohort.rows.columns:
        return {}, 0
    counts = count_by(cohort.rows, "site").select(site="level", patients="patients", rows="rows").drop_nulls()
    large = counts.filter(pl.col("patients") >= cohort.spec.study.dataset.min_group_size)
    largest = large.sort("patients", "site", descending=True).head(MOST_SITES).sort("site")
    named = [row for row in largest.iter_rows() if fits_a_report(row[0])]
    return {site: patients for site, patients, _ in named}, cohort.rows.height - sum(rows for _, _, rows in named)


def _failure(criterion: Criterion, sites: dict[str, int], patients: int, measures: list[Measure]) -> SiteFailure:
    statuses = [status_of(criterion, measure) for measure in measures]
    failed = [site for site, status in zip(sites, statuses, strict=True) if status == "not_met"]
    judged = len(sites) - statuses.count("not_evaluable")
    share = sum(sites[each] for each in failed) / patients
    return SiteFailure(criterion=criterion.id, failed=failed, sites=judged, share=round_significant(share))


def _analysis(
    spec: AnalysisSpec, metric: Metric, threshold: float | None, sizes: dict[str, int], measures: list[Measure]
) -> SiteAnalysis:
    levels = [
        SiteResult(
            level=site, patients=patients, estimate=one.estimate, lower=one.lower, upper=one.upper, reason=one.reason
        )
        for (site, patients), one in zip(sizes.items(), measures, strict=True)
    ]
    analysis = SiteAnalysis(metric=metric.name, threshold=threshold, levels=levels, scale=metric.scale)
    usable = [found for measure in measures if (found := for_pooling(metric, measure))]
    with suppress(Undefined):
        pooled = pool(
            [each[0] for each in usable], [each[1] for each in usable], metric.scale, spec.plan.analysis.confidence
        )
        numbers = np.clip([pooled.estimate, *pooled.limits, *pooled.prediction], *metric.span)
        estimate, lower, upper, low, high = map(round_significant, numbers.tolist())
        return analysis.model_copy(
            update={
                "pooled": IntervalEstimate(estimate=estimate, lower=lower, upper=upper),
                "tau": round_significant(pooled.tau),
                "prediction": Interval(lower=low, upper=high),
            }
        )
    return analysis
