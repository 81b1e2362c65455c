"""Whether the criteria are met only because something has made the event rarer or commoner than it is.

Each suspected distortion is undone, and the criteria are judged again. Only its name is told, since the figures would
describe patients who were left out, or a site that is too small to name.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from foreseal.approval.metric_kinds import OF_PREDICTIONS, UTILITY
from foreseal.engine.analysis.baseline import BETTER_THAN_CHANCE, baseline_criteria
from foreseal.engine.analysis.criteria import judge, judge_all, judged_metrics
from foreseal.engine.analysis.estimates import Estimator, estimator_of
from foreseal.engine.analysis.harms import harms
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis_set.counting import count_patients
from foreseal.engine.rows import Analysed
from foreseal.schema.findings import Distortion
from foreseal.schema.results import JudgedCriterion
from foreseal.stats.estimate import Mask
from foreseal.stats.outliers import outlying_groups

_STRATA, _COMMONER = 10, 1.5


def distortions(
    cohort: AnalysisSet, overall: Estimator, judged: Sequence[JudgedCriterion], analysed: Analysed
) -> list[Distortion]:
    """A stated prevalence has undone them all already."""
    spec = cohort.spec
    met = {each.id: each for each in judged if each.status == "met" and each.metric in OF_PREDICTIONS}
    if not met or spec.kind == "continuous" or spec.plan.design.prevalence is not None:
        return []
    criteria = [each for each in spec.plan.criteria if each.id in met]
    before = list(met.values())
    if any(each.metric in UTILITY for each in criteria):
        criteria += (margins := [each for each in baseline_criteria(spec) if each.id != BETTER_THAN_CHANCE])
        before += [judge(spec, each, overall) for each in margins]

    def matters(undone: AnalysisSet) -> bool:
        estimator = estimator_of(undone, wanted=judged_metrics(spec, criteria))
        harmful = not spec.plan.design.trial and any(harms(undone, estimator)) and not any(harms(cohort, overall))
        return harmful or any(map(_is_lost, before, judge_all(undone, criteria, estimator)))

    return [name for name, undone in _undone(cohort, analysed) if matters(undone)]


def _is_lost(before: JudgedCriterion, after: JudgedCriterion) -> bool:
    """Fewer patients alone would widen the interval, and leave the estimate within the first one."""
    if before.status != "met" or after.status == "met":
        return False
    if after.estimate is None or after.status == "not_met":
        return True
    pairs = (after.estimate, before.lower), (before.upper, after.estimate)
    return any(low is not None and high is not None and low < high for low, high in pairs)


def _undone(cohort: AnalysisSet, analysed: Analysed) -> Iterator[tuple[Distortion, AnalysisSet]]:
    spec, rows, sample = cohort.spec, cohort.rows, cohort.as_seen
    if factor := analysed.odds_with_excluded:
        yield "exclusions", AnalysisSet.of(spec, rows.with_columns(weight=sample.weight * factor**sample.outcome))
    if _has_sampling_fractions(cohort, analysed):
        yield "weights", AnalysisSet.of(spec, rows.with_columns(weight=1 / sample.weight))
    for name in ("site", "batch"):
        if name in rows.columns and (odd := _in_outlying_groups(cohort, rows[name])).any():
            yield name, replace(cohort, rows=rows.filter(~odd))


def _has_sampling_fractions(cohort: AnalysisSet, analysed: Analysed) -> bool:
    """Those are at most 1, and highest for the cases, where their inverses would be lowest."""
    given = analysed.rows if analysed.complete_cases is None else analysed.complete_cases
    if not cohort.spec.plan.design.weights or (given["weight"] > 1).any():
        return False
    weighted, plain = cohort.as_seen.mean(cohort.as_seen.outcome), cohort.as_seen.outcome.mean()
    return bool(weighted * (1 - plain) > _COMMONER * plain * (1 - weighted))


def _in_outlying_groups(cohort: AnalysisSet, groups: pl.Series) -> Mask:
    """The strata are tenths of the predictions. Someone who left early counts for their part of the follow-up."""
    rows, event, horizon = cohort.rows, cohort.as_seen.outcome, cohort.spec.plan.design.horizon
    group = (groups.to_physical().cast(pl.Int64) + 1).fill_null(0).to_numpy()
    group = (np.cumsum(np.bincount(group) > 0) - 1)[group]
    ordered = cohort.as_seen.prediction
    cuts = np.unique(ordered[np.arange(1, _STRATA) * len(ordered) // _STRATA])
    cell = group * _STRATA + np.searchsorted(cuts, ordered, side="right")
    followed = np.minimum(rows["time"].to_numpy() / horizon, 1) if horizon else 1
    per_row = 1.0 if cohort.as_seen.patient is None else count_patients(rows["patient"]) / rows.height
    events, others = (
        per_row * np.bincount(cell, each, (group.max() + 1) * _STRATA).astype(float).reshape(-1, _STRATA)
        for each in (event, (1 - event) * followed)
    )
    return np.isin(group, np.flatnonzero(outlying_groups(events, others)))
