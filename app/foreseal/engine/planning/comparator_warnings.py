"""A comparator that seems to be the wrong way round, told before the look. No outcome is used."""

import math

import polars as pl

_CLEARLY = 3.3
"""Standard errors."""


def comparator_warnings(rows: pl.DataFrame) -> list[str]:
    if not {"prediction", "comparator"} <= set(rows.columns):
        return []
    correlation = rows.select(pl.corr("prediction", "comparator", method="spearman")).item() or 0
    warning = (
        "The comparator is high where the model is low. It acts at or above its cutoff, so a score whose low values "
        "mean risk must be turned round first. Beating a comparator that is worse than chance earns no approval."
    )
    return [warning] if correlation * math.sqrt(rows["patient"].n_unique()) < -_CLEARLY else []
