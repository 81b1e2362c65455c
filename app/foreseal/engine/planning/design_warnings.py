"""Choices in a plan that look like slips, told before the look. No outcome is used."""

import math
from collections.abc import Iterator

import polars as pl

from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.schema.study import Study

_CLEARLY = 3.3
"""Standard errors."""


def design_warnings(study: Study, blind_set: BlindAnalysisSet, rows: pl.DataFrame) -> Iterator[str]:
    """`rows` are the `blind_rows`."""
    if _opposes_comparator(rows):
        yield (
            "The comparator is high where the model is low. It acts at or above its cutoff, so a score whose low "
            "values mean risk must be turned round first. Beating a comparator that is worse than chance earns no "
            "approval."
        )
    if study.plan.design.lead_time and study.plan.design.records == "last" and "unit" in blind_set.rows.columns:
        yield (
            "Under records: last, an event is missed if its last row comes within the lead time, whatever the earlier "
            "rows said. For a score that is repeated until the event, use records: max."
        )


def _opposes_comparator(rows: pl.DataFrame) -> bool:
    if not {"prediction", "comparator"} <= set(rows.columns):
        return False
    correlation: float = rows.select(pl.corr("prediction", "comparator", method="spearman")).item() or 0
    return correlation * math.sqrt(rows["patient"].n_unique()) < -_CLEARLY
