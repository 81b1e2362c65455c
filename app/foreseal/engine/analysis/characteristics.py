"""The table of characteristics: overall, by outcome, by site, and against the model's development list."""

from collections.abc import Mapping
from math import hypot, isfinite, sqrt
from typing import Any

import polars as pl

from foreseal.engine.analysis_set.counting import count_patients
from foreseal.engine.analysis_set.omissions import large_levels
from foreseal.engine.analysis_set.traits import summarise
from foreseal.engine.rows import TRAIT
from foreseal.schema.characteristics import Characteristic, ColumnSummary
from foreseal.schema.matching import level_key
from foreseal.schema.study import Study

_MOST_SITES = 20

Parts = dict[str | None, pl.DataFrame]


def characteristics(
    study: Study, traits: pl.DataFrame | None, development: Mapping[str, Any]
) -> list[Characteristic] | None:
    """None where no column was kept, or too few patients to describe."""
    if traits is None or count_patients(traits["patient"]) < study.dataset.min_group_size:
        return None
    sizes = large_levels(study, traits, "site") if "site" in traits.columns else {}
    sites = sorted(sorted(sizes, key=lambda site: -sizes[site])[:_MOST_SITES])
    outcomes = {"event": pl.col("event"), "no_event": ~pl.col("event")} if "event" in traits.columns else {}
    by_site = {site: pl.col("site").eq_missing(site) for site in sites} if len(sites) > 1 else {}
    of_outcomes, of_sites, found = _parts(traits, outcomes), _parts(traits, by_site), []
    for column in traits.select(pl.selectors.starts_with(TRAIT)):
        name = column.name.removeprefix(TRAIT)
        rows = _with_value(traits, column.name)
        (overall,) = summarise(study, rows, [rows])
        theirs = ColumnSummary.model_validate(development[name]) if name in development else None
        found.append(
            Characteristic(
                **dict(overall),
                column=name,
                by_outcome=_divided(study, rows, column.name, of_outcomes),
                by_site=_divided(study, rows, column.name, of_sites),
                development=theirs,
                standardised_difference=_standardised_difference(overall, theirs) if theirs else None,
            )
        )
    return found or None


def _with_value(traits: pl.DataFrame, column: str) -> pl.DataFrame:
    return pl.DataFrame({"patient": traits["patient"], "value": traits[column]})


def _parts(traits: pl.DataFrame, groups: dict[str, pl.Expr]) -> Parts:
    """The rows that are in no group are a part too, though not shown, lest subtraction describe them."""
    if not groups:
        return {}
    parts: Parts = {name: traits.filter(among) for name, among in groups.items()}
    return parts | {None: traits.filter(~pl.any_horizontal(groups.values()))}


def _divided(study: Study, rows: pl.DataFrame, column: str, parts: Parts) -> dict[str, ColumnSummary] | None:
    if not parts:
        return None
    summaries = summarise(study, rows, [_with_value(part, column) for part in parts.values()])
    return {name: summary for name, summary in zip(parts, summaries, strict=True) if name is not None}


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
