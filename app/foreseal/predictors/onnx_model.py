"""ONNX models. The graph is someone else's program, so only a limited child process ever parses or runs it."""

import io
import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.isolation.confinement import CrashedError, OutOfTimeError, run_confined
from foreseal.predictors.inputs import Inputs
from foreseal.schema.errors import BadModel, MissingExtra
from foreseal.schema.matching import column_key
from foreseal.schema.predictors import Onnx
from foreseal.settings import Limits

_CHILD = Path(__file__).with_name("onnx_child.py")


def describe_onnx(model: Onnx, artifact: bytes, limits: Limits) -> list[dict[str, Any]]:
    """Checks the graph against its declaration, and says which columns feed each of its inputs, and as what."""
    if len(set(map(column_key, model.inputs))) < len(model.inputs):
        raise BadModel("predictor.inputs names a column twice")
    feeds: list[dict[str, Any]] = json.loads(_ask_child(model, artifact, {}, limits))
    return feeds


def predict_onnx(model: Onnx, artifact: bytes, table: Inputs, rows: pl.Series, limits: Limits) -> NDArray[np.float64]:
    """The model's output in the marked rows, and NaN in the others."""
    columns: dict[str, NDArray[Any]] = {}
    for feed in describe_onnx(model, artifact, limits):
        for place in feed["columns"]:
            columns |= _encode(table, model.inputs[place], place, feed["type"], rows)
    output = np.full(table.height, np.nan)
    if rows.any():
        answer = _ask_child(model, artifact, columns, limits)
        output[rows.to_numpy()] = np.frombuffer(answer)
    return output


def _encode(table: Inputs, column: str, place: int, kind: str, rows: pl.Series) -> dict[str, NDArray[Any]]:
    if kind == "str":
        text = table.text(column).filter(rows).fill_null("")
        words = text.unique().sort()
        listed = np.frombuffer(json.dumps(words.to_list()).encode(), dtype=np.uint8)
        return {str(place): text.cast(pl.Enum(words)).to_physical().to_numpy(), f"words{place}": listed}
    numbers = table.numbers(column)
    if not kind.startswith("float"):
        low, high = (0, 1) if kind == "bool" else (np.iinfo(kind).min, min(np.iinfo(kind).max, 2**53))
        fits = (numbers == numbers.floor()) & numbers.is_between(low, high)
        table.refuse(column, rows & ~fits.fill_null(False), f"does not fit the ONNX model's input, which is {kind}")
    return {str(place): numbers.filter(rows).to_numpy()}


def _ask_child(model: Onnx, artifact: bytes, columns: dict[str, NDArray[Any]], limits: Limits) -> bytes:
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise MissingExtra("this server cannot score ONNX models without the extra `onnx`: pip install '.[onnx]'")
    request = io.BytesIO()
    np.savez(request, allow_pickle=False, model=np.frombuffer(artifact, dtype=np.uint8), **columns)
    task = {"inputs": model.inputs, "event_class": model.event_class}
    try:
        return run_confined(_CHILD, task, request.getvalue(), seconds=limits.onnx_seconds, memory=limits.onnx_bytes)
    except OutOfTimeError:
        raise BadModel(f"the ONNX model did not finish within {limits.onnx_seconds:g} s") from None
    except CrashedError:
        raise BadModel(f"the ONNX model crashed, or needs more than {limits.onnx_bytes:,} bytes of memory") from None
