"""Subgroup levels and the target population. A level with too few patients is counted but never named."""

from itertools import pairwise

import polars as pl
from pydantic import ValidationError

from foreseal.engine.analysis_set.counting import count_by
from foreseal.engine.rows import GROUP
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Contrast, Criterion, EveryLevel, Subgroup
from foreseal.schema.errors import BadData, UnsoundPlan
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.plans import Bands, TargetPopulation
from foreseal.schema.results import HiddenLevels, LevelSize
from foreseal.schema.study import Study
from foreseal.settings import Limits
from foreseal.tables import Table
from foreseal.tables.levels import encode_levels, level_names

UNKNOWN = "(unknown)"


def read_levels(study: Study, cohort: Table, column: str) -> pl.Series:
    """Each row's level of a subgroup column, or its band. A row without a value has the level `UNKNOWN`."""
    banded = {column_key(each.column): each.cuts for each in study.plan.design.subgroups if isinstance(each, Bands)}
    if cuts := banded.get(column_key(column)):
        ends, values = [f"{cut:.12g}" for cut in cuts], cohort.numbers(column)
        names = [f"under {ends[0]}", *(f"{low} to under {high}" for low, high in pairwise(ends)), f"{ends[-1]} or more"]
        band = sum(((values >= cut).cast(pl.UInt32) for cut in cuts[1:]), (values >= cuts[0]).cast(pl.UInt32))
        levels = pl.Series(names, dtype=pl.Enum(names)).gather(band)
    else:
        levels = cohort.levels(column)
    if not levels.has_nulls():
        return levels
    names = list(dict.fromkeys([*level_names(levels), UNKNOWN]))
    return levels.cast(pl.String).fill_null(UNKNOWN).cast(pl.Enum(names))


