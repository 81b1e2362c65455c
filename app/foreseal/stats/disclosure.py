"""Which cells of a table of counts may be shown."""

import numpy as np
from numpy.typing import NDArray

from foreseal.stats.estimate import Mask


def hidden_cells(patients: NDArray[np.int64], least: int, hidden: Mask | None = None) -> Mask:
    """Hides each cell with some patients but fewer than `least`, beside those that are `hidden` already.

    The totals of rows and columns are taken to be known. So more cells are hidden, smallest first, until the hidden
    cells of each row and each column hold no patient, or at least `least`.
    """
    found: Mask = (patients > 0) & (patients < least) | (False if hidden is None else hidden)
    changed = True
    while changed:
        changed = False
        for counts, unseen in (*zip(patients, found, strict=True), *zip(patients.T, found.T, strict=True)):
            shown = np.flatnonzero(~unseen & (counts > 0))
            if 0 < counts[unseen].sum() < least and len(shown):
                unseen[shown[counts[shown].argmin()]] = changed = True
    return found
