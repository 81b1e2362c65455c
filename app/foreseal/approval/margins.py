"""Whether a report shows that its model is better than chance, than treating all and than treating none.

A report holds these as `baseline` criteria, at 95% or more and with its share of the error rate. Reports of release
0.1.0 do not. They had no rivals to share with, so their ordinary results answer the same questions.
"""

from math import inf
from typing import Literal

from foreseal.approval.dossier import LEAST_CONFIDENCE, Dossier

Margin = Literal["better_than_chance", "beats_treat_all", "beats_treat_none", "beats_comparator"]


def shows(dossier: Dossier, margin: Margin) -> bool:
    assert dossier.report is not None
    if dossier.report.baseline is None:
        return dossier.plan.analysis.confidence >= LEAST_CONFIDENCE and _shown_by_results(dossier, margin)
    shown = {
        each.id: each.status == "met" and each.lower is not None and each.lower > (each.at_least or 0)
        for each in dossier.report.baseline
    }
    return shown.get(margin, False) and (margin != "better_than_chance" or shown.get("by_row", True))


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
