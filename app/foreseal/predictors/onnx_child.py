"""Checks and runs an ONNX graph. `confinement` runs this file in a child process; the server never imports it."""

import io
import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from foreseal.schema.errors import BadModel
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.onnx_digest import graph_sha256, slopes_sha256

Feed = dict[str, Any]
"""One input of the graph: its `name`, `type` and `rank`, and the places of the declared `columns` that fill it."""

_BATCH = 8192
_PROBES = 8
_TYPES = {"float": "float32", "double": "float64", "string": "str"} | {
    name: name for name in ("float16", "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")
}
_FIRST_TRACER = 101
"""No scaled or binned value is likely to be this, and every type of input but bool can hold it."""


def answer(task: dict[str, Any], payload: bytes) -> bytes:
    """With columns, the predictions as Float64. Without, the graph's description as JSON, after a trial run.

    A graph is always described, and so checked, before it predicts.
    """
    given = dict(np.load(io.BytesIO(payload), allow_pickle=False))
    artifact = given.pop("model").tobytes()
    if not given:
        return json.dumps(_describe(artifact, task)).encode()
    model = _Model(artifact, task["inputs"], task["event_class"], task["classes"])
    return model.predict([_decode(given, place) for place in range(len(task["inputs"]))]).tobytes()


def _describe(artifact: bytes, task: dict[str, Any]) -> dict[str, Any]:
    # The package onnx takes over half a second to load, and only this needs it.
    from foreseal.predictors.onnx_graph import class_labels, load_frozen, trace_levels

    graph = load_frozen(artifact)
    model = _Model(artifact, task["inputs"], task["event_class"], class_labels(graph))
    model.try_out()
    levels = trace_levels(graph, *model.tracing())
    digests = {"graph_sha256": graph_sha256(graph), "slopes_sha256": slopes_sha256(graph)}
    return {"feeds": model.feeds, "classes": model.classes, "levels": levels, "digests": digests}


class _Model:
    def __init__(self, artifact: bytes, inputs: list[str], event_class: str | None, classes: list[str]) -> None:
        self.classes = classes
        self.event_class = event_class
        self.session = _open(artifact)
        self.feeds = _assign(self.session.get_inputs(), inputs)
        fixed = {rows for tensor in self.session.get_inputs() for rows in tensor.shape[:1] if isinstance(rows, int)}
        if fixed - {1}:
            raise BadModel(
                f"the ONNX model takes exactly {max(fixed)} rows at a time; export it for one, or any number"
            )
        self.batch = 1 if fixed else _BATCH

    def try_out(self) -> None:
        """Made-up values may be outside the model's domain, so only a fault in its outputs refuses it."""
        columns = [np.full(2, "1" if kind == "str" else 1, dtype=object) for kind in self._kinds()]
        if (outputs := self._run(self.session, columns, slice(self.batch))) is not None:
            self._choose(outputs, min(2, self.batch))

    def tracing(self) -> tuple[dict[str, int], Callable[[Any], list[Any] | None]]:
        """A marked value for each input column, with that column's place, and a way to run part of a graph on them."""
        kinds = self._kinds()
        values = [f"tracer {place}" if kind == "str" else _FIRST_TRACER + place for place, kind in enumerate(kinds)]
        columns = [np.array([value]) for value in values]
        tracers = {str(value): place for place, value in enumerate(values)}
        return tracers, lambda part: self._run(_open(part.SerializeToString()), columns, slice(1))

    def _kinds(self) -> list[str]:
        kinds = {place: feed["type"] for feed in self.feeds for place in feed["columns"]}
        return [kinds[place] for place in sorted(kinds)]

    def predict(self, columns: list[NDArray[Any]]) -> NDArray[np.float64]:
        rows = len(columns[0])
        values = np.concatenate(
            [self._score(columns, at, min(self.batch, rows - at)) for at in range(0, rows, self.batch)]
        )
        for row in np.unique(np.linspace(0, rows - 1, _PROBES).astype(int)):
            if not np.allclose(self._score(columns, row, 1), values[row], rtol=1e-3, atol=1e-5, equal_nan=True):
                raise BadModel("the ONNX model's prediction for a row depends on the other rows, or on chance")
        return values

    def _score(self, columns: list[NDArray[Any]], start: int, rows: int) -> NDArray[np.float64]:
        outputs = self._run(self.session, columns, slice(start, start + rows))
        if outputs is None:
            # onnxruntime's own message can quote a patient's value.
            raise BadModel(
                "the ONNX model failed on the cohort: it met an unknown level, a wrong shape or its memory limit"
            )
        return _widen(self._choose(outputs, rows))

    def _run(self, session: Any, columns: list[NDArray[Any]], rows: slice) -> list[Any] | None:
        tensors = {}
        for feed in self.feeds:
            matrix = np.column_stack([columns[place][rows] for place in feed["columns"]])
            matrix = matrix.astype(object if feed["type"] == "str" else feed["type"])
            tensors[feed["name"]] = matrix if feed["rank"] == 2 else matrix[:, 0]
        try:
            return list(session.run(None, tensors))
        except Exception:
            return None

    def _choose(self, outputs: list[Any], rows: int) -> NDArray[Any]:
        maps = [output for output in outputs if isinstance(output, list) and output and isinstance(output[0], dict)]
        tensors = [output for output in outputs if isinstance(output, np.ndarray) and output.dtype.kind == "f"]
        if len(maps) + len(tensors) != 1:
            raise BadModel(f"the ONNX model must have one output of real numbers, and has {len(maps) + len(tensors)}")
        classes = [str(name) for name in maps[0][0]] if maps else self.classes
        matrix = np.array([list(row.values()) for row in maps[0]], dtype=np.float32) if maps else tensors[0]
        if matrix.ndim not in (1, 2) or len(matrix) != rows or not matrix.size:
            raise BadModel("the ONNX model does not give one prediction for each row")
        matrix = matrix.reshape(rows, -1)
        if matrix.shape[1] == 1 and not classes:
            if self.event_class is not None and level_key(self.event_class) != "1":
                raise BadModel("predictor.event_class: the ONNX model gives one number, with no classes to choose from")
            return matrix[:, 0]
        return self._event_column(matrix, classes or [str(place) for place in range(matrix.shape[1])])

    def _event_column(self, matrix: NDArray[Any], classes: list[str]) -> NDArray[Any]:
        keys = list(map(level_key, classes))
        if self.event_class is None or keys.count(level_key(self.event_class)) != 1:
            raise BadModel(f"predictor.event_class must be one of the ONNX classifier's classes: {classes[:20]}")
        if len(classes) != matrix.shape[1] or (np.abs(matrix.sum(axis=1) - 1) > 1e-2).any():
            raise BadModel("the ONNX classifier gives scores, not class probabilities that add up to 1")
        return matrix[:, keys.index(level_key(self.event_class))]