def count_levels(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """`level`, `rows` and `patients` for each level that is present, in sort order."""
    return count_by(rows, GROUP + column).sort("level").cast({"level": pl.String})


def check_levels(study: Study, rows: pl.DataFrame, limits: Limits) -> dict[str, list[str]]:
    """Returns the levels of each column that are large enough to name."""
    smallest, columns = study.dataset.min_group_size, AnalysisSpec(study).group_columns
    counts = {column: count_levels(rows, column) for column in columns.values()}
    if (total := sum(map(len, counts.values()))) > limits.subgroup_levels:
        most = max(counts, key=lambda column: len(counts[column]))
        raise UnsoundPlan(
            f"design.subgroups: they have {total:,} levels, most of them in '{most}', "
            f"and the limit is {limits.subgroup_levels:,}"
        )
    named = {column: _large(found, smallest) for column, found in counts.items()}
    for column, levels in named.items():
        if not all(map(fits_a_report, levels)):
            raise BadData(f"design.subgroups: a level of '{column}' has a control character or over 200 characters")
    for place, criterion in enumerate(study.plan.criteria):
        if criterion.scope:
            levels = named[columns[column_key(criterion.scope.column)]]
            _check_scope(criterion, levels, f"criteria[{place}]", smallest)
            if len(levels) == 1 and isinstance(criterion.scope, EveryLevel) and not study.plan.analysis.stages:
                raise UnsoundPlan(
                    f"criteria[{place}].subgroup: '{criterion.scope.column}' has only one level with at least "
                    f"{smallest} patients, so no subgroup would be tested. Check that it is filled in, and its unit"
                )
    return named


def _check_scope(criterion: Criterion, named: list[str], field: str, smallest: int) -> None:
    scope, enough = criterion.scope, f"with at least {smallest} patients to analyse"
    assert scope is not None
    field += ".contrast" if isinstance(scope, Contrast) else ".subgroup"
    for level in (value for name, value in scope if name in ("level", "versus")):
        if level_key(level) not in map(level_key, named):
            raise UnsoundPlan(f"{field}: '{scope.column}' has no level '{level}' {enough}")
    if not named:
        raise UnsoundPlan(f"{field}: '{scope.column}' has no level {enough}")


def check_target(study: Study, target: TargetPopulation, rows: pl.DataFrame) -> None:
    """Refuses unless the rows and the target population have the same levels."""
    column = AnalysisSpec(study).group_columns[column_key(target.column)]
    unlisted = rows.filter(_target_places(study, target, rows).is_null())
    if unlisted.height:
        large = _large(count_levels(unlisted, column), study.dataset.min_group_size)
        which = f"the level {large[0][:40]!r}" if large else "a level that is too small to name"
        raise BadData(f"design.target_population.shares: '{column}' has {which}, which has no share")
    if absent := absent_target_levels(study, rows.drop_nulls("outcome_row")):
        raise BadData(f"design.target_population.shares: no row to analyse has the level '{absent[0]}' of '{column}'")


def absent_target_levels(study: Study, rows: pl.DataFrame) -> list[str]:
    """The levels of the target population that no row has."""
    if (target := study.plan.design.target_population) is None:
        return []
    present = set(_target_places(study, target, rows).unique())
    return [level for place, level in enumerate(target.shares) if place not in present]


def weigh_to_target(study: Study, rows: pl.DataFrame) -> pl.DataFrame:
    """With each weight multiplied by its level's target share over that level's share of the rows."""
    if (target := study.plan.design.target_population) is None:
        return rows
    weight, places = pl.col("weight") if "weight" in rows.columns else pl.lit(1.0), _target_places(study, target, rows)
    weighted = rows.with_columns(weight=weight, place=places)
    totals = dict(weighted.group_by("place").agg(pl.col("weight").sum()).sort("place").iter_rows())
    scale = sum(totals.values()) / sum(target.shares.values())
    factors = pl.Series(
        [
            share * scale / totals[place] if place in totals else 1.0
            for place, share in enumerate(target.shares.values())
        ]
    )
    return rows.with_columns(weight=weight * factors.gather(places))


def hide_small_levels(study: Study, sizes: list[LevelSize], rows: pl.DataFrame) -> pl.DataFrame:
    """Blanks every level but those in `sizes`."""
    for column in AnalysisSpec(study).group_columns.values():
        levels = rows[GROUP + column]
        named = pl.Enum([size.subgroup.level for size in sizes if size.subgroup.column == column])
        recoded = level_names(levels).cast(named, strict=False).gather(levels.to_physical())
        rows = rows.with_columns(recoded.alias(GROUP + column))
    return rows


def size_levels(study: Study, rows: pl.DataFrame) -> tuple[list[LevelSize], list[HiddenLevels]]:
    """The levels that are large enough to name, and a count of the others."""
    sizes, hidden = [], []
    large = pl.col("patients") >= study.dataset.min_group_size
    for column in AnalysisSpec(study).group_columns.values():
        counts = count_levels(rows, column)
        for level, patients in counts.filter(large).select("level", "patients").iter_rows():
            sizes.append(LevelSize(subgroup=Subgroup(column=column, level=level), patients=patients))
        if (small := counts.filter(~large)).height:
            hidden.append(HiddenLevels(column=column, levels=small.height, rows=int(small["rows"].sum())))
    return sizes, hidden


def fits_a_report(level: str) -> bool:
    """Whether a level's text is short and printable enough to be shown."""
    try:
        return Subgroup(column="any", level=level).level == level
    except ValidationError:
        return False


def _large(counts: pl.DataFrame, smallest: int) -> list[str]:
    return counts.filter(pl.col("patients") >= smallest)["level"].to_list()


def _target_places(study: Study, target: TargetPopulation, rows: pl.DataFrame) -> pl.Series:
    """Each row's place among the target's shares."""
    column = AnalysisSpec(study).group_columns[column_key(target.column)]
    return encode_levels(rows[GROUP + column], {level: place for place, level in enumerate(target.shares)})
