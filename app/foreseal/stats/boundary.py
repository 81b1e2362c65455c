"""Where the model says to act, against where the calibration curve says that acting is right."""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from foreseal.stats.calibration import FROM_CURVE
from foreseal.stats.estimate import Estimate, Floats, Limits, Mask, Undefined
from foreseal.stats.metric_input import MetricInput


def _threshold(data: MetricInput) -> float:
    assert data.decisions.threshold is not None
    return data.decisions.threshold


def acts_at(data: MetricInput) -> float:
    """The prediction at which the model starts to act."""
    cutoff = data.decisions.policy.cutoff
    return _threshold(data) if cutoff is None else cutoff


def risk_at_threshold(data: MetricInput) -> Estimate:
    curve = data.calibration.curve
    x = float(data.calibration.to_axis(np.array(acts_at(data))))
    if not curve.span[0] <= x <= curve.span[1]:
        raise Undefined("the point at which the model acts is outside the observed predictions")
    return curve.risk_at(x)


def _roots(function: Callable[[Floats], Floats], grid: Floats) -> Floats:
    """Where a smooth function changes sign: bracketed on the grid, then on finer grids within each bracket."""
    heights = function(grid)
    brackets = np.flatnonzero((heights[:-1] >= 0) != (heights[1:] >= 0))
    fine = np.linspace(grid[brackets], grid[brackets + 1], 33, axis=1)
    finer = function(fine.ravel()).reshape(fine.shape)
    finer[:, 0], finer[:, -1] = heights[brackets], heights[brackets + 1]
    each, left = np.arange(len(brackets)), ((finer[:, :-1] >= 0) != (finer[:, 1:] >= 0)).argmax(axis=1)
    low, high = finer[each, left], finer[each, left + 1]
    roots: Floats = fine[each, left] + (fine[each, left + 1] - fine[each, left]) * low / (low - high)
    return roots


def crossings(data: MetricInput) -> Floats:
    """Every observed prediction at which eta crosses the threshold."""
    curve, level = data.calibration.curve, logit(_threshold(data))
    return data.calibration.from_axis(_roots(lambda x: curve.log_odds(x) - level, curve.grid))


def calibration_boundary(data: MetricInput) -> Estimate:
    calibration, found = data.calibration, crossings(data)
    if not len(found):
        raise Undefined("the calibration curve does not cross the threshold within the observed predictions")
    curve, level = calibration.curve, logit(_threshold(data))

    def limits(confidence: float) -> Limits:
        def slack(x: Floats) -> Floats:
            lower, upper = curve.band(x, confidence)
            return np.asarray(np.minimum(level - lower, upper - level))

        grid = np.union1d(curve.grid, calibration.to_axis(found))
        # Where the band still holds the threshold at the last prediction seen, the boundary may lie beyond it.
        open_ends = np.array([-np.inf, np.inf])[slack(grid[[0, -1]]) >= 0]
        spans = calibration.from_axis(np.sort(np.append(_roots(slack, grid), open_ends)))
        return _hull_of_nearest(spans, nearest, start)

    start = acts_at(data)
    nearest = float(found[np.abs(found - start).argmin()])
    return curve.cautious(Estimate(nearest, "the predictions whose Wald band holds the threshold", limits))


def _hull_of_nearest(edges: Floats, crossing: float, start: float) -> Limits:
    """From the edges of the spans whose band holds the threshold, those spans that could hold the nearest crossing.

    The curve crosses somewhere in the estimate's own span, so a span that is wholly farther from `start` cannot.
    """
    if len(edges) % 2 or not len(edges):
        return -np.inf, np.inf
    spans = edges.reshape(-1, 2)
    own = spans[np.abs(np.clip(crossing, *spans.T) - crossing).argmin()]
    near = spans[np.abs(np.clip(start, *spans.T) - start) <= np.abs(own - start).max()]
    return float(near.min()), float(near.max())


def disagreement_spans(data: MetricInput, low: float, high: float) -> list[Floats]:
    """The spans of predictions between `low` and `high` where the model's action is not the one that eta calls for."""
    calibration = data.calibration
    edges = np.unique(np.clip([low, high, acts_at(data), *crossings(data)], low, high))
    middles = (edges[:-1] + edges[1:]) / 2
    right_to_act = calibration.curve.log_odds(calibration.to_axis(middles)) >= logit(_threshold(data))
    return [edges[index : index + 2] for index in np.flatnonzero(right_to_act != (middles >= acts_at(data)))]


def _disagree(data: MetricInput) -> Mask:
    acts = data.unmerged.model.share
    disagree: Mask = acts != (data.calibration.at_rows >= _threshold(data))
    return disagree


def boundary_disagreement(data: MetricInput) -> Estimate:
    return Estimate(data.sample.mean(_disagree(data)), FROM_CURVE)


def net_benefit_lost(data: MetricInput) -> Estimate:
    t = _threshold(data)
    lost = np.abs(data.calibration.at_rows - t) / (1 - t)
    return Estimate(data.sample.mean(lost * _disagree(data)), FROM_CURVE)
