"""How high a unit's prediction is, in a way that its number of rows cannot raise.

The highest of many random numbers rises with their number, and the last reading of a clock tells when the rows ended.
Both can follow the outcome. So a unit of n dates is compared with what the other units had after their first n. For
predictions that know nothing of the outcome, the result has the mean 0 whatever n is.
"""

import polars as pl

_DIGITS = 9
"""Rounding leaves equal predictions equal, in whatever order they were added."""


def _of_units(rows: pl.DataFrame, records: str | None) -> pl.DataFrame:
    """A row for each `unit` that has a prediction, with the columns that `engine.rows` lists from `excess` on.

    The rows of one date are one step, and so are all of a unit's undated rows: the order of a file means nothing.
    """
    prediction, place, date = pl.col("prediction"), pl.col("place"), pl.col("date")
    timely = rows.drop_nulls("prediction")
    timely = timely if "date" in rows.columns else timely.with_columns(date=pl.lit(0))
    strata = [name for name in ("site", "batch") if name in rows.columns]
    steps = timely.group_by("unit", "date").agg(
        *(pl.col(name).min() for name in strata), top=prediction.max(), total=prediction.sum(), size=pl.len()
    )
    top, total, size = pl.col("top"), pl.col("total"), pl.col("size")
    so_far = {"max": top.cum_max(), "mean": total.cum_sum() / size.cum_sum()}.get(records or "", total / size)
    steps = steps.sort("unit", "date").with_columns(
        prediction=so_far.over("unit").round_sig_figs(_DIGITS), place=pl.int_range(pl.len()).over("unit")
    )
    centred_rank = (prediction.rank() - (pl.len() + 1) / 2) / pl.len()
    excess = {"excess": centred_rank.over("place")} | {
        f"{name}_excess": centred_rank.over(name, "place") for name in strata
    }
    span = (date.max() - date.min()).cast(pl.Int64).fill_null(0)
    counts = {"scores": size.sum(), "steps": place.len(), "span": span}
    return steps.with_columns(**excess).group_by("unit").agg(pl.col(list(excess)).last(), **counts)


def with_excess(rows: pl.DataFrame, records: str | None, among: pl.Expr | None = None) -> pl.DataFrame:
    """Adds those columns to each unit's rows. They are worked out from the rows `among`, or else from all."""
    units = _of_units(rows if among is None else rows.filter(among), records)
    return rows.join(units, on="unit", how="left", maintain_order="left")
