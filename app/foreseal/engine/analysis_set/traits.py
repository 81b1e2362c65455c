"""The columns that describe the patients, and their summaries."""

from contextlib import suppress
from dataclasses import replace
from math import isfinite

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.covariates import NUMBERS_FROM
from foreseal.engine.analysis_set.omissions import large_levels
from foreseal.engine.rows import TRAIT
from foreseal.schema.characteristics import ColumnSummary, LevelCount
from foreseal.schema.errors import BadData
from foreseal.schema.matching import column_key
from foreseal.schema.study import Study
from foreseal.stats.disclosure import hidden_cells
from foreseal.tables import Table

_MOST_COLUMNS, _MOST_LEVELS = 40, 20
_MOST_CELLS = 10_000_000
"""The traits are stored with the analysis set, so a very large cohort has fewer of them."""


def with_traits(
    study: Study, blind_set: BlindAnalysisSet, cohort: Table, development: Table | None
) -> BlindAnalysisSet:
    """Adds each usable column that holds numbers or a few levels, and its summary in the development list."""
    columns, listed = study.dataset.columns, study.model.development
    plan = study.plan
    labels = [*columns.ids, plan.design.unit, plan.design.trial.cluster if plan.design.trial else None]
    skipped = set(map(column_key, filter(None, [*labels, columns.date, *columns.recorded_at.values()])))
    names = {column_key(name): name for name in columns.usable if column_key(name) not in skipped}
    traits, developed = {}, {}
    for name in list(names.values())[: min(_MOST_COLUMNS, _MOST_CELLS // cohort.height)]:
        if (values := _read(cohort, name)) is None:
            continue
        traits[TRAIT + name] = values.gather(blind_set.rows["position"])
        if development and listed and development.has(name):
            with suppress(BadData):  # words in place of numbers leave nothing to compare
                theirs = development.numbers(name) if values.dtype.is_float() else development.levels(name)
                rows = pl.DataFrame({"patient": development.codes(listed.patient_id), "value": theirs})
                developed[name] = summarise(study, rows, [rows])[0].model_dump(mode="json")
    return replace(blind_set, rows=blind_set.rows.with_columns(**traits), development=developed)


def _read(cohort: Table, column: str) -> pl.Series | None:
    with suppress(BadData):
        if (numbers := cohort.numbers(column)).n_unique() >= NUMBERS_FROM:
            return numbers
    levels = cohort.levels(column)
    return levels if levels.n_unique() <= _MOST_LEVELS else None


def summarise(study: Study, whole: pl.DataFrame, parts: list[pl.DataFrame]) -> list[ColumnSummary]:
    """Of the column `value` in each of the parts into which `whole` is divided."""
    least, numeric, value = study.dataset.min_group_size, whole["value"].dtype.is_float(), pl.col("value")
    named = [] if numeric else list(large_levels(study, whole, "value"))
    # A row falls in one cell: a named level, any other value, or none.
    cells = [
        *(value == level for level in named),
        value.is_not_null() & ~value.is_in(named) if named else value.is_not_null(),
        value.is_null(),
    ]

    repeated = whole["patient"].n_unique() < whole.height

    def count(frames: list[pl.DataFrame], *, patients: bool) -> NDArray[np.int64]:
        totals = [pl.col("patient").filter(cell).n_unique() if patients else cell.sum() for cell in cells]
        named_totals = {str(place): total for place, total in enumerate(totals)}
        return np.array([frame.select(**named_totals).row(0) for frame in frames], dtype=np.int64)

    rows, patients = count(parts, patients=False), count(parts, patients=repeated)
    in_whole = hidden_cells(count([whole], patients=repeated), least)
    hidden = hidden_cells(patients, least, np.repeat(in_whole, len(parts), axis=0))
    sizes = np.array([[part["patient"].n_unique() if repeated else part.height] for part in parts])
    small, few_values = (hidden_cells(each, least)[:, 0] for each in (sizes, patients[:, -2:-1]))
    summaries = []
    for at, part in enumerate(parts):
        shown = [None if small[at] or hide else int(number) for number, hide in zip(rows[at], hidden[at], strict=True)]
        summaries.append(
            ColumnSummary(
                rows=None if small[at] else part.height,
                missing=shown[-1],
                levels=None if numeric else [LevelCount(level=level, rows=shown[i]) for i, level in enumerate(named)],
                **(_moments(part["value"]) if numeric and not few_values[at] else {}),
            )
        )
    return summaries


def _moments(values: pl.Series) -> dict[str, float]:
    """To five digits, which no order of the rows changes."""
    found = {"mean": values.mean(), "sd": values.std(), "median": values.median()}
    return {
        name: float(f"{each:.5g}") for name, each in found.items() if isinstance(each, float) and isfinite(2 * each)
    }
