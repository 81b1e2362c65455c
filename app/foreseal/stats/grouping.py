"""Rows gathered into groups large enough to show, so that no plot describes a single patient."""

from bisect import bisect_left, insort
from itertools import pairwise

import numpy as np

from foreseal.stats.estimate import Floats, Indices


class Cuts:
    """The places at which a report's plots divide rows that are in rising order of one value.

    Between any two cuts lie at least `least` patients. All the plots along one axis share one set of cuts, because
    subtracting one plot's totals from another's would otherwise show the few patients between two nearby cuts.
    """

    def __init__(self, values: Floats, patient: Indices | None, least: int) -> None:
        self.values, self._patient, self._least = values, patient, least
        self._rows = [0, len(values)]

    def row_of(self, value: float) -> int:
        """The first row at or above the value."""
        return int(np.searchsorted(self.values, value))

    def allows(self, row: int) -> bool:
        after = bisect_left(self._rows, row)
        stop = self._rows[after]
        return stop == row or (self._enough(self._rows[after - 1], row) and self._enough(row, stop))

    def add(self, row: int) -> bool:
        """Cuts before the row if that is allowed, and says whether it was."""
        allowed = self.allows(row)
        if allowed and row not in self._rows:
            insort(self._rows, row)
        return allowed

    def quantile_groups(self, groups: int) -> list[slice]:
        """Groups of about equal size. Equal values stay together, and a forbidden cut moves to the nearest one made."""
        rows = len(self.values)
        quantiles = self.values[np.arange(1, groups) * rows // groups]
        sides = [np.searchsorted(self.values, quantiles, "left"), np.searchsorted(self.values, quantiles, "right")]
        wanted = np.unique(np.where(sides[1] - sides[0] > rows / groups, sides, sides[0])).tolist()
        made = [row if self.add(row) else self._nearest(row) for row in wanted]
        return [slice(*ends) for ends in pairwise(sorted({0, *made, rows}))]

    def histogram_bins(self) -> tuple[Floats, Indices]:
        """Round edges, and the first row of each bin. Sparse bins are joined to their neighbours."""
        values = self.values
        edges = round_edges(values[0], values[-1], 40)
        if values[-1] == edges[-2] > values[0]:
            edges = edges[:-1]  # the last bin is closed, so that a risk of 1 opens no bin beyond it
        inner = {row: edge for edge in edges[1:-1] if 0 < (row := self.row_of(edge)) < len(values) and self.add(row)}
        return np.array([edges[0], *inner.values(), edges[-1]]), np.array([0, *inner])

    def _nearest(self, row: int) -> int:
        return min(self._rows, key=lambda cut: abs(cut - row))

    def _enough(self, start: int, stop: int) -> bool:
        if self._patient is None:
            return stop - start >= self._least
        return holds_patients(self._patient[start:stop], self._least)


def holds_patients(patient: Indices, least: int) -> bool:
    """Whether rows with these codes are those of at least so many patients."""
    # The first few rows nearly always settle it, which saves counting a million.
    return any(len(np.unique(part)) >= least for part in (patient[: 50 * least], patient))


def round_edges(low: float, high: float, bins: int) -> Floats:
    """About `bins` steps of 1, 2 or 5 times a power of ten, from at most `low` to above `high`."""
    rough = (high - low) / bins or abs(high) / bins or 1.0
    exponent = int(np.floor(np.log10(rough)))
    step = next(size for size in (1, 2, 5, 10) if size * 10.0**exponent >= rough * 0.999)
    first, last = (np.floor(end / (step * 10.0**exponent)) for end in (low, high))
    multiples = (first + np.arange(min(last - first, bins + 1) + 2)) * step
    edges: Floats = multiples * 10.0**exponent if exponent >= 0 else multiples / 10.0**-exponent
    return edges
