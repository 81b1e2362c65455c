"""Each site's own results, their pooling, and the criteria that some site fails."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from foreseal.engine.analysis.criteria import judged_metrics, status_of
from foreseal.engine.analysis.estimates import Estimator, Measure, round_significant
from foreseal.engine.analysis.harms import Scope, local_criteria, local_harms, trial_criteria
from foreseal.engine.analysis.outcome_copies import copied_parts
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis_set.sites import MOST_SITES, Sites
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Criterion
from foreseal.schema.findings import FailedSites, Harm, SiteFailure
from foreseal.schema.results import CriterionStatus, Interval, IntervalEstimate, SiteAnalysis, SiteResult
from foreseal.stats.estimate import Undefined
from foreseal.stats.metric import Metric, Needs
from foreseal.stats.metrics import METRICS
from foreseal.stats.pooling import for_pooling, pool

_USUAL = ("auroc", "oe_ratio", "calibration_slope", "net_benefit")
_FALSE_ALARM = 0.05
"""The chance of naming any site as failing a criterion that holds at all of them. No plan can make it stricter."""


@dataclass(frozen=True)
class SiteFindings:
    analyses: list[SiteAnalysis] | None = None
    failures: list[SiteFailure] | None = None
    remark: str | None = None
    copied: Sequence[str] = ()
    harms: Sequence[Harm] = ()
    harm_in_trial: bool = False


class _Judge:
    """Takes the sites one at a time and in order, so that only one site's arrays are held."""

    def __init__(self, cohort: AnalysisSet, sites: Sites) -> None:
        self._spec, self._sites = cohort.spec, sites
        self._asked = _criteria(cohort.spec), local_criteria(cohort), trial_criteria(cohort.spec)
        self._statuses: list[list[dict[str, CriterionStatus]]] = [[] for _ in self._asked]

    def add(self, at_site: Estimator) -> None:
        for criteria, statuses in zip(self._asked, self._statuses, strict=True):
            statuses.append(_statuses(self._spec, self._sites, at_site, criteria))

    def findings(self, scope: Scope) -> SiteFindings:
        of_plan, of_decisions, of_arms = (_failures(self._sites, each) for each in self._statuses)
        harms = local_harms(self._asked[1], of_decisions, scope)
        return SiteFindings(failures=of_plan, harms=harms, harm_in_trial=FailedSites.of(of_arms).are_widespread)


def analyse_sites(cohort: AnalysisSet, as_predicted: pl.DataFrame | None) -> SiteFindings:
    """Analyses each site as a cohort of its own. A lead time blanks scores, so copies are sought in `as_predicted`."""
    if not (sites := Sites.of(cohort.rows, cohort.spec.study.dataset.min_group_size)).judged:
        return SiteFindings()
    spec, parts = cohort.spec, sites.parts(cohort.rows)
    wanted = judged_metrics(spec, _criteria(spec), _USUAL) if sites.shown else []
    measures, judge = [], _Judge(cohort, sites)
    for site, part in parts.items():
        estimator = Estimator(spec, partial(cohort.metric_input, part))
        if site in sites.shown:
            measures.append([estimator.measure(*each, spec.plan.analysis.confidence) for each in wanted])
        judge.add(estimator)
    analyses = [_analysis(spec, *each, sites.shown, [row[at] for row in measures]) for at, each in enumerate(wanted)]
    unshown = cohort.rows.height - sum(parts[site].height for site in sites.shown)
    remark = (
        f"The results by site leave out {unshown:,} of the rows, whose site is missing, is too small to name, or is "
        f"not among the {MOST_SITES} largest. They count in every other result."
    )
    scored = (cohort.rows, parts) if as_predicted is None else (as_predicted, sites.parts(as_predicted))
    copied = [name for name, _ in sites.told(copied_parts(*scored, spec.plan.design.horizon))]
    found = judge.findings("sites")
    return replace(found, analyses=analyses or None, remark=remark if analyses and unshown else None, copied=copied)


def judge_sites(cohort: AnalysisSet, scope: Scope) -> SiteFindings:
    """Only the failures and the harms of `analyse_sites`."""
    if not (sites := Sites.of(cohort.rows, cohort.spec.study.dataset.min_group_size)).judged:
        return SiteFindings()
    judge = _Judge(cohort, sites)
    for part in sites.parts(cohort.rows).values():
        judge.add(Estimator(cohort.spec, partial(cohort.metric_input, part)))
    return judge.findings(scope)


def _criteria(spec: AnalysisSpec) -> list[Criterion]:
    """A capacity is shared by all patients, so a site has none of its own."""
    return [each for each in spec.plan.criteria if Needs.CAPACITY not in METRICS[each.metric].needs]


def _statuses(
    spec: AnalysisSpec, sites: Sites, at_site: Estimator, criteria: list[Criterion]
) -> dict[str, CriterionStatus]:
    confidence = 1 - _FALSE_ALARM / len(sites.judged)
    return {
        each.id: status_of(each, at_site.measure(METRICS[each.metric], spec.threshold_of(each), confidence))
        for each in criteria
        if each.rule == "interval" and each.scope is None
    }


def _failures(sites: Sites, by_site: list[dict[str, CriterionStatus]]) -> list[SiteFailure]:
    failures = []
    for criterion in by_site[0]:
        statuses = {site: each[criterion] for site, each in zip(sites.judged, by_site, strict=True)}
        failing = {site for site, status in statuses.items() if status == "not_met"}
        if failed := sites.told([site for site in statuses if site in failing]):
            names, sizes = zip(*failed, strict=True)
            # That a hidden site has no estimate would tell that it had no event.
            named = {site for site in sites.shown if statuses[site] != "not_evaluable"}
            judged = len(named) + len(statuses) - len(sites.shown)
            most_patients = 2 * sum(sites.shown.values()) >= sites.patients
            if most_patients and 2 * len(failing & named) >= len(named) > 1:  # small sites must not dilute that
                judged = len(named) + len(failed) - len(failing & named)
            share = round_significant(sum(sizes) / sites.patients)
            failures.append(SiteFailure(criterion=criterion, failed=list(names), sites=judged, share=share))
    return failures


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
