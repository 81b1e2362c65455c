"""The baseline's rules on criteria that would count, but that a slip in the data or in a setting has made easy."""

from math import isclose

from foreseal.approval import metric_kinds
from foreseal.approval.distortions import causes_and_remedies
from foreseal.approval.dossier import Dossier
from foreseal.approval.evidence import Shortfalls
from foreseal.schema.results import Result
from foreseal.schema.standards import Shortfall
from foreseal.wording import counted

_MOST_CAPPED, _HARDLY_ANY, _SELDOM, _NEAR_CHANCE = 0.1, 0.01, 0.1, 0.6


def easy_criteria(dossier: Dossier) -> Shortfalls:
    for rule in (_idle_decisions, _straw_comparator, _copied_rows, _distorted, _low_cap):
        yield from rule(dossier)


def _idle_decisions(dossier: Dossier) -> Shortfalls:
    """A model that acts on everyone has a perfect sensitivity, whatever it predicts."""
    metrics = {each.metric for each in dossier.firm_criteria()}
    if dossier.report is None:
        idle = not {"beats_treat_all", "beats_treat_none"}.isdisjoint(dossier.doubted)
    else:
        sides = [side for side in ("", "_below", "_above") if any(each.endswith(side) for each in metrics)]
        idle = any(_is_idle(dossier, side) for side in sides)
    if idle and metrics & metric_kinds.OF_DECISIONS & metric_kinds.VALIDITY:
        yield Shortfall(
            code="weak_criteria",
            detail="A criterion is about decisions, and the model acts on all or on none, or nearly so, or "
            "no better than by lot.",
            remedy="Before unblinding, check the threshold, the cutoff and the scale of the predictions.",
        )


def _is_idle(dossier: Dossier, side: str) -> bool:
    """Values in the wrong unit follow the outcome as well as ever, but a window then flags the wrong patients."""
    results = (dossier.result(rate + side) for rate in ("sensitivity", "specificity"))
    rates = [each.estimate for each in results if each and each.estimate is not None]
    by_lot = dossier.outcome == "continuous" and len(rates) == 2 and sum(rates) <= 1
    return by_lot or any(rate < _HARDLY_ANY for rate in rates)


def _copied_rows(dossier: Dossier) -> Shortfalls:
    if dossier.rows and (copies := dossier.rows.copied_rows):
        yield Shortfall(
            code="weak_criteria",
            detail=f"The criteria count {counted(copies, 'row')} with the same patient, prediction and date as "
            "another. A join can repeat the cases like that, which makes the event look commoner.",
            remedy="Before unblinding, use records: equal, or have the custodian remove the copies. If they are "
            "separate records, the custodian declares columns.record_id, or a standard can accept this.",
        )


def _distorted(dossier: Dossier) -> Shortfalls:
    """Where a criterion was missed, the verdict's shortfall tells of them."""
    missed = dossier.report and dossier.report.criteria_verdict == "not_met"
    for cause, remedy in [] if missed else causes_and_remedies(dossier):
        yield Shortfall(
            code="weak_criteria",
            detail=f"{cause}. Once that is allowed for, a criterion is not met or the decisions do harm.",
            remedy=f"{remedy} If it is right as it is, a standard can accept this.",
        )


def _low_cap(dossier: Dossier) -> Shortfalls:
    """Only the model's errors are capped, so under a low cap even the mean outcome would have a high R²."""
    share = dossier.report and dossier.report.errors_capped
    if share and share > _MOST_CAPPED and any(each.metric == "r_squared" for each in dossier.plan.criteria):
        yield Shortfall(
            code="weak_criteria",
            detail=f"{share:.0%} of the errors are above analysis.error_cap, so r_squared overstates the fit.",
            remedy="The cap is for rare, large errors. If mae shows that the fit is good enough, a standard can accept "
            "this.",
        )


def _of_comparator(dossier: Dossier) -> list[dict[str, Result]]:
    """Its results under the plan, and those at 95% and for these sites where the plan's intervals are others."""
    own = [each for name in metric_kinds.OF_COMPARATOR if (each := dossier.result(name))]
    plain = (dossier.report and dossier.report.of_comparator) or []
    return [{each.metric.removesuffix("_comparator"): each for each in results} for results in (own, plain)]


def _is_noise(results: dict[str, Result]) -> bool:
    """A yes-or-no flag that is seldom raised has an AUROC near a half, however much it tells."""

    def estimate(metric: str) -> float:
        return (results[metric].estimate or 0) if metric in results else 0

    is_flag = isclose(2 * estimate("auroc"), estimate("sensitivity") + estimate("specificity"), abs_tol=1e-6)
    if not (ranking := results.get("auroc")) or (is_flag and estimate("action_rate") < _SELDOM):
        return False
    return (ranking.lower or 0) <= 0.5 and (ranking.upper or 1) < _NEAR_CHANCE


def _is_reversed(results: dict[str, Result]) -> bool:
    upper = {metric: each.upper for metric, each in results.items() if each.upper is not None}
    return upper.get("auroc", 1) < 0.5 or upper.get("sensitivity", 1) + upper.get("specificity", 1) < 1


def _straw_comparator(dossier: Dossier) -> Shortfalls:
    """Any model beats a good score that is read the wrong way round or beside the wrong rows, or that does not act."""
    compared = any(each.metric in metric_kinds.OVER_COMPARATOR for each in dossier.plan.criteria)
    results = _of_comparator(dossier) if compared else []
    if any(map(_is_reversed, results)):
        yield Shortfall(
            code="weak_criteria",
            detail="The criteria compare the model with a comparator that is clearly worse than chance.",
            remedy="A comparator acts at or above its cutoff. If its low values mean risk, the custodian retracts "
            "this report and registers the column turned round. If it is right as it is, a standard can accept this.",
        )
    elif any(map(_is_noise, results)):
        yield Shortfall(
            code="weak_criteria",
            detail="The criteria compare the model with a comparator that is no better than chance.",
            remedy="Check that its column belongs to these rows. If it does not, the custodian retracts this report "
            "and registers the right one. If it is right as it is, a standard can accept this.",
        )
    elif compared and dossier.rows and dossier.rows.idle_comparator:
        yield Shortfall(
            code="weak_criteria",
            detail="The criteria compare the model with a comparator that nearly always lacks an input, or that acts "
            "on nearly all or nearly none, in the whole cohort or at some sites or in some batches.",
            remedy="Before unblinding, check that its columns are filled in, and in the right units, everywhere. "
            "If it is right as it is, a standard can accept this.",
        )
