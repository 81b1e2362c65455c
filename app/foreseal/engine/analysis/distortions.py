"""Whether a criterion is met, or missed, only because something has made the event rarer or commoner than it is.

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
from foreseal.stats.estimate import Floats, Mask
from foreseal.stats.outliers import outlying_groups

_TENTHS, _FEW_EVENTS = np.arange(1, 10) / 10, 0.2


def distortions(
    cohort: AnalysisSet, overall: Estimator, judged: Sequence[JudgedCriterion], analysed: Analysed
) -> list[Distortion]:
    """A stated prevalence has undone them all already."""
    spec = cohort.spec
    decided = {each.id: each for each in judged if each.status in ("met", "not_met") and each.metric in OF_PREDICTIONS}
    if not decided or spec.kind == "continuous" or spec.plan.design.prevalence is not None:
        return []
    criteria = [each for each in spec.plan.criteria if each.id in decided]
    before, failed = list(decided.values()), any(each.status == "not_met" for each in judged)
    if any(each.metric in UTILITY for each in criteria):
        criteria += (margins := [each for each in baseline_criteria(spec) if each.id != BETTER_THAN_CHANCE])
        before += [judge(spec, each, overall) for each in margins]

    def matters(undone: AnalysisSet) -> bool:
        estimator = estimator_of(undone, wanted=judged_metrics(spec, criteria))
        after = judge_all(undone, criteria, estimator)
        if failed:
            return any(
                (first.status, then.status) == ("not_met", "met") for first, then in zip(before, after, strict=True)
            )
        harmful = not spec.plan.design.trial and any(harms(undone, estimator)) and not any(harms(cohort, overall))
        return harmful or any(map(_is_lost, before, after))

    return sorted({name for name, undone in _undone(cohort, analysed) if matters(undone)})


def _is_lost(before: JudgedCriterion, after: JudgedCriterion) -> bool:
    """Fewer patients alone would widen the interval, and leave the estimate within the first one."""
    if before.status != "met" or after.status == "met":
        return False
    if after.estimate is None or after.status == "not_met":
        return True
    pairs = (after.estimate, before.lower), (before.upper, after.estimate)
    return any(low is not None and high is not None and low < high for low, high in pairs)


def _undone(cohort: AnalysisSet, analysed: Analysed) -> Iterator[tuple[Distortion, AnalysisSet]]:
    spec, rows = cohort.spec, cohort.rows
    for distortion, reweighted in analysed.reweighted.items():
        yield distortion, AnalysisSet.of(spec, reweighted)
    for name in ("site", "batch", "period"):
        odd = _in_outlying_groups(cohort, rows[name]) if name in rows.columns else np.zeros(0, bool)
        if odd.any() and count_patients(rows["patient"].filter(odd)) >= spec.study.dataset.min_group_size:
            yield name, replace(cohort, rows=rows.filter(~odd))
            event = cohort.as_seen.outcome
            if event[~odd].sum() < _FEW_EVENTS * event.sum() and not event[odd].all():  # the rest may be the unlinked
                yield name, replace(cohort, rows=rows.filter(odd))


def _in_outlying_groups(cohort: AnalysisSet, groups: pl.Series) -> Mask:
    """Someone who left early counts for their part of the follow-up."""
    rows, event, horizon = cohort.rows, cohort.as_seen.outcome, cohort.spec.plan.design.horizon
    group = (groups.to_physical().cast(pl.Int64) + 1).fill_null(0).to_numpy()
    group = (np.cumsum(np.bincount(group) > 0) - 1)[group]
    cuts = _cuts(cohort.as_seen.prediction, event > 0)
    strata = len(cuts) + 1
    cell = group * strata + np.searchsorted(cuts, cohort.as_seen.prediction, side="right")
    followed = np.minimum(rows["time"].to_numpy() / horizon, 1) if horizon else 1
    per_row = 1.0 if cohort.as_seen.patient is None else count_patients(rows["patient"]) / rows.height
    events, others = (
        per_row * np.bincount(cell, each, (group.max() + 1) * strata).astype(float).reshape(-1, strata)
        for each in (event, (1 - event) * followed)
    )
    return np.isin(group, np.flatnonzero(outlying_groups(events, others)))


def _cuts(ordered: Floats, event: Mask) -> Floats:
    """The tenths of each outcome's predictions. Those of the whole would put most of a rare event in one stratum."""
    kinds = ordered[event], ordered[~event]
    return np.unique(np.concatenate([each[(_TENTHS * len(each)).astype(int)] for each in kinds if len(each)]))
