"""Where the model says to act, against where the calibration curve says that acting is right."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from foreseal.stats.calibration import FROM_CURVE
from foreseal.stats.decisions import Group
from foreseal.stats.estimate import Estimate, Floats, Limits, Mask, Undefined
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.sample import Sample

_MOST_LEVELS = 20
_WINDOW = 0.5
_TOO_FEW_NEAR = "too few patients have a prediction at or near the point at which the model acts"
_BETWEEN_LEVELS = "no curve can be relied on between the levels of a points score; risk_at_threshold can be judged"


def _threshold(data: MetricInput) -> float:
    assert data.decisions.threshold is not None
    return data.decisions.threshold


def acts_at(data: MetricInput) -> float:
    """The prediction at which the model starts to act."""
    cutoff = data.decisions.policy.cutoff
    return _threshold(data) if cutoff is None else cutoff


def risk_at_threshold(data: MetricInput) -> Estimate:
    """The risk where the model starts to act: the calibration curve's, or that level's own for a points score."""
    if not data.sample.prediction[0] <= acts_at(data) <= data.sample.prediction[-1]:
        raise Undefined("the point at which the model acts is outside the observed predictions")
    if (levels := _levels(data.sample)) is not None:
        return _risk_of_level(data, levels)
    calibration = data.calibration
    x = float(calibration.to_axis(np.array(acts_at(data))))
    estimate = calibration.curve.risk_at(x)
    if not calibration.in_tail(x):
        return estimate
    try:
        return estimate.taking_in(_local_risk(data, x))
    except Undefined as reason:
        return replace(estimate, caution=str(reason))


def _local_risk(data: MetricInput, x: float) -> Estimate:
    """The curve's risk at x, plus its mean residual nearby. In a tail the curve is straight, whatever the truth is."""
    calibration = data.calibration
    values, curve, reach = calibration.bins.values, calibration.curve, calibration.bandwidth
    rows = slice(np.searchsorted(values, x - reach), np.searchsorted(values, x + reach, "right"))
    points = np.linspace(x - reach, x + reach, 33)
    risks = expit(curve.log_odds(points))
    return _observed_risk(data, calibration.bins.sample, rows, np.interp(values[rows], points, risks) - risks[16])


def risk_near_threshold(data: MetricInput) -> Estimate:
    """t + E[y - q], among the predictions q that are within half a logit of t. It needs no curve."""
    point, predictions = acts_at(data), data.sample.prediction
    low, high = expit(logit(point) + np.array([-_WINDOW, _WINDOW]))
    rows = slice(np.searchsorted(predictions, low), np.searchsorted(predictions, high, "right"))
    return _observed_risk(data, data.sample, rows, predictions[rows] - point)


def _observed_risk(data: MetricInput, sample: Sample, rows: slice, offset: Floats | float = 0.0) -> Estimate:
    """The risk in some rows, less the mean `offset` by which theirs is expected to exceed that at a point."""
    if rows.start == rows.stop or (near := sample.select(rows)).patients < data.min_group_size:
        raise Undefined(_TOO_FEW_NEAR)
    totals = Group.everyone(near).events - near.total(np.broadcast_to(offset, len(near)), np.zeros(8))
    # These rows may hold no patient with the event, so the whole sample says how much such a patient would weigh.
    return near.average(totals, np.maximum(near.pseudo_weight, sample.pseudo_weight))


def _levels(sample: Sample) -> Floats | None:
    """The distinct predictions, if they are as few as a points score's."""
    steps = sample.prediction[1:] != sample.prediction[:-1]
    return sample.prediction[np.append(True, steps)] if np.count_nonzero(steps) < _MOST_LEVELS else None


def _risk_of_level(data: MetricInput, levels: Floats) -> Estimate:
    """Of the lowest level that acts. Where the levels are risks, it is interpolated between those on each side of t."""
    sample, point = data.sample, acts_at(data)

    def risk_at(level: float) -> Estimate:
        rows = slice(np.searchsorted(sample.prediction, level), np.searchsorted(sample.prediction, level, "right"))
        return _observed_risk(data, sample, rows)

    first = int(np.searchsorted(levels, point))
    above = risk_at(levels[first])
    if levels[first] == point or not data.calibration.on_logit:
        return replace(above, method=f"the level's own proportion, {above.method}")
    below, share = risk_at(levels[first - 1]), (point - levels[first - 1]) / (levels[first] - levels[first - 1])

    def limits(confidence: float) -> Limits:
        assert below.limits and above.limits
        ends = np.clip([below.limits(confidence), above.limits(confidence)], 0, 1)
        lower, upper = np.array([1 - share, share]) @ ends
        return float(lower), float(upper)

    value = float((1 - share) * below.value + share * above.value)
    return Estimate(value, f"between two levels' own proportions, {above.method}", limits)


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
    """The prediction at which the curve crosses the threshold, nearest to where the model starts to act."""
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
        lower, upper = _hull_of_nearest(spans, nearest, start)
        return _beyond_doubt(data, lower, -1, confidence), _beyond_doubt(data, upper, 1, confidence)

    start = acts_at(data)
    nearest = float(found[np.abs(found - start).argmin()])
    estimate = curve.cautious(Estimate(nearest, "the predictions whose Wald band holds the threshold", limits))
    return estimate if _levels(data.sample) is None else replace(estimate, caution=_BETWEEN_LEVELS)


def _beyond_doubt(data: MetricInput, limit: float, side: int, confidence: float) -> float:
    """A limit that lies in a tail moves outwards, until the local risk there is clear of the threshold."""
    calibration = data.calibration
    x = float(calibration.to_axis(np.array(limit)))
    if not calibration.curve.span[0] < x < calibration.curve.span[1] or not calibration.in_tail(x):
        return limit
    with suppress(Undefined):
        for at in x + side * calibration.bandwidth * np.arange(24) / 4:
            local = _local_risk(data, at).limits
            assert local is not None
            lower, upper = local(confidence)
            if _threshold(data) < lower or upper < _threshold(data):
                return float(calibration.from_axis(np.array(at)))
    return float(calibration.from_axis(np.array(side * np.inf)))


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
    acts = data.sample.prediction >= acts_at(data)
    disagree: Mask = acts != (data.calibration.at_rows >= _threshold(data))
    return disagree


def boundary_disagreement(data: MetricInput) -> Estimate:
    """The share of rows where the model acts though eta is below t, or does not act though it is not."""
    return Estimate(data.sample.mean(_disagree(data)), FROM_CURVE)


def net_benefit_lost(data: MetricInput) -> Estimate:
    """E[|eta(q) - t| / (1 - t)], counting 0 where the model's action is the one that eta calls for."""
    t = _threshold(data)
    lost = np.abs(data.calibration.at_rows - t) / (1 - t)
    return Estimate(data.sample.mean(lost * _disagree(data)), FROM_CURVE)
