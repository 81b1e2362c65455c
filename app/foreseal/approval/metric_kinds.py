"""Which metrics can earn an approval. A metric that is not named here earns none, so a new one is safe by default."""

VALIDITY = frozenset(
    [
        *("sensitivity", "specificity", "ppv", "npv", "accuracy", "youden_index", "auroc", "brier", "scaled_brier"),
        *("oe_ratio", "calibration_intercept", "calibration_slope", "recalibration_intercept"),
        *("delta_sensitivity", "delta_specificity", "delta_auroc", "delta_brier"),
        *(f"{name}_{side}" for name in ("sensitivity", "specificity", "ppv", "npv") for side in ("below", "above")),
        *("risk_at_threshold", "risk_near_threshold", "calibration_boundary"),
        *("mean_error", "mae", "geometric_mean_ratio", "fold_error", "within_fold"),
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
OF_RANKING = frozenset(["auroc", "delta_auroc", "net_benefit_at_capacity"])
"""Recalibration leaves these as they are."""
OF_DECISIONS = (UTILITY - OF_RANKING) | {
    *("sensitivity", "specificity", "ppv", "npv", "accuracy", "youden_index", "delta_sensitivity", "delta_specificity"),
}
"""These depend only on whom the model acts on, so another cutoff can undo what recalibration does to them."""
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
OF_PREDICTIONS = VALIDITY | SQUARED_ERROR | UTILITY
OF_CLAIM = {"clinical_validity": VALIDITY | SQUARED_ERROR, "modelled_utility": UTILITY, "demonstrated_benefit": TRIAL}
