"""Fewer rows for decision metrics: patients whom no threshold tells apart become a few rows with counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foreseal.stats.decisions import Policy
from foreseal.stats.estimate import Floats, Indices, Mask
from foreseal.stats.sample import Sample

_MERGE_FROM = 400
_ROWS_A_CELL = 6
"""Below this many on average, uneven weights are left as they are, since a cell needs three rows for them."""
_SKETCH_FROM = 30_000
_STEPS = 256
_CLASSES_PER_DOUBLING = 16


def merged(sample: Sample, policy: Policy, thresholds: Sequence[float]) -> Sample:
    """With the same decision metrics at each of the thresholds. A million binary rows become a few dozen."""
    if len(sample) < _MERGE_FROM or sample.censoring_weight is not None:
        return sample
    return _merge(sample, policy, thresholds, [])


def sketched(sample: Sample, policy: Policy, thresholds: Sequence[float]) -> Sample:
    """For plots. With many rows it also merges similar times and stand-ins, which hardly moves a curve."""
    if len(sample) < _SKETCH_FROM:
        return merged(sample, policy, thresholds)
    coarse = replace(sample, follow_up=sample.follow_up and sample.follow_up.coarsened(_STEPS, sample.mass))
    classes = []
    if sample.censoring_weight is not None:
        classes = [np.arcsinh(sample.outcome) * _CLASSES_PER_DOUBLING, np.log1p(sample.censoring_weight) * 4]
    return _merge(coarse, policy, thresholds, [np.round(each).astype(np.intp) for each in classes])


def _merge(sample: Sample, policy: Policy, thresholds: Sequence[float], classes: list[Indices]) -> Sample:
    """Merges the rows that agree in their ending, in each of `classes`, and in their actions at every threshold."""
    if sample.patient is not None or sample.benefit is not None:
        return sample
    key = sample.follow_up.cell if sample.follow_up else (sample.outcome > 0.5).astype(np.intp)
    for values in classes:
        key = _dense(key + (key.max() + 1) * (values - values.min()))
    for scores, cutoff in ((sample.comparator, policy.comparator_cutoff), (sample.prediction, policy.cutoff)):
        if scores is not None:
            cuts = sorted(thresholds) if cutoff is None else [cutoff]
            key = key * (len(cuts) + 1) + _cuts_reached(scores, cuts)
    cell = _dense(key)
    cells, even = int(cell.max()) + 1, sample.evenly_weighted
    if not even and cells * _ROWS_A_CELL > len(sample):
        return sample
    first = np.full(cells, len(cell))
    np.minimum.at(first, cell, np.arange(len(cell)))
    count = np.bincount(cell, sample.count).astype(float)
    weights, shares = (sample.weight[first, None], np.ones(1)) if even else _quadrature(sample, cell, first, count)
    order = np.argsort(first)
    place, node = np.nonzero((count[:, None] * shares)[order])
    of_row = order[place]
    kept = replace(
        sample.select(first[of_row]),
        count=(count[:, None] * shares)[of_row, node],
        weight=weights[of_row, node],
        stratified=sample.stratified,
    )
    if sample.last_seen is None:
        return kept
    last_seen = np.zeros(cells, dtype=np.intp)
    np.maximum.at(last_seen, cell, sample.last_seen)
    outcome = np.bincount(cell, sample.mass * sample.outcome) / np.bincount(cell, sample.mass)
    return replace(kept, outcome=outcome[of_row], last_seen=last_seen[of_row])


def _cuts_reached(scores: Floats, cuts: Sequence[float]) -> Indices | Mask:
    if len(cuts) == 1:
        return scores >= cuts[0]
    if (scores[1:] >= scores[:-1]).all():  # it is then far quicker to look the cuts up among the scores
        return np.repeat(np.arange(len(cuts) + 1), np.diff([0, *np.searchsorted(scores, cuts), len(scores)]))
    return np.searchsorted(cuts, scores, "right")


def _quadrature(sample: Sample, cell: Indices, first: Indices, count: Floats) -> tuple[Floats, Floats]:
    """For each cell, three weights and their shares of its patients, with the first five moments of its own weights.

    An interval needs no more than four, so nothing is lost. This is Gauss's quadrature: the weights are the
    eigenvalues of the matrix of the recurrence for the cell's orthogonal polynomials (Golub and Welsch).
    """
    one = sample.weight[first]
    mean = one + np.bincount(cell, sample.count * (sample.weight - one[cell])) / count  # exact if they are all alike
    relative = sample.weight / mean[cell] - 1
    power, moments = sample.count * relative, []
    for _ in range(4):
        power *= relative
        moments.append(np.bincount(cell, power) / count)
    spread = np.sqrt(moments[0])
    varies = spread > 1e-14
    third, fourth, fifth = (moments[k - 2] / np.where(varies, spread, np.inf) ** k for k in (3, 4, 5))
    rest = fourth - third**2 - 1  # 0 where the weights take just two values
    three = varies & (rest > 1e-9 * fourth)
    recurrence = np.zeros((len(count), 3, 3))
    recurrence[:, 1, 0], recurrence[:, 1, 1], recurrence[:, 2, 1] = varies, third, np.sqrt(rest * three)
    recurrence[:, 2, 2] = (fifth - 2 * third * fourth + third**3) / np.where(three, rest, np.inf)
    nodes, vectors = np.linalg.eigh(recurrence)
    weights = np.maximum(mean[:, None] * (1 + spread[:, None] * nodes), sample.weight.min())
    return weights, vectors[:, 0] ** 2


def _dense(key: Indices) -> Indices:
    """Keys renumbered from 0 without gaps."""
    if key.max() > 4 * len(key):
        return np.unique(key, return_inverse=True)[1]
    return (np.cumsum(np.bincount(key) > 0) - 1)[key]
