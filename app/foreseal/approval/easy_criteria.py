"""The baseline's rules on criteria that would count, but that a slip in the data or in a setting has made easy."""

from math import isclose

from foreseal.approval import metric_kinds
from foreseal.approval.dossier import Dossier
from foreseal.approval.evidence import Shortfalls
from foreseal.schema.standards import Shortfall
from foreseal.wording import counted

_MOST_CAPPED, _HARDLY_ANY, _SELDOM, _NEAR_CHANCE = 0.1, 0.01, 0.1, 0.6


def easy_criteria(dossier: Dossier) -> Shortfalls:
    for rule in (_idle_decisions, _straw_comparator, _copied_rows, _low_cap):
        yield from rule(dossier)


def _idle_decisions(dossier: Dossier) -> Shortfalls:
    """A model that acts on everyone has a perfect sensitivity, whatever it predicts."""
    metrics = {each.metric for each in dossier.firm_criteria()}
    if dossier.report is None:
        idle = not {"beats_treat_all", "beats_treat_none"}.isdisjoint(dossier.doubted)
    else:
        sides = [side for side in ("", "_below", "_above") if any(each.endswith(side) for each in metrics)]
        results = (dossier.result(rate + side) for rate in ("sensitivity", "specificity") for side in sides)
        rates = (each.estimate for each in results if each)
        idle = any(rate is not None and rate < _HARDLY_ANY for rate in rates)
    if idle and metrics & metric_kinds.OF_DECISIONS & metric_kinds.VALIDITY:
        yield Shortfall(
            code="weak_criteria",
            detail="A criterion is about decisions, and the model acts on all or on none, or nearly so.",
            remedy="Before unblinding, check the threshold, the cutoff and the scale of the predictions.",
        )


def _copied_rows(dossier: Dossier) -> Shortfalls:
    if dossier.rows and (copies := dossier.rows.copied_rows):
        yield Shortfall(
            code="weak_criteria",
            detail=f"The criteria count {counted(copies, 'row')} with the same patient, prediction and date as "
            "another. A join can repeat the cases like that, which makes the event look commoner.",
            remedy="Before unblinding, use records: equal, or have the custodian remove the copies. If they are "
            "separate records, the custodian declares columns.record_id, or a standard can accept this.",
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


def _compares_with_noise(dossier: Dossier) -> bool:
    """A yes-or-no flag that is seldom raised has an AUROC near a half, however much it tells."""

    def estimate(metric: str) -> float:
        result = dossier.result(f"{metric}_comparator")
        return (result and result.estimate) or 0

    is_flag = isclose(2 * estimate("auroc"), estimate("sensitivity") + estimate("specificity"), abs_tol=1e-6)
    if not (ranking := dossier.result("auroc_comparator")) or (is_flag and estimate("action_rate") < _SELDOM):
        return False
    return (ranking.lower or 0) <= 0.5 and (ranking.upper or 1) < _NEAR_CHANCE


def _straw_comparator(dossier: Dossier) -> Shortfalls:
    """Any model beats a good score that is read the wrong way round or beside the wrong rows, or that does not act."""

    def upper(metric: str) -> float:
        result = dossier.result(f"{metric}_comparator")
        return 1 if result is None or result.upper is None else result.upper

    compared = any(each.metric in metric_kinds.OVER_COMPARATOR for each in dossier.plan.criteria)
    if compared and (upper("auroc") < 0.5 or upper("sensitivity") + upper("specificity") < 1):
        yield Shortfall(
            code="weak_criteria",
            detail="The criteria compare the model with a comparator that is clearly worse than chance.",
            remedy="A comparator acts at or above its cutoff. If its low values mean risk, the custodian retracts "
            "this report and registers the column turned round. If it is right as it is, a standard can accept this.",
        )
    elif compared and _compares_with_noise(dossier):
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
