"""The table of characteristics: overall, by outcome, by site, and against the model's development list."""

from collections.abc import Mapping
from math import hypot, isfinite, sqrt
from typing import Any

import polars as pl

from foreseal.engine.analysis_set.omissions import large_levels
from foreseal.engine.analysis_set.traits import summarise
from foreseal.engine.rows import TRAIT
from foreseal.schema.characteristics import Characteristic, ColumnSummary
from foreseal.schema.matching import level_key
from foreseal.schema.study import Study

_MOST_SITES = 20


def characteristics(
    study: Study, traits: pl.DataFrame | None, development: Mapping[str, Any]
) -> list[Characteristic] | None:
    """None where no column was kept, or too few patients to describe."""
    if traits is None or traits["patient"].n_unique() < study.dataset.min_group_size:
        return None
    sizes = large_levels(study, traits, "site") if "site" in traits.columns else {}
    sites = sorted(sorted(sizes, key=lambda site: -sizes[site])[:_MOST_SITES])
    outcomes = {"event": pl.col("event"), "no_event": ~pl.col("event")} if "event" in traits.columns else {}
    by_site = {site: pl.col("site").eq_missing(site) for site in sites} if len(sites) > 1 else {}
    found = []
    for column in traits.select(pl.selectors.starts_with(TRAIT)):
        name = column.name.removeprefix(TRAIT)
        rows = traits.select(~pl.selectors.starts_with(TRAIT)).with_columns(value=column)
        (overall,) = summarise(study, rows, [rows])
        theirs = ColumnSummary.model_validate(development[name]) if name in development else None
        found.append(
            Characteristic(
                **dict(overall),
                column=name,
                by_outcome=_divided(study, rows, outcomes),
                by_site=_divided(study, rows, by_site),
                development=theirs,
                standardised_difference=_standardised_difference(overall, theirs) if theirs else None,
            )
        )
    return found or None


def _divided(study: Study, rows: pl.DataFrame, groups: dict[str, pl.Expr]) -> dict[str, ColumnSummary] | None:
    """The rows that are in no group are summarised too, though not shown, lest subtraction describe them."""
    if not groups:
        return None
    parts = [*map(rows.filter, groups.values()), rows.filter(~pl.any_horizontal(groups.values()))]
    return dict(zip(groups, summarise(study, rows, parts), strict=False))


def _standardised_difference(ours: ColumnSummary, theirs: ColumnSummary) -> float | None:
    """From the cells that are shown, so that it tells nothing more."""
    first, second = _means_and_sds(ours), _means_and_sds(theirs)
    differences = [
        (mean - second[key][0]) / pooled
        for key, (mean, sd) in first.items()
        if key in second and (pooled := hypot(sd, second[key][1]) / sqrt(2))
    ]
    return max((round(each, 3) for each in differences if isfinite(each)), key=abs, default=None)


def _means_and_sds(summary: ColumnSummary) -> dict[str, tuple[float, float]]:
    """Of the column, or of the indicator of each of its levels among the rows that are not known to lack it."""
    if summary.mean is not None and summary.sd is not None:
        return {"": (summary.mean, summary.sd)}
    known = (summary.rows or 0) - (summary.missing or 0)
    shares = {level_key(each.level): each.rows / known for each in summary.levels or [] if each.rows and known}
    return {key: (share, sqrt(share * (1 - share))) for key, share in shares.items()}
