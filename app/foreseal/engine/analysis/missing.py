"""What the rows without an outcome could have done to the verdict."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from foreseal.approval.harmful_decisions import HARMLESS
from foreseal.approval.row_counts import RowCounts
from foreseal.engine.analysis.baseline import baseline_criteria, judge_baseline, judge_before_outcomes
from foreseal.engine.analysis.criteria import RANK, bounds, judge_all, judged_metrics, parts_of
from foreseal.engine.analysis.estimates import estimator_of, round_significant
from foreseal.engine.analysis.harms import harms
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis_set.covariates import actions, sides
from foreseal.engine.rows import Analysed, in_value_order
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Criterion
from foreseal.schema.results import CriterionRange, CriterionStatus, Figure, JudgedCriterion, SensitivityAnalysis
from foreseal.stats.estimate import Floats, Mask
from foreseal.stats.metric import Needs
from foreseal.stats.metrics import METRICS

_PAIRED = ("delta_sensitivity", "delta_specificity")
_MOST_CUTS = 24
_ROWS_TO_SEARCH = 2_000_000
"""Each fill is a new analysis, so a large cohort gets fewer cuts."""

_FILLED = (
    "Each criterion is judged again with the missing outcomes filled in at their worst and at their best for it. "
    "The fills tried are: all events, none, events just where the model acts (or in one arm), and the reverse, which "
    "hold the extremes of every decision metric; and for other metrics, events above or below a range of predictions."
)
_NOT_FILLED = (
    "No worst case is filled in for these outcomes, so the results assume that, among rows that are "
    "otherwise alike, they are missing for reasons unrelated to their values."
)


def missing_outcomes(
    spec: AnalysisSpec, analysed: Analysed, judged: list[JudgedCriterion]
) -> SensitivityAnalysis | None:
    """Where outcomes are missing, how many are and, for a binary outcome, each criterion at its worst and best."""
    if (whole := analysed.whole) is None:
        return None
    analysis = SensitivityAnalysis(
        kind="missing_outcomes", title="Missing outcomes", description=_NOT_FILLED, figures=_shares(spec, whole)
    )
    if spec.kind != "binary" or spec.plan.design.lead_time or not judged:
        return analysis
    ranges = _ranges(spec, whole, judged)
    verdicts = {_verdict([each.worst for each in ranges]), _verdict([each.best for each in ranges])}
    found = {"description": _FILLED, "criteria": ranges, "verdict_could_change": len(verdicts) > 1}
    if verdicts == {"met"} and RowCounts.of(analysed.sample).has_gaps:
        found["baseline_at_risk"] = _baseline_at_risk(spec, whole, analysed.before_outcomes)
    return analysis.model_copy(update=found)


def _baseline_at_risk(spec: AnalysisSpec, whole: pl.DataFrame, earlier: Analysed | None) -> list[str]:
    tests, benefit = baseline_criteria(spec), []
    if trial := spec.plan.design.trial:
        bound = {"at_most" if trial.better == "lower" else "at_least": 0}
        asked = {"id": "benefit", "metric": "risk_difference", "rule": "interval", "rationale": "Patients fare better."}
        benefit = [Criterion.model_validate(asked | bound)]
    unmet: set[str] = set()
    for cohort in _filled(spec, whole, [*tests, *benefit]):
        estimator = estimator_of(cohort, wanted=judged_metrics(spec, [*tests, *benefit]))
        judged = [*judge_baseline(cohort, estimator), *judge_all(cohort, benefit, estimator)]
        unmet |= {each.id for each in judged if each.status != "met"}
        unmet |= {HARMLESS} if any(harms(cohort, estimator)) else set()
    for cohort in _filled(spec, earlier.whole, tests) if earlier and earlier.whole is not None else ():
        unmet |= {each.id for each in judge_before_outcomes(cohort) if each.status != "met"}
    return sorted(unmet)


def _verdict(statuses: Sequence[CriterionStatus]) -> CriterionStatus:
    least = min(statuses, key=RANK.__getitem__)
    return "inconclusive" if least == "not_evaluable" else least


def _shares(spec: AnalysisSpec, whole: pl.DataFrame) -> list[Figure]:
    missing = whole["missing"].to_numpy()
    groups = {"of all rows": np.ones(len(whole), dtype=bool), **sides(spec, whole, spec.threshold)}
    return [
        Figure(label=f"Missing share {words}", estimate=round_significant(missing[among].mean()))
        for words, among in groups.items()
        if among.any()
    ]


def _fills(spec: AnalysisSpec, criteria: Sequence[Criterion], unobserved: pl.DataFrame, known: int) -> Iterator[Mask]:
    yield np.ones(len(unobserved), dtype=bool)
    if unobserved.is_empty():
        return
    thresholds = dict.fromkeys(spec.threshold_of(each) or spec.threshold for each in criteria)
    for threshold in thresholds:
        yield from sides(spec, unobserved, threshold).values()
    if any(METRICS[each.metric].needs & (Needs.RANKING | Needs.RISKS) for each in criteria):
        yield from _above_cuts(unobserved["prediction"].to_numpy(), known)
    if any(METRICS[each.metric].needs & (Needs.COMPARATOR_RANKING | Needs.COMPARATOR_RISKS) for each in criteria):
        yield from _above_cuts(unobserved["comparator"].to_numpy(), known)
        if spec.scale in ("probability", "score"):  # a difference is extreme where the two disagree
            ours, theirs = unobserved["prediction"], unobserved["comparator"]
            yield from ((ours > theirs).to_numpy(), (ours.rank() > theirs.rank()).to_numpy())
    if any(each.metric in _PAIRED for each in criteria):
        for threshold in thresholds:
            model, comparator = actions(spec, unobserved, threshold).values()
            yield from (
                model & ~comparator,
                comparator & ~model,
                model != comparator,
                model & comparator,
                model | comparator,
            )


def _above_cuts(scores: Floats, known: int) -> Iterator[Mask]:
    distinct = np.unique(scores)
    cuts = int(np.clip(_ROWS_TO_SEARCH // (2 * known + 1), 1, _MOST_CUTS))
    # At one half, the outcome that is farther from a risk changes, which gives the Brier score's extremes.
    for cut in (0.5, *distinct[np.arange(1, cuts + 1) * len(distinct) // (cuts + 1)]):
        yield scores >= cut


def _filled(spec: AnalysisSpec, whole: pl.DataFrame, criteria: Sequence[Criterion]) -> Iterator[AnalysisSet]:
    """The rows with each of the fills that could be the worst or the best for one of the criteria."""
    whole = in_value_order(whole)  # once, so that each fill is nearly in order already
    gap, unobserved = whole["missing"].arg_true(), whole.filter(missing=True).drop("event")
    tried = _fills(spec, criteria, unobserved, len(whole) - len(gap))
    fills = {each.tobytes(): each for fill in tried for each in (fill, ~fill)}
    gaps = AnalysisSet(spec, unobserved, None)
    for level in dict.fromkeys(parts_of(gaps, each)[0] for each in criteria if each.contrast):
        assert level is not None  # a contrast is extreme where one level has its worst fill, and the other its best
        inside = unobserved.select(gaps.membership(level)).to_series().to_numpy()
        fills |= {each.tobytes(): each for each in (fill == inside for fill in fills.values())}
    for fill in fills.values():
        yield AnalysisSet.of(spec, whole.with_columns(whole["event"].clone().scatter(gap, pl.Series(fill))))


def _ranges(spec: AnalysisSpec, whole: pl.DataFrame, judged: list[JudgedCriterion]) -> list[CriterionRange]:
    criteria = spec.plan.criteria
    trials = [judged, *(judge_all(cohort, criteria) for cohort in _filled(spec, whole, criteria))]
    return [_range(criterion, found) for criterion, found in zip(criteria, zip(*trials, strict=True), strict=True)]


def _range(criterion: Criterion, found: Sequence[JudgedCriterion]) -> CriterionRange:
    at_least, at_most = bounds(criterion)

    def favour(judged: JudgedCriterion) -> tuple[int, float, float]:
        if judged.estimate is None:
            return RANK[judged.status], 0, 0
        return RANK[judged.status], min(judged.estimate - at_least, at_most - judged.estimate), judged.estimate

    worst, best = min(found, key=favour), max(found, key=favour)
    return CriterionRange(
        id=criterion.id,
        worst=worst.status,
        best=best.status,
        worst_estimate=worst.estimate,
        best_estimate=best.estimate,
    )