def _open(artifact: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Threads would change the order of sums, and so the last digits.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    try:
        return onnxruntime.InferenceSession(artifact, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class.
        raise BadModel(f"the ONNX model cannot be loaded: {str(error)[:300]}") from None


def _assign(tensors: list[Any], inputs: list[str]) -> list[Feed]:
    """By name where the graph has an input for each column; otherwise the columns fill its inputs in order."""
    places = {column_key(name): place for place, name in enumerate(inputs)}
    by_name = sorted(column_key(tensor.name) for tensor in tensors) == sorted(places)
    feeds, used = [], 0
    for tensor in tensors:
        kind = _TYPES.get(tensor.type.removeprefix("tensor(").removesuffix(")"))
        if kind is None or len(tensor.shape) > 2:
            raise BadModel(f"the ONNX input '{tensor.name}' is not a column or matrix of numbers or text")
        width = 1 if len(tensor.shape) == 1 or by_name else (tensor.shape or [None])[-1]
        if not isinstance(width, int):
            width = len(inputs) if len(tensors) == 1 else 1
        first = places[column_key(tensor.name)] if by_name else used
        if places.get(column_key(tensor.name), first) != first:
            raise BadModel(f"predictor.inputs must follow the order of the ONNX inputs, but '{tensor.name}' does not")
        columns = list(range(first, first + min(width, len(inputs))))
        feeds.append({"name": tensor.name, "type": kind, "rank": len(tensor.shape) or 2, "columns": columns})
        used += width
    if used != len(inputs):
        raise BadModel(f"predictor.inputs names {len(inputs)} columns, but the ONNX model takes {used}")
    return feeds


def _decode(given: Mapping[str, NDArray[Any]], place: int) -> NDArray[Any]:
    column = given[str(place)]
    if (words := given.get(f"words{place}")) is None:
        return column
    return np.array(json.loads(words.tobytes()), dtype=object).take(column)


def _widen(values: NDArray[Any]) -> NDArray[np.float64]:
    """By way of the shortest decimal, so that a float32 risk of 0.7 is on a threshold of 0.7 and not just below it."""
    return (values if values.dtype == np.float64 else values.astype(str)).astype(np.float64)
