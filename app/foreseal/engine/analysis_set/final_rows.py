"""The last steps from selected rows to the table that is analysed. They are the same with or without outcomes."""

import polars as pl

from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.repeated_records import reduce_units
from foreseal.engine.analysis_set.subgroups import hide_small_levels, size_levels, weigh_to_target
from foreseal.schema.results import LevelSize
from foreseal.schema.study import Study

_WORKING = ("position", "outcome_row", "unit", "date", "outcome_date", "below_limit")


def blind_rows(study: Study, blind_set: BlindAnalysisSet) -> pl.DataFrame:
    """The table that would be analysed, without the outcomes and before the exclusions that depend on them."""
    units = reduce_units(study, blind_set.observed)
    return finish_rows(study, size_levels(study, units)[0], units)


def finish_rows(study: Study, sizes: list[LevelSize], units: pl.DataFrame) -> pl.DataFrame:
    """Weights the rows to the target population, and then hides the levels that are too small to name."""
    return hide_small_levels(study, sizes, weigh_to_target(study, units)).drop(_WORKING, strict=False)
