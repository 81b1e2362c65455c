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
_WEIGHTS_PER_DOUBLING = 16


def merged(sample: Sample, policy: Policy, thresholds: Sequence[float]) -> Sample:
    """With the same decision metrics at each of the thresholds. A million binary rows become a few hundred."""
    if len(sample) < _MERGE_FROM:
        return sample
    return _merge(sample, policy, thresholds, sample.weight)


def sketched(sample: Sample, policy: Policy, thresholds: Sequence[float]) -> Sample:
    """For plots of many rows: also merges similar weights and times, which moves a curve far less than its band."""
    if len(sample) < _SKETCH_FROM:
        return sample
    coarse = replace(sample, follow_up=sample.follow_up and sample.follow_up.coarsened(_STEPS))
    return _merge(coarse, policy, thresholds, np.round(np.log2(sample.weight) * _WEIGHTS_PER_DOUBLING))


def _merge(sample: Sample, policy: Policy, thresholds: Sequence[float], weight_class: Floats) -> Sample:
    if sample.patient is not None or sample.benefit is not None:
        return sample
    key = sample.follow_up.cell if sample.follow_up else sample.outcome.astype(np.intp)
    if np.ptp(weight_class):
        key = _dense(key + (key.max() + 1) * np.unique(weight_class, return_inverse=True)[1])
    for values, cutoff in ((sample.comparator, policy.comparator_cutoff), (sample.prediction, policy.cutoff)):
        if values is not None:
            key = key + (key.max() + 1) * np.searchsorted(
                sorted(thresholds) if cutoff is None else [cutoff], values, "right"
            )
    cell = _dense(key)
    first = np.full(cell.max() + 1, len(cell))
    np.minimum.at(first, cell, np.arange(len(cell)))
    order = np.argsort(first)
    kept = sample.select(first[order])
    count, excess = (
        np.bincount(cell, each)[order]
        for each in (sample.count, sample.mass - sample.count * sample.weight[first][cell])
    )
    return replace(kept, count=count.astype(float), weight=kept.weight + excess / count, stratified=sample.stratified)


def _dense(key: Indices) -> Indices:
    """Keys renumbered from 0 without gaps."""
    if key.max() > 4 * len(key):
        return np.unique(key, return_inverse=True)[1]
    return (np.cumsum(np.bincount(key) > 0) - 1)[key]
