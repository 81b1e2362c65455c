"""Whether a report shows that its model is better than chance, than treating all and than treating none.

A report holds these as `baseline` criteria, at 95% or more and with its share of the error rate. Reports of release
0.1.0 do not. They had no rivals to share with, so their ordinary results answer the same questions.
"""

from math import inf
from typing import Literal, get_args

from foreseal.approval.dossier import LEAST_CONFIDENCE, Dossier
from foreseal.schema.report import Report

Margin = Literal["better_than_chance", "beats_treat_all", "beats_treat_none", "beats_comparator"]

BEFORE_OUTCOMES = "before_outcomes"
_OF_OTHER_RULES = ("as_predicted", BEFORE_OUTCOMES)
"""Besides these and the margins, each of the baseline's criteria is a further test of chance that must be met."""
_WHERE = {
    "beyond_row_count": " beyond what the numbers of rows explain",
    "unweighted": " without the weights",
    "by_rank": " in their ranks",
    "without_zeros": " where the prediction is not 0",
    "by_hazard": " among the patients who are still followed",
    "within_sites": " within a site",
    "within_batches": " within a batch",
}


def shows(dossier: Dossier, margin: Margin) -> bool:
    """Before the look, whether it may."""
    if dossier.report is None:
        return margin not in dossier.doubted
    if dossier.report.baseline is None:
        return dossier.plan.analysis.confidence >= LEAST_CONFIDENCE and _shown_by_results(dossier, margin)
    return _met(dossier).get(margin, False) and not (margin == "better_than_chance" and where_chance(dossier))


def where_chance(dossier: Dossier) -> str:
    """Words for the further test of chance that is not met, if only such a one is not."""
    met = _met(dossier)
    further = (id for id in met if id not in (*get_args(Margin), *_OF_OTHER_RULES))
    failed = (id for id in further if met.get("better_than_chance") and not met[id])
    return next((_WHERE.get(id, f" by the test {id}") for id in failed), "")


def may_only_react(dossier: Dossier) -> bool:
    """Whether the model's skill, or its margin over a bound, could lie in events that had come by the prediction."""
    missed = dossier.report and dossier.report.missed_before_outcomes
    return bool(missed) or (shows(dossier, "better_than_chance") and not _met(dossier).get(BEFORE_OUTCOMES, True))


def misses(report: Report, margin: Margin) -> bool:
    """Whether the model is clearly on the wrong side of it."""
    return any(each.id == margin and each.status == "not_met" for each in report.baseline or [])


def _met(dossier: Dossier) -> dict[str, bool]:
    return {
        each.id: each.status == "met"
        and each.lower is not None
        and each.lower > (each.at_least or 0)
        and each.id not in dossier.doubted
        for each in (dossier.report and dossier.report.baseline) or []
    }


def _shown_by_results(dossier: Dossier, margin: Margin) -> bool:
    def lower(metric: str) -> float:
        result = dossier.result(metric)
        return -inf if result is None or result.lower is None or result.reason else result.lower

    if margin == "beats_treat_none":
        return lower("expected_utility") > 0
    if margin == "beats_treat_all":
        cost = dossier.result("expected_cost")
        cheaper = cost is not None and cost.upper is not None and cost.upper < lower("expected_cost_all")
        return cheaper or lower("interventions_avoided") > 0
    if dossier.outcome == "continuous":
        return lower("calibration_slope") > 0
    if dossier.result("auroc"):
        return lower("auroc") > 0.5
    return lower("sensitivity") + lower("specificity") > 1
