"""What a unit's combined prediction tells beyond its number of rows.

The highest of many random numbers rises with their number, as the chance of an event in any of those rows does.
"""

import numpy as np
import polars as pl
from scipy.optimize import isotonic_regression


def beyond_row_count(units: pl.DataFrame) -> pl.DataFrame | None:
    """The same units, each with its rank less the mean rank of its block for its prediction.

    The blocks are those of an isotonic regression of the outcome on the number of scores, so the outcome does not rise
    with that number within any. None if nothing was combined, or there is only one block.
    """
    if "scores" not in units.columns:
        return None
    _, place, counts = np.unique(units["scores"].to_numpy(), return_inverse=True, return_counts=True)
    outcome = units["event" if "event" in units.columns else "value"].cast(pl.Float64).to_numpy()
    if (
        len(counts) < 2
        or len(starts := isotonic_regression(np.bincount(place, outcome) / counts, weights=counts).blocks) < 3
    ):
        return None
    rank = pl.col("prediction").rank() / pl.len()
    ranked = units.with_columns(prediction=rank, block=pl.Series(np.searchsorted(starts, place, "right")))
    return ranked.with_columns(pl.col("prediction") - pl.col("prediction").mean().over("block")).drop("block")
