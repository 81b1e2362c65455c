"""A model's reference rows: inputs with the predictions that its author got, which the service must reproduce."""

from collections.abc import Mapping
from math import isclose

import polars as pl

from foreseal.schema.errors import BadModel
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.predictors import Onnx

_TOLERANCE = 1e-4
"""Absolute or relative. It allows for single precision, and for a prediction that was printed to four decimals."""


class ReferenceInputs:
    """The reference rows of a model, as the table that it scores."""

    def __init__(self, model: Onnx) -> None:
        rows = model.reference_rows or []
        self.height = len(rows)
        self._rows = [{column_key(name): value for name, value in row.inputs.items()} for row in rows]
        for place, row in enumerate(self._rows):
            if row.keys() != set(map(column_key, model.inputs)):
                raise BadModel(f"predictor.reference_rows[{place}].inputs must name exactly the predictor's inputs")

    def missing(self, column: str) -> pl.Series:
        return self.text(column).is_null()

    def numbers(self, column: str) -> pl.Series:
        numbers = self.text(column).replace({"True": "1", "False": "0"}).cast(pl.Float64, strict=False)
        self.refuse(column, numbers.is_null() & ~self.missing(column), "is not a number")
        return numbers

    measurements = numbers

    def text(self, column: str) -> pl.Series:
        values = (row[column_key(column)] for row in self._rows)
        cells = [level_key(str(value)) if isinstance(value, float) else value for value in values]
        return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)

    written = text

    def encode(self, column: str, codes: Mapping[str, int]) -> pl.Series:
        by_key = {level_key(level): code for level, code in codes.items()}
        return pl.Series([cell and by_key.get(level_key(cell)) for cell in self.text(column)], dtype=pl.UInt32)

    def refuse(self, column: str, at: pl.Series, problem: str) -> None:
        if at.any():
            raise BadModel(f"predictor.reference_rows[{at.arg_true()[0]}]: '{column}' {problem}")


def check_reproduced(model: Onnx, predictions: pl.Series) -> None:
    for place, (row, found) in enumerate(zip(model.reference_rows or [], predictions, strict=True)):
        if found is None:
            raise BadModel(f"predictor.reference_rows[{place}] lacks an input, which needs predictor.accepts_missing")
        if not isclose(found, row.prediction, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE):
            raise BadModel(
                f"predictor.reference_rows[{place}]: the model gives {found:.6g}, where {row.prediction:.6g} is "
                "expected; check the order of predictor.inputs, and predictor.event_class"
            )
