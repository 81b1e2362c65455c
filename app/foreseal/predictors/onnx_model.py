"""ONNX models. The graph is someone else's program, so only a limited child process ever parses or runs it."""

import hashlib
import io
import json
import threading
from collections.abc import Hashable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from foreseal.isolation.confinement import CrashedError, OutOfTimeError, run_confined
from foreseal.predictors.inputs import Inputs
from foreseal.predictors.onnx_levels import GraphLevels
from foreseal.schema.errors import BadModel, MissingExtra
from foreseal.schema.matching import column_key
from foreseal.schema.predictors import Onnx
from foreseal.settings import MIB, Limits

_CHILD = Path(__file__).with_name("onnx_child.py")
_KEPT_BYTES = 16 * MIB


def describe_onnx(model: Onnx, artifact: bytes, limits: Limits) -> list[tuple[str, GraphLevels]]:
    """Checks the graph against its declaration. Returns the type and the known levels of each input column."""
    inputs = set(map(column_key, model.inputs))
    if len(inputs) < len(model.inputs):
        raise BadModel("predictor.inputs names a column twice")
    for column in model.other_levels or {}:
        if column_key(column) not in inputs:
            raise BadModel(f"predictor.other_levels: '{column}' is not an input of the model")
    graph = json.loads(_description(model, artifact, limits))
    kinds = {place: feed["type"] for feed in graph["feeds"] for place in feed["columns"]}
    return [(kinds[place], GraphLevels(**graph["levels"].get(str(place), {}))) for place in range(len(model.inputs))]


def digest_onnx(model: Onnx, artifact: bytes, limits: Limits) -> dict[str, Any]:
    return dict(json.loads(_description(model, artifact, limits))["digests"])


def predict_onnx(model: Onnx, artifact: bytes, table: Inputs, rows: pl.Series, limits: Limits) -> NDArray[np.float64]:
    """The model's output in the marked rows, and NaN in the others."""
    columns: dict[str, NDArray[Any]] = {}
    for place, (kind, levels) in enumerate(describe_onnx(model, artifact, limits)):
        column = model.inputs[place]
        if kind == "str":
            columns |= _pack_words(levels.as_words(model, table, column, rows).filter(rows), place)
        else:
            numbers = _numbers(table, column, kind, rows)
            levels.check_codes(model, table, column, numbers, rows)
            columns[str(place)] = numbers.filter(rows).to_numpy()
    output = np.full(table.height, np.nan)
    if rows.any():
        answer = _ask_child(
            model, artifact, columns, limits, json.loads(_description(model, artifact, limits))["classes"]
        )
        output[rows.to_numpy()] = np.frombuffer(answer)
    return output


def _question(model: Onnx, artifact: bytes, limits: Limits) -> Hashable:
    return hashlib.sha256(artifact).digest(), tuple(model.inputs), model.event_class, limits.model_dump_json()


@cached(LRUCache(_KEPT_BYTES, getsizeof=len), key=_question, lock=threading.Lock())
def _description(model: Onnx, artifact: bytes, limits: Limits) -> bytes:
    """It is asked for at registration and again for each plan, and starting a child takes about a second."""
    return _ask_child(model, artifact, {}, limits)


def _pack_words(text: pl.Series, place: int) -> dict[str, NDArray[Any]]:
    words = text.unique().sort()
    listed = np.frombuffer(json.dumps(words.to_list()).encode(), dtype=np.uint8)
    return {str(place): text.cast(pl.Enum(words)).to_physical().to_numpy(), f"words{place}": listed}


def _numbers(table: Inputs, column: str, kind: str, rows: pl.Series) -> pl.Series:
    numbers = table.numbers(column)
    if not kind.startswith("float"):
        low, high = (0, 1) if kind == "bool" else (np.iinfo(kind).min, min(np.iinfo(kind).max, 2**53))
        fits = (numbers == numbers.floor()) & numbers.is_between(low, high)
        table.refuse(column, rows & ~fits.fill_null(False), f"does not fit the ONNX model's input, which is {kind}")
    return numbers


def _ask_child(
    model: Onnx, artifact: bytes, columns: dict[str, NDArray[Any]], limits: Limits, classes: list[str] | None = None
) -> bytes:
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise MissingExtra("this server cannot score ONNX models without the extra `onnx`: pip install '.[onnx]'")
    request = io.BytesIO()
    np.savez(request, allow_pickle=False, model=np.frombuffer(artifact, dtype=np.uint8), **columns)
    task = {"inputs": model.inputs, "event_class": model.event_class, "classes": classes}
    try:
        return run_confined(_CHILD, task, request.getvalue(), seconds=limits.onnx_seconds, memory=limits.onnx_bytes)
    except OutOfTimeError:
        raise BadModel(f"the ONNX model did not finish within {limits.onnx_seconds:g} s") from None
    except CrashedError:
        raise BadModel(f"the ONNX model crashed, or needs more than {limits.onnx_bytes:,} bytes of memory") from None
