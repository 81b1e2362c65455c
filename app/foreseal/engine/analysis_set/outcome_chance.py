"""Each row's chance of having an outcome, by whose inverse the rows that have one are weighted.

Only whether a row has an outcome is used, never its value, so the fit is made and checked while blind.
"""

import numpy as np
import polars as pl

from foreseal.engine.analysis_set.covariates import describe_covariates, design_matrix, sides, strata
from foreseal.engine.analysis_set.repeated_records import reduce_units
from foreseal.engine.rows import in_value_order
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.errors import BadData
from foreseal.stats.nuisance import chance_of
from foreseal.wording import counted, listed, percent

FEWEST_GAPS = 20
"""With fewer units that lack an outcome there is nothing to fit, and complete cases are analysed."""
_MOST_KNOTS = 16
_LEAST_CHANCE = 0.05
_NEGLIGIBLE_SHARE = 0.01
_FLOOR = 0.01
"""The few rows that the check lets through with a lower chance than this are given this."""


def all_units(spec: AnalysisSpec, rows: pl.DataFrame) -> pl.DataFrame:
    """One row for each unit of analysis, with `observed` true where any of the unit's rows has an outcome."""
    rows = rows.with_columns(observed=pl.col("outcome_row").is_not_null())
    if "unit" not in rows.columns:
        return rows
    return reduce_units(spec.study, rows.filter(pl.col("observed") == pl.col("observed").any().over("unit")))


def with_chances(spec: AnalysisSpec, rows: pl.DataFrame) -> pl.DataFrame:
    """The blind rows with the column `chance`, if enough outcomes are missing and they do not have it yet."""
    if "chance" in rows.columns or rows["outcome_row"].null_count() < FEWEST_GAPS:
        return rows
    units = in_value_order(all_units(spec, rows), "observed")
    observed = units["observed"].to_numpy()
    if np.count_nonzero(~observed) < FEWEST_GAPS:
        return rows
    weight = units["weight"].to_numpy() if "weight" in units.columns else np.ones(units.height)
    weight = weight / weight.max()
    weight, chance = weight * weight.sum() / (weight @ weight), np.empty(units.height)
    with np.errstate(all="ignore"):
        for part in strata(units):
            # Weights are right only if this fit is, so it gains detail as the rarer kind of row grows in number.
            rarer = min(weight[part] @ observed[part], weight[part] @ ~observed[part])
            design = design_matrix(spec, units[part], min(round(rarer**0.4), _MOST_KNOTS))
            chance[part] = chance_of(observed[part], design, weight[part])
    key = "unit" if "unit" in rows.columns else "position"
    return rows.join(units.select(key, chance=np.maximum(chance, _FLOOR)), on=key, maintain_order="left")


def check_chances(spec: AnalysisSpec, rows: pl.DataFrame) -> None:
    """Refuses a cohort in which some group has almost no chance of an outcome, since no one can stand for it."""
    if "chance" not in rows.columns:
        return
    units = all_units(spec, rows)
    unlikely = units.filter(pl.col("chance") < _LEAST_CHANCE)
    if unlikely.height < _NEGLIGIBLE_SHARE * units.height or unlikely["patient"].n_unique() < FEWEST_GAPS // 2:
        return
    where = [words for words, among in sides(spec, unlikely, spec.threshold).items() if among.all()]
    raise BadData(
        f"design.missing: {counted(unlikely.height, 'row')}{', all ' + listed(where) + ',' if where else ''} have "
        f"under a {percent(_LEAST_CHANCE)} chance of an outcome, given {describe_covariates(spec)}, "
        "so the rows that have one cannot stand for them. Establish the outcome in a random sample of such patients. "
        "If that was done, register only the rows with an outcome, and give each one's inverse sampling fraction in "
        "design.weights. Otherwise narrow the population to those who get an outcome"
    )
