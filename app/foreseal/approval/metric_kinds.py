"""Which metrics can earn an approval. A metric that is not named here earns none, so a new one is safe by default."""

from foreseal.schema.criteria import Criterion
from foreseal.schema.plans import Trial

OF_RATIOS = frozenset(["geometric_mean_ratio", "fold_error", "within_fold"])
"""These have no estimate if any prediction or outcome is 0 or less."""
_OF_A_SIDE = [f"{name}_{side}" for name in ("sensitivity", "specificity", "ppv", "npv") for side in ("below", "above")]
VALIDITY = frozenset(
    [
        *("sensitivity", "specificity", "ppv", "npv", "accuracy", "youden_index", "auroc", "brier", "scaled_brier"),
        *("oe_ratio", "calibration_intercept", "calibration_slope", "recalibration_intercept"),
        *("delta_sensitivity", "delta_specificity", "delta_auroc", "delta_brier"),
        *_OF_A_SIDE,
        *("risk_at_threshold", "risk_near_threshold", "calibration_boundary"),
        *("mean_error", "mae", *OF_RATIOS),
    ]
)
SQUARED_ERROR = frozenset(["rmse", "r_squared"])
"""These count only with `analysis.error_cap`, since one unseen large error can overturn their intervals."""
IN_UNITS_OF_BENEFIT = frozenset(
    ["expected_utility", "delta_expected_utility", "delta_expected_utility_all", "break_even_cost", "expected_cost"]
)
UTILITY = IN_UNITS_OF_BENEFIT | {
    *("net_benefit", "delta_net_benefit", "delta_net_benefit_best", "standardized_net_benefit"),
    *("interventions_avoided", "net_benefit_at_capacity"),
}
"""These count only if the model also beats treating all and treating none."""
TRIAL = frozenset(["risk_difference", "mean_difference"])
"""These count only if the report supports the claim of demonstrated benefit."""
AT_ANY_PREVALENCE = frozenset(["sensitivity", "specificity", "youden_index", "auroc"])
"""`design.prevalence` leaves these as they are."""
OF_RANKING = frozenset(["auroc", "delta_auroc"])
"""Recalibration leaves these as they are."""
FITTED = frozenset(["oe_ratio", "calibration_intercept", "calibration_slope", "recalibration_intercept"])
"""Recalibration puts these right, in the cohort to which it is fitted."""
IN_ANY_UNIT = OF_RATIOS | {"calibration_slope", "r_squared"}
"""The unit of a continuous outcome leaves these as they are."""
OF_DECISIONS = UTILITY | {
    *("sensitivity", "specificity", "ppv", "npv", "accuracy", "youden_index", "delta_sensitivity", "delta_specificity"),
    *_OF_A_SIDE,
}
"""These depend only on whom the model acts on, so another cutoff can undo what recalibration does to them."""
AT_A_THRESHOLD = OF_DECISIONS | {"risk_at_threshold", "risk_near_threshold", "calibration_boundary"}
UTILITY_GAIN = frozenset(["delta_net_benefit", "delta_net_benefit_best", "delta_expected_utility"])
"""A value above 0 means that the model is more useful than the plan's comparator."""
OVER_COMPARATOR = UTILITY_GAIN | {
    "break_even_cost",
    "delta_sensitivity",
    "delta_specificity",
    "delta_auroc",
    "delta_brier",
}
"""A criterion on one of these holds the model to its comparator."""
TRADED = frozenset(["delta_sensitivity", "delta_specificity"])
"""Any model can gain one of these by giving up the other."""
OF_COMPARATOR = [f"{each}_comparator" for each in ("auroc", "sensitivity", "specificity", "action_rate")]
"""These show whether a comparator is worth beating."""
OF_PREDICTIONS = VALIDITY | SQUARED_ERROR | UTILITY
OF_CLAIM = {"clinical_validity": VALIDITY | SQUARED_ERROR, "modelled_utility": UTILITY, "demonstrated_benefit": TRIAL}
LOWER_IS_BETTER = frozenset(["brier", "delta_brier", "mae", "rmse", "fold_error", "expected_cost"])
IDEALS = dict.fromkeys(["oe_ratio", "calibration_slope", "geometric_mean_ratio"], 1.0) | dict.fromkeys(
    ["calibration_intercept", "recalibration_intercept", "mean_error"], 0.0
)
HIGHER_IS_BETTER = (
    OF_PREDICTIONS - LOWER_IS_BETTER - {*IDEALS, "risk_at_threshold", "risk_near_threshold", "calibration_boundary"}
)


def is_backwards(criterion: Criterion, trial: Trial | None) -> bool:
    """Whether it asks for a bad model, as `mae` of at least 5 does, or an `oe_ratio` of at least 2."""
    metric, at_least, at_most = criterion.metric, criterion.at_least, criterion.at_most
    if trial and metric in TRIAL:
        return (at_most if trial.better == "lower" else at_least) is None
    if (ideal := IDEALS.get(metric)) is not None:
        return (at_least is not None and at_least > ideal) or (at_most is not None and at_most < ideal)
    return (metric in LOWER_IS_BETTER and at_most is None) or (metric in HIGHER_IS_BETTER and at_least is None)


def is_of_model(metric: str) -> bool:
    """A criterion on the cohort or on the comparator can fail a study, but says nothing against its model."""
    return metric != "prevalence" and not metric.endswith("_comparator")
