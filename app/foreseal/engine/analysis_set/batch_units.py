"""Each batch is an export of its own, so one of them can give its predictions in other units than the rest."""

import polars as pl

from foreseal.schema.errors import BadData
from foreseal.schema.study import Study

_FEWEST_ROWS = 30
_TIMES = {"value": 8, "percent": 30, "score": 30}
"""Scores and risks truly differ more between groups of patients than measurements do."""


def check_batch_units(study: Study, rows: pl.DataFrame) -> None:
    """Refuses predictions that are many times higher in one batch than in another."""
    predictions, value = study.plan.predictions, pl.col("prediction")
    if not (predictions and "batch" in rows.columns and (times := _TIMES.get(predictions.scale))):
        return
    batches = (
        rows.group_by("batch")
        .agg(size=pl.len(), lower=value.quantile(0.25), median=value.median(), upper=value.quantile(0.75))
        .filter(pl.col("size") >= _FEWEST_ROWS, pl.col("lower") > 0)
        .sort("median")
        .to_dicts()
    )
    if not batches:
        return
    low, high = batches[0], batches[-1]
    if high["median"] >= times * low["median"] and high["lower"] > low["upper"]:
        raise BadData(
            f"'{predictions.column}' is over {times} times as high in the cohort's file {high['batch']} as in its file "
            f"{low['batch']}, as if in other units. The custodian can replace the batches that no look has seen. If "
            "the values are right, those patients need to come in one file with others"
        )
