"""Gives an ONNX model each level in its own spelling. To an encoder, any other is just a level that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from foreseal.predictors.inputs import Inputs
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.predictors import Onnx

_FOR_MISSING = ("", "nan", "None")
"""What exporters call the category that an encoder learnt from missing values."""


@dataclass(frozen=True)
class GraphLevels:
    """What a graph does with one input column."""

    encodes: Sequence[str] = ()
    """The categories of the encoders that the column reaches. They are all the levels that the model knows."""
    compares: Sequence[str] = ()
    """Levels that it is tested against, which leaves any other level a meaning too."""

    def as_words(self, model: Onnx, table: Inputs, column: str, rows: pl.Series) -> pl.Series:
        """The text to feed the graph for each row of the table."""
        written, missing = table.written(column), table.missing(column)
        known = {*self.encodes, *self.compares, *_other_levels(model, column)}
        by_key: dict[str, set[str]] = {}
        for level in known:
            by_key.setdefault(level_key(level), set()).add(level)
        spelling = {cell: cell for cell in known}
        for cell in written.unique().drop_nulls():
            if cell not in known and len(alike := by_key.get(level_key(cell), ())) == 1:
                spelling[cell] = min(alike)
        words = written.replace_strict(spelling, default=None, return_dtype=pl.String)
        if not model.accepts_missing:
            table.refuse(
                column,
                missing & words.is_not_null() & ~words.is_in(_FOR_MISSING),
                "is read as missing, but is a level of the ONNX model; give format.missing without it",
            )
        self._refuse_unknown(table, column, rows & ~missing & words.is_null())
        blank = next((word for word in _FOR_MISSING[:2] if word in known), "")
        return words.fill_null(table.text(column)).fill_null(blank)

    def check_codes(self, model: Onnx, table: Inputs, column: str, numbers: pl.Series, rows: pl.Series) -> None:
        """For a column of numbers that the graph treats as levels."""
        known = pl.Series([*self.encodes, *_other_levels(model, column)], dtype=pl.String)
        self._refuse_unknown(table, column, rows & ~numbers.is_in(known.cast(pl.Float64, strict=False).implode()))

    def _refuse_unknown(self, table: Inputs, column: str, unknown: pl.Series) -> None:
        # An imputer lists only what it replaces.
        if levels := sorted(set(self.encodes) - set(_FOR_MISSING)):
            shown = ", ".join(repr(level[:40]) for level in levels[:8]) + (", ..." if len(levels) > 8 else "")
            table.refuse(
                column,
                unknown,
                f"is not a level that the ONNX model knows ({shown}); spell it as the model does or, if the model "
                "is meant to score a level that it never saw, list it in predictor.other_levels",
            )


def _other_levels(model: Onnx, column: str) -> list[str]:
    return {column_key(name): levels for name, levels in (model.other_levels or {}).items()}.get(column_key(column), [])
