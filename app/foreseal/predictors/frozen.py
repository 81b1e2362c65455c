"""The same questions for every kind of predictor: is it sound, what does it need, and what does it predict?"""

from typing import Any

import polars as pl

from foreseal.predictors import linear
from foreseal.predictors.inputs import Inputs
from foreseal.predictors.onnx_model import describe_onnx, digest_onnx, predict_onnx
from foreseal.predictors.reference_rows import ReferenceInputs, check_reproduced
from foreseal.schema.errors import BadModel
from foreseal.schema.predictors import Cox, Linear, Onnx, Predictor, Regression
from foreseal.settings import Limits

Scorable = Regression | Cox | Onnx


def check_predictor(predictor: Predictor, artifact: bytes | None, limits: Limits) -> None:
    """Refuses, at registration, a model that no cohort could be scored with."""
    if isinstance(predictor, Linear):
        if len(predictor.inputs) > limits.columns:
            raise BadModel(f"predictor: it has more inputs than the {limits.columns:,} columns that a table may have")
        linear.check_linear(predictor)
    elif isinstance(predictor, Onnx) and predictor.reference_rows:
        check_reproduced(predictor, predict(predictor, artifact, ReferenceInputs(predictor), limits))
    elif isinstance(predictor, Onnx):
        describe_onnx(predictor, artifact or b"", limits)


def graph_digests(predictor: Predictor, artifact: bytes | None, limits: Limits) -> dict[str, Any]:
    """As the fields of a frozen model."""
    return digest_onnx(predictor, artifact or b"", limits) if isinstance(predictor, Onnx) else {}


def required_inputs(predictor: Scorable) -> list[str]:
    """The columns without which a row has no prediction."""
    if isinstance(predictor, Onnx):
        return [] if predictor.accepts_missing else predictor.inputs
    return linear.required_inputs(predictor)


def predict(predictor: Scorable, artifact: bytes | None, table: Inputs, limits: Limits) -> pl.Series:
    """One value a row, null exactly where a required input is missing. The caller checks the range."""
    complete = pl.repeat(True, table.height, eager=True)
    for column in required_inputs(predictor):
        complete &= ~table.missing(column)
    if isinstance(predictor, Onnx):
        values = predict_onnx(predictor, artifact or b"", table, complete, limits)
    else:
        values = linear.predict_linear(predictor, table)
    return pl.Series(values).set(~complete, None)
