"""How high a unit's prediction is, in a way that its number of rows cannot raise.

The highest of many random numbers rises with their number, and the last reading of a clock tells when the rows ended.
Both can follow the outcome. So a unit of n rows is compared with what the other units had after their first n. For
predictions that know nothing of the outcome, the result has the mean 0 whatever n is.
"""

import polars as pl

_DIGITS = 9
"""Rounding leaves equal predictions equal, in whatever order they were added."""


def with_excess(rows: pl.DataFrame, records: str | None) -> pl.DataFrame:
    """Adds each unit's `excess` to its rows, and `site_excess` against its own site. Undated rows go in file order."""
    prediction, place = pl.col("prediction"), pl.col("place")
    so_far = {"max": prediction.cum_max(), "mean": prediction.cum_sum() / prediction.cum_count()}
    # Rows of one date count in the order of their predictions, so that the order of the file decides nothing.
    order = ["date", "prediction"] if "date" in rows.columns else ["position"]
    timely = rows.drop_nulls("prediction").sort("unit", *order)
    timely = timely.with_columns(
        prediction=so_far.get(records or "", prediction).over("unit").round_sig_figs(_DIGITS),
        place=pl.int_range(pl.len()).over("unit"),
    )
    centred_rank = (prediction.rank() - (pl.len() + 1) / 2) / pl.len()
    excess = {"excess": centred_rank.over("place")}
    excess |= {"site_excess": centred_rank.over("site", "place")} if "site" in rows.columns else {}
    units = timely.select("unit", "place", **excess).filter(place == place.max().over("unit")).drop("place")
    return rows.join(units, on="unit", how="left", maintain_order="left")
