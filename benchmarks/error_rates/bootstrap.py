"""The usual percentile bootstrap of a few metrics, written apart from the product, for comparison."""

from functools import cache

import numpy as np

from benchmarks.error_rates.populations import HORIZON

RESAMPLES = 400
COMPARED = {
    *("delta_net_benefit", "sensitivity", "brier", "oe_ratio"),
    *("mean_error", "mae", "rmse", "risk_difference", "mean_difference"),
}


@cache
def _counts(*strata):
    """How often each patient is in each resample. Patients come in random order, so one table serves every cohort."""
    random = np.random.default_rng(0)
    return np.hstack([random.multinomial(size, np.full(size, 1 / size), RESAMPLES) for size in strata]).astype(float)


def percentile_limits(plan, columns):
    """95% limits by metric, resampling patients, within outcomes for a case-control study."""
    if plan.design.prevalence:
        event, prevalence = columns["event"], plan.design.prevalence
        weights = _counts(event.sum(), (~event).sum()) * np.where(
            event, prevalence / event.sum(), (1 - prevalence) / (~event).sum()
        )
    else:
        weights = _counts(columns["patient"].max() + 1)[:, columns["patient"]] * columns.get("weight", 1)
    with np.errstate(all="ignore"):
        draws = _draws(plan, columns, weights / weights.sum(axis=1, keepdims=True))
    kept = {name: values[np.isfinite(values)] for name, values in draws.items()}
    return {name: np.quantile(values, [0.025, 0.975]) for name, values in kept.items() if len(values)}


def _draws(plan, columns, weights):
    if plan.design.trial:
        arm, name = columns["arm"], "mean_difference" if "value" in columns else "risk_difference"
        model, comparator = (_total(columns, weights, rows) / (weights @ rows) for rows in (arm, ~arm))
        return {name: model - comparator}
    if "value" in columns:
        error = columns["prediction"] - columns["value"]
        return {"mean_error": weights @ error, "mae": weights @ np.abs(error), "rmse": np.sqrt(weights @ error**2)}
    t = plan.decision.threshold
    if t is None:
        return {}
    acts = columns["prediction"] >= t
    care = columns.get("comparator", np.ones_like(acts))
    found, missed, found_by_care = (_total(columns, weights, rows) for rows in (acts, ~acts, care))
    gain = (found - found_by_care - t * (weights @ acts - weights @ care)) / (1 - t)
    draws = {"delta_net_benefit": gain, "sensitivity": found / (found + missed)}
    if "event" in columns:
        draws["brier"] = weights @ (columns["prediction"] - columns["event"]) ** 2
        draws["oe_ratio"] = (found + missed) / (weights @ columns["prediction"])
    return draws


def _total(columns, weights, rows):
    """The rows' weight times their mean outcome, which under censoring is the Aalen-Johansen risk."""
    if "time" not in columns:
        return weights @ (rows * columns.get("event", columns.get("value")))
    early = np.flatnonzero(rows & (columns["time"] <= HORIZON))
    early = early[np.argsort(columns["time"][early])]
    size, leaving, status = weights @ rows, weights[:, early], columns["status"][early]
    hazard = leaving / np.maximum(size[:, None] - np.cumsum(leaving, axis=1) + leaving, 1e-12)
    free = np.cumprod(1 - hazard * (status > 0), axis=1)
    before = np.hstack([np.ones((RESAMPLES, 1)), free])[:, :-1]
    return size * ((before * hazard) @ (status == 1))
