"""Each batch is an export of its own, so one of them can give a column in other units than the rest."""

import polars as pl

from foreseal.schema.errors import BadData
from foreseal.schema.plans import ColumnComparator
from foreseal.schema.study import Study

_FEWEST_ROWS = 30
_TIMES_FOR_A_VALUE, _TIMES_FOR_A_SCORE = 8, 30
"""Scores and risks truly differ more between groups of patients than measurements do."""


def check_batch_units(study: Study, rows: pl.DataFrame) -> None:
    """Refuses a prediction or a comparator whose values are many times higher in one batch than in another."""
    predictions, decision = study.plan.predictions, study.plan.decision
    columns = {}
    if predictions and predictions.scale in ("percent", "score", "value"):
        columns["prediction"] = predictions.column
    if decision and isinstance(decision.comparator, ColumnComparator) and decision.comparator.cutoff is not None:
        columns["comparator"] = decision.comparator.column
    times = _TIMES_FOR_A_VALUE if study.dataset.outcome.kind == "continuous" else _TIMES_FOR_A_SCORE
    for role, name in columns.items() if "batch" in rows.columns else ():
        value = pl.col(role)
        batches = (
            rows.filter(value > 0)
            .group_by("batch")
            .agg(size=pl.len(), lower=value.quantile(0.25), median=value.median(), upper=value.quantile(0.75))
            .filter(pl.col("size") >= _FEWEST_ROWS)
            .sort("median")
            .to_dicts()
        )
        for low, high in zip(batches[:1], batches[-1:], strict=True):
            if high["median"] >= times * low["median"] and high["lower"] > low["upper"]:
                raise BadData(
                    f"'{name}' is over {times} times as high in the cohort's file {high['batch']} as in its file "
                    f"{low['batch']}, as if in other units. The custodian can replace the batches that no look has "
                    "seen. If the values are right, those patients need to come in one file with others"
                )
