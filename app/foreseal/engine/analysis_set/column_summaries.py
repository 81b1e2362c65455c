"""Summaries of one column, overall and in the parts of its rows. No cell describes too few patients."""

from math import isfinite

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.engine.analysis_set.counting import count_patients
from foreseal.engine.analysis_set.omissions import large_levels
from foreseal.schema.characteristics import ColumnSummary, LevelCount
from foreseal.schema.study import Study
from foreseal.stats.disclosure import hidden_cells
from foreseal.tables.levels import level_names

Codes = NDArray[np.uint16]


class ColumnSummaries:
    """Each row falls in one cell: a named level, any other value, or no value."""

    def __init__(self, study: Study, patients: pl.Series, values: pl.Series) -> None:
        self._least, self._values, self._numeric = study.dataset.min_group_size, values, values.dtype.is_float()
        self._patients = patients if count_patients(patients) < len(patients) else None
        self._named: list[str] = []
        if self._numeric:
            cells = values.is_null().cast(pl.UInt16)
        else:
            self._named = list(large_levels(study, pl.DataFrame({"patient": patients, "value": values}), "value"))
            places = {level: place for place, level in enumerate(self._named)}
            of_level = pl.Series([places.get(level, len(places)) for level in level_names(values)], dtype=pl.UInt16)
            cells = of_level.gather(values.to_physical()).fill_null(len(places) + 1)
        self._cells, self._width = cells.to_numpy(), len(self._named) + 2
        self._hidden = hidden_cells(self._count(self._cells, self._width)[1:], self._least)

    @property
    def overall(self) -> ColumnSummary:
        return self.divided(np.zeros_like(self._cells), 1)[0]

    def divided(self, part: Codes, parts: int) -> list[ColumnSummary]:
        """`part` gives each row's place among that many parts."""
        rows, patients = self._count(part * self._width + self._cells, parts * self._width).reshape(2, parts, -1)
        hidden = hidden_cells(patients, self._least, np.repeat(self._hidden, parts, axis=0))
        sizes = rows.sum(axis=1) if self._patients is None else self._count(part, parts)[1]
        small, few_values = (hidden_cells(each[:, None], self._least)[:, 0] for each in (sizes, patients[:, -2]))
        moments, summaries = self._moments(part, parts) if self._numeric else {}, []
        for at in range(parts):
            shown = [
                None if small[at] or hide else int(count) for count, hide in zip(rows[at], hidden[at], strict=True)
            ]
            levels = [LevelCount(level=level, rows=shown[place]) for place, level in enumerate(self._named)]
            summaries.append(
                ColumnSummary(
                    rows=None if small[at] else int(rows[at].sum()),
                    missing=shown[-1],
                    levels=None if self._numeric else levels,
                    **({} if few_values[at] else moments.get(at, {})),
                )
            )
        return summaries

    def _count(self, codes: Codes, size: int) -> NDArray[np.int64]:
        """The rows with each code, and then the patients."""
        rows = np.bincount(codes, minlength=size)
        if self._patients is None:
            return np.array([rows, rows])
        pairs = np.sort(self._patients.to_numpy().astype(np.uint64) << np.uint64(16) | codes)
        distinct = pairs[np.append(True, pairs[1:] != pairs[:-1])]
        return np.array([rows, np.bincount(distinct.astype(np.uint16), minlength=size)])

    def _moments(self, part: Codes, parts: int) -> dict[int, dict[str, float]]:
        """To five digits, which no order of the rows changes."""
        rows, value = pl.DataFrame({"part": part, "value": self._values}), pl.col("value")
        moments = {"mean": value.mean(), "sd": value.std(), "median": value.median()}
        found = rows.group_by("part").agg(**moments) if parts > 1 else rows.select(part=0, **moments)
        return {
            at: {
                name: float(f"{each:.5g}")
                for name, each in zip(moments, numbers, strict=True)
                if each is not None and isfinite(2 * each)
            }
            for at, *numbers in found.iter_rows()
        }
