"""Fewer rows for decision metrics: patients whom no threshold tells apart become one row with a count."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foreseal.stats.decisions import Policy
from foreseal.stats.estimate import Floats, Indices
from foreseal.stats.sample import Sample

_MERGE_FROM = 400
_SKETCH_FROM = 30_000
_STEPS = 256
_CLASSES_PER_DOUBLING = 16


def merged(sample: Sample, policy: Policy, thresholds: Sequence[float]) -> Sample:
    """With the same decision metrics at each of the thresholds. A million binary rows become a few hundred."""
    if len(sample) < _MERGE_FROM or sample.censoring_weight is not None:
        return sample
    return _merge(sample, policy, thresholds, [sample.weight])


def sketched(sample: Sample, policy: Policy, thresholds: Sequence[float]) -> Sample:
    """For plots of many rows: also merges similar weights, times and stand-ins, which hardly moves a curve."""
    if len(sample) < _SKETCH_FROM:
        return sample
    coarse = replace(sample, follow_up=sample.follow_up and sample.follow_up.coarsened(_STEPS, sample.mass))
    classes = [np.round(np.log2(sample.weight) * _CLASSES_PER_DOUBLING)]
    if sample.censoring_weight is not None:
        classes += [np.round(np.arcsinh(sample.outcome) * _CLASSES_PER_DOUBLING)]
        classes += [np.round(np.log1p(sample.censoring_weight) * 4)]
    return _merge(coarse, policy, thresholds, classes)


def _merge(sample: Sample, policy: Policy, thresholds: Sequence[float], classes: list[Floats]) -> Sample:
    """Merges the rows that agree in their ending, in each of `classes`, and in their actions at every threshold."""
    if sample.patient is not None or sample.benefit is not None:
        return sample
    key = sample.follow_up.cell if sample.follow_up else (sample.outcome > 0.5).astype(np.intp)
    for values in filter(np.ptp, classes):
        key = _dense(key + (key.max() + 1) * np.unique(values, return_inverse=True)[1])
    for scores, cutoff in ((sample.comparator, policy.comparator_cutoff), (sample.prediction, policy.cutoff)):
        if scores is not None:
            cuts = sorted(thresholds) if cutoff is None else [cutoff]
            key = key + (key.max() + 1) * np.searchsorted(cuts, scores, "right")
    cell = _dense(key)
    first = np.full(cell.max() + 1, len(cell))
    np.minimum.at(first, cell, np.arange(len(cell)))
    order = np.argsort(first)
    kept = sample.select(first[order])
    count, excess = (
        np.bincount(cell, each)[order]
        for each in (sample.count, sample.mass - sample.count * sample.weight[first][cell])
    )
    kept = replace(kept, count=count.astype(float), weight=kept.weight + excess / count, stratified=sample.stratified)
    if sample.last_seen is None:
        return kept
    last_seen = np.zeros(len(first), dtype=np.intp)
    np.maximum.at(last_seen, cell, sample.last_seen)
    outcome = np.bincount(cell, sample.mass * sample.outcome)[order] / kept.mass
    return replace(kept, outcome=outcome, last_seen=last_seen[order])


def _dense(key: Indices) -> Indices:
    """Keys renumbered from 0 without gaps."""
    if key.max() > 4 * len(key):
        return np.unique(key, return_inverse=True)[1]
    return (np.cumsum(np.bincount(key) > 0) - 1)[key]
