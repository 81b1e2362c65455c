"""Which cells of a table of counts may be shown."""

import numpy as np
from numpy.typing import NDArray

from foreseal.stats.estimate import Mask


def hidden_cells(patients: NDArray[np.int64], least: int, hidden: Mask | None = None) -> Mask:
    """Hides each cell with some patients but fewer than `least`, beside those that are `hidden` already.

    The totals of rows and columns are taken to be known. So each hidden cell is made a corner of a hidden rectangle,
    around which patients could be moved without changing any total. Then more cells are hidden, smallest first, until
    the hidden cells of each row and each column hold no patient, or at least `least`.
    """
    found: Mask = (patients > 0) & (patients < least) | (False if hidden is None else hidden)
    changed = True
    while changed:
        changed = False
        for row, column in np.argwhere(found & (patients > 0)).tolist():
            _hide_rectangle(patients, found, row, column)
        for counts, unseen in (*zip(patients, found, strict=True), *zip(patients.T, found.T, strict=True)):
            shown = np.flatnonzero(~unseen & (counts > 0))
            if 0 < counts[unseen].sum() < least and len(shown):
                unseen[shown[counts[shown].argmin()]] = changed = True
    return found


def _hide_rectangle(patients: NDArray[np.int64], hidden: Mask, row: int, column: int) -> None:
    """Of those with this cell as a corner, the one that hides the fewest more patients, and if it can no empty cell."""
    cost = np.where(patients > 0, patients * ~hidden, patients.sum()).astype(float)
    cost[patients.sum(axis=1) == 0] = cost[:, patients.sum(axis=0) == 0] = np.inf  # their totals show them anyway
    by_far_corner = cost + cost[row] + cost[:, [column]]
    by_far_corner[row] = by_far_corner[:, column] = np.inf
    if np.isfinite(by_far_corner.min()):
        far_row, far_column = divmod(int(by_far_corner.argmin()), patients.shape[1])
        hidden[np.ix_([row, far_row], [column, far_column])] = True
