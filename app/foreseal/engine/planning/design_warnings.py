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
    design = study.plan.design
    if design.lead_time and (untimed := (blind_set.rows["acts_by"] > blind_set.rows["date"]).sum()):
        yield (
            f"The lead time counts from the end of the day, month or year for {untimed:,} of the predictions, since "
            "they have no time of day or that of midnight. If they were made at midnight, write 00:00:01."
        )
    if "losses" in blind_set.row_counts.unlike_arms:
        yield (
            "One arm has clearly more missing outcomes. Unless the benefit holds at their worst, the report will have "
            "the shortfall missing_outcomes. Outcomes can be added only before the look."
        )
    if design.lead_time and design.records == "last" and "unit" in blind_set.rows.columns:
        yield (
            "Under records: last, an event is missed if its last row comes within the lead time, whatever the earlier "
            "rows said. For a score that is repeated until the event, use records: max."
        )


def _opposes_comparator(rows: pl.DataFrame) -> bool:
    if not {"prediction", "comparator"} <= set(rows.columns):
        return False
    correlation: float = rows.select(pl.corr("prediction", "comparator", method="spearman")).item() or 0
    return correlation * math.sqrt(rows["patient"].n_unique()) < -_CLEARLY
