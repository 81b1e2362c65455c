"""The last steps from selected rows to the table that is analysed. They are the same with or without outcomes."""

import polars as pl

from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.repeated_records import reduce_units
from foreseal.engine.analysis_set.subgroups import hide_small_levels, size_levels, weigh_to_target
from foreseal.engine.rows import TRAIT
from foreseal.schema.results import BlindSample, Exclusion, LevelSize
from foreseal.schema.study import Study

_WORKING = (
    "position",
    "outcome_row",
    "unit",
    "date",
    "acts_by",
    "outcome_date",
    "outcome_onset",
    "below_limit",
    "chance",
)


def blind_rows(study: Study, blind_set: BlindAnalysisSet) -> pl.DataFrame:
    """The table that would be analysed, without the outcomes and before the exclusions that depend on them."""
    units = reduce_units(study, blind_set.observed)
    return finish_rows(study, size_levels(study, units)[0], units, blind_set.unobserved)


def blind_sample(blind_set: BlindAnalysisSet, rows: pl.DataFrame) -> BlindSample:
    """What a report's `sample` will say that needs no outcome value. `rows` are the `blind_rows`."""
    return BlindSample(
        rows=rows.height,
        patients=rows["patient"].n_unique(),
        excluded=[Exclusion(reason=reason, rows=count) for reason, count in blind_set.excluded.items()],
        cohort_rows=blind_set.cohort_rows,
        cohort_patients=blind_set.cohort_patients,
        **blind_set.omissions,
    )


def finish_rows(
    study: Study, sizes: list[LevelSize], units: pl.DataFrame, stood_for: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Gives the rows their weights, and then hides the levels that are too small to name.

    `stood_for` are the rows without an outcome. Where they are given and their chances were fitted, each row is
    weighted by the inverse of its chance of an outcome. The target population's weights come last, so that its shares
    hold exactly.
    """
    units = units.drop(pl.selectors.starts_with(TRAIT))
    patients, divisors = units["patient"], []
    if stood_for is not None and "chance" in units.columns:
        patients, divisors = pl.concat([patients, stood_for["patient"]]), [units["chance"]]
    if study.plan.design.records == "equal":
        divisors.append(patients.to_frame().select(pl.len().over("patient")).to_series().head(units.height))
    for divisor in divisors:
        units = units.with_columns(weight=(units["weight"] if "weight" in units.columns else 1.0) / divisor)
    return hide_small_levels(study, sizes, weigh_to_target(study, units)).drop(_WORKING, strict=False)
