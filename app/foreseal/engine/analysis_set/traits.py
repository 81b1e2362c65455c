"""The columns that describe the patients, and their summaries."""

from contextlib import suppress
from dataclasses import replace
from math import isfinite

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.counting import count_patients, has_distinct, has_repeats
from foreseal.engine.analysis_set.covariates import NUMBERS_FROM
from foreseal.engine.analysis_set.omissions import large_levels
from foreseal.engine.rows import TRAIT
from foreseal.schema.characteristics import ColumnSummary, LevelCount
from foreseal.schema.errors import BadData
from foreseal.schema.matching import column_key
from foreseal.schema.study import Study
from foreseal.stats.disclosure import hidden_cells
from foreseal.tables import Table
from foreseal.tables.levels import level_names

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
    traits, developed, positions = {}, {}, blind_set.rows["position"]
    for name in list(names.values())[: min(_MOST_COLUMNS, _MOST_CELLS // cohort.height)]:
        if (values := _read(cohort, name)) is None:
            continue
        traits[TRAIT + name] = values if len(positions) == cohort.height else values.gather(positions)
        if development and listed and development.has(name):
            with suppress(BadData):  # words in place of numbers leave nothing to compare
                theirs = development.numbers(name) if values.dtype.is_float() else development.levels(name)
                rows = pl.DataFrame({"patient": development.codes(listed.patient_id), "value": theirs})
                developed[name] = summarise(study, rows, [rows])[0].model_dump(mode="json")
    return replace(blind_set, rows=blind_set.rows.with_columns(**traits), development=developed)


def _read(cohort: Table, column: str) -> pl.Series | None:
    with suppress(BadData):
        if has_distinct(numbers := cohort.numbers(column), NUMBERS_FROM):
            return numbers
    levels = cohort.levels(column)
    return None if has_distinct(levels, _MOST_LEVELS + 1) else levels


def summarise(study: Study, whole: pl.DataFrame, parts: list[pl.DataFrame]) -> list[ColumnSummary]:
    """Of the column `value` in each of the parts into which `whole` is divided."""
    least, numeric, repeated = study.dataset.min_group_size, whole["value"].dtype.is_float(), has_repeats(whole)
    named = [] if numeric else list(large_levels(study, whole, "value"))
    # A row falls in one cell: a named level, any other value, or none.
    cell_of_level = np.zeros(0, np.uint8)
    if not numeric:
        places = {level: place for place, level in enumerate(named)}
        cell_of_level = np.array([places.get(level, len(named)) for level in level_names(whole["value"])], np.uint8)

    def count(frame: pl.DataFrame) -> NDArray[np.int64]:
        """The rows in each cell, and then the patients."""
        values = frame["value"]
        cells = np.full(frame.height, len(named) + 1, np.uint8)
        present = values.is_not_null().to_numpy() if values.has_nulls() else slice(None)
        cells[present] = 0 if numeric else cell_of_level[values.drop_nulls().to_physical().to_numpy()]
        rows = np.bincount(cells, minlength=len(named) + 2)
        if not repeated:
            return np.array([rows, rows])
        patients = frame["patient"]
        return np.array([rows, [some and count_patients(patients.filter(cells == at)) for at, some in enumerate(rows)]])

    counts = np.array([count(part) for part in parts])
    rows, patients = counts[:, 0], counts[:, 1]
    in_whole = hidden_cells(count(whole)[1:], least)
    hidden = hidden_cells(patients, least, np.repeat(in_whole, len(parts), axis=0))
    sizes = np.array([[count_patients(part["patient"]) if repeated else part.height] for part in parts])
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
