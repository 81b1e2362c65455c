"""How high a unit's predictions are, in a way that neither their number nor the time of its last can raise.

The highest of many random numbers rises with their number, and the last reading of a clock tells when the rows ended.
Both can follow the outcome. So each row is compared only with the other units' rows at the same place in their order.
For predictions that know nothing of the outcome, the result has the mean 0 however many rows a unit has.
"""

import polars as pl


def excess_scores(rows: pl.DataFrame, records: str | None) -> pl.Series:
    """For each row, that of its unit. Under `last` it is each row's own. Undated rows are in the file's order."""
    prediction, score = pl.col("prediction"), pl.col("score")
    place = (pl.col("date") if "date" in rows.columns else pl.col("position")).rank("min").over("unit")
    scores = rows.select("unit", "prediction", place=place)
    scores = scores.with_columns(share=(prediction.rank() / (prediction.count() + 1)).over("place"))
    scores = scores.with_columns(score=(pl.col("share") / (1 - pl.col("share"))).log())
    # Rounding leaves equal predictions at exactly 0.
    scores = scores.with_columns((score - score.mean().over("place")).round(9))
    if records == "last":
        return scores["score"]
    parts = {"all": score.sum() / score.count().clip(1).sqrt()}
    if records == "max":  # an early warning often shows only in the last rows
        latest = pl.col("place").filter(score.is_not_null()).max()
        parts["last"] = score.filter(pl.col("place") == latest).mean().fill_null(0)
    units = scores.group_by("unit").agg(**parts)
    alike = (pl.col(name) / (pl.col(name) ** 2).mean().sqrt().clip(1e-9) for name in parts)
    units = units.select("unit", excess=pl.sum_horizontal(alike).round(9))
    return scores.select("unit").join(units, on="unit", maintain_order="left")["excess"]
