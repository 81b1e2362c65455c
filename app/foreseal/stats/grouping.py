"""Rows gathered into groups large enough to show, so that no plot describes a single patient."""

from itertools import pairwise

import numpy as np

from foreseal.stats.estimate import Floats, Indices
from foreseal.stats.sample import Sample


def patients_in(patient: Indices | None, rows: slice) -> int:
    return rows.stop - rows.start if patient is None else int(np.count_nonzero(np.bincount(patient[rows])))


def runs(starts: Indices, rows: int, patient: Indices | None, least: int) -> list[slice]:
    """Runs of consecutive rows that begin at some of `starts` and hold at least `least` patients each."""
    kept = [0]
    for start in [*np.unique(starts[(starts > 0) & (starts < rows)]).tolist(), rows]:
        if patients_in(patient, slice(kept[-1], start)) >= least:
            kept.append(start)
    kept[-1] = rows  # what is left over joins the last run
    return [slice(start, stop) for start, stop in pairwise(kept)]


def quantile_groups(sample: Sample, groups: int, least: int) -> list[slice]:
    """Groups of about equal size by prediction. Equal predictions stay together."""
    cuts = sample.prediction[np.arange(1, groups) * len(sample) // groups]
    sides = [np.searchsorted(sample.prediction, cuts, "left"), np.searchsorted(sample.prediction, cuts, "right")]
    starts = np.where(sides[1] - sides[0] > len(sample) / groups, sides, sides[0])
    return runs(starts.ravel(), len(sample), sample.patient, least)


def round_edges(low: float, high: float, bins: int) -> Floats:
    """About `bins` steps of 1, 2 or 5 times a power of ten, from at most `low` to above `high`."""
    rough = (high - low) / bins or abs(high) / bins or 1.0
    exponent = int(np.floor(np.log10(rough)))
    step = next(size for size in (1, 2, 5, 10) if size * 10.0**exponent >= rough * 0.999)
    first, last = (np.floor(end / (step * 10.0**exponent)) for end in (low, high))
    multiples = (first + np.arange(min(last - first, bins + 1) + 2)) * step
    edges: Floats = multiples * 10.0**exponent if exponent >= 0 else multiples / 10.0**-exponent
    return edges


def histogram_bins(values: Floats, patient: Indices | None, least: int) -> tuple[Floats, list[slice]]:
    """Round edges for rising values, and the rows between them. Sparse bins are joined to their neighbours."""
    edges = round_edges(values[0], values[-1], 40)
    if values[-1] == edges[-2] > values[0]:
        edges = edges[:-1]  # the last bin is closed, so that a risk of 1 opens no bin beyond it
    starts = np.searchsorted(values, edges[:-1])
    bins = runs(starts, len(values), patient, least)
    inner = [edges[np.searchsorted(starts, rows.start, "right") - 1] for rows in bins[1:]]
    return np.array([edges[0], *inner, edges[-1]]), bins
