"""The table of characteristics: overall, by outcome, by site, and against the model's development list."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import hypot, isfinite, sqrt
from typing import Any

import numpy as np
import polars as pl

from foreseal.engine.analysis_set.column_summaries import Codes, ColumnSummaries
from foreseal.engine.analysis_set.counting import count_patients
from foreseal.engine.analysis_set.omissions import large_levels
from foreseal.engine.rows import TRAIT
from foreseal.schema.characteristics import Characteristic, ColumnSummary
from foreseal.schema.matching import level_key
from foreseal.schema.study import Study
from foreseal.tables.levels import encode_levels

_MOST_SITES = 20


@dataclass(frozen=True)
class _Groups:
    """The rows that are in no group are one more part, which is not shown, lest subtraction describe them."""

    names: list[str]
    place: Codes

    def summaries(self, column: ColumnSummaries) -> dict[str, ColumnSummary]:
        return dict(zip(self.names, column.divided(self.place, len(self.names) + 1), strict=False))


def characteristics(
    study: Study, traits: pl.DataFrame | None, development: Mapping[str, Any]
) -> list[Characteristic] | None:
    """None where no column was kept, or too few patients to describe."""
    if traits is None or count_patients(traits["patient"]) < study.dataset.min_group_size:
        return None
    outcomes, sites, found = _outcomes(traits), _sites(study, traits), []
    for column in traits.select(pl.selectors.starts_with(TRAIT)):
        name = column.name.removeprefix(TRAIT)
        summaries = ColumnSummaries(study, traits["patient"], column)
        overall = summaries.overall
        theirs = ColumnSummary.model_validate(development[name]) if name in development else None
        found.append(
            Characteristic(
                **dict(overall),
                column=name,
                by_outcome=outcomes and outcomes.summaries(summaries),
                by_site=sites and sites.summaries(summaries),
                development=theirs,
                standardised_difference=_standardised_difference(overall, theirs) if theirs else None,
            )
        )
    return found or None


def _outcomes(traits: pl.DataFrame) -> _Groups | None:
    if "event" not in traits.columns:
        return None
    return _Groups(["event", "no_event"], (~traits["event"]).to_numpy().astype(np.uint16))


def _sites(study: Study, traits: pl.DataFrame) -> _Groups | None:
    sizes = large_levels(study, traits, "site") if "site" in traits.columns else {}
    if len(names := sorted(sorted(sizes, key=lambda site: -sizes[site])[:_MOST_SITES])) < 2:
        return None
    codes = encode_levels(traits["site"], {name: place for place, name in enumerate(names)})
    return _Groups(names, codes.fill_null(len(names)).cast(pl.UInt16).to_numpy())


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
