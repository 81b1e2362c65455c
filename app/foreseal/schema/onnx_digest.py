"""A digest of an ONNX model that names and export options do not change. The service and the client must agree on it.

Both callers have the extra `onnx`, which brings numpy. This module is imported without them too.
"""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

from foreseal.schema.fitted_numbers import are_fitted

_STRUCTURAL = (0, 0.5, 1, 2)
"""Exporters add and drop such numbers, and change signs, as they spell one model in different nodes."""
_ENOUGH = 100
_SPLIT = 0.25
"""Trees split an input that is given in halves at multiples of this."""
_STEPS = 2000
"""For each unit of a number's logarithm. They are coarse enough that rounding to 32 bits seldom crosses one."""
_INTERCEPTS = ("intercepts", "base_values", "rho")
"""The attributes that hold one in a linear model, an ensemble of trees and a support vector machine."""
_ADDS_FROM = {"Add": 0, "Sub": 0, "Gemm": 2}
"""The place of the first input that each of these nodes adds."""


def graph_sha256(model: Any) -> str:
    """Of its fitted numbers or, if they are too round to tell it from other models, of its graph without its name."""
    if fitted := _fitted_sha256(model, _numbers(model)):
        return fitted
    computation = type(model)(graph=model.graph, functions=model.functions)
    computation.graph.name = computation.graph.doc_string = ""
    for tensor in computation.graph.initializer:
        tensor.ClearField("data_location")
    return hashlib.sha256(computation.SerializeToString(deterministic=True)).hexdigest()


def slopes_sha256(model: Any) -> str | None:
    """Of its fitted numbers but for an intercept, which is one number that it adds, whatever its sign."""
    import numpy as np

    graph = model.graph
    others, added = (*graph.initializer, *graph.sparse_initializer, *model.functions), set(_INTERCEPTS)
    named = [pair for part in others for pair in _numbers(part)]
    for node in graph.node:
        added.update(node.input[_ADDS_FROM.get(node.op_type, len(node.input)) :])
        named += [(node.output[0] if node.op_type == "Constant" else name, each) for name, each in _numbers(node)]
    slopes = [(name, each) for name, each in named if name not in added or len(np.unique(np.abs(each))) > 1]
    return _fitted_sha256(model, slopes)


def _fitted_sha256(model: Any, named: Iterable[tuple[str, Any]]) -> str | None:
    import numpy as np

    with np.errstate(over="ignore"):
        found = [np.unique(np.abs(np.asarray(each, np.float32))) for _, each in named]
    numbers = np.setdiff1d(np.concatenate([np.empty(0, np.float32), *found]), np.array(_STRUCTURAL, np.float32))
    numbers = numbers[np.isfinite(numbers)]
    choices = [np.asarray(each, "<i8").ravel() for each in _choices(model)]
    if len(numbers) + sum(map(len, choices)) > _ENOUGH or are_fitted([float(str(each)) for each in numbers], _SPLIT):
        # One export multiplies by a number where another divides by its inverse.
        sizes = np.abs(np.log(numbers, dtype=float) * _STEPS).round().astype("<i4")
        return hashlib.sha256(b"".join(each.tobytes() for each in (np.sort(sizes), *choices))).hexdigest()
    return None


def _numbers(model: Any) -> Iterator[tuple[str, Any]]:
    """Each attribute's and each tensor's, with its name."""
    import onnx

    floats = {number for name, number in onnx.TensorProto.DataType.items() if "FLOAT" in name or name == "DOUBLE"}
    for part in parts_of(model):
        if isinstance(part, onnx.AttributeProto):
            yield part.name, [*part.floats] or [part.f]
        elif isinstance(part, onnx.TensorProto) and part.data_type in floats:
            yield part.name, onnx.numpy_helper.to_array(part)


def _choices(model: Any) -> Iterator[Any]:
    """What was fitted and is a whole number: the input that each node of a tree reads, and labels or coded weights.

    Those repeat their values, as an exporter's lists of columns do not.
    """
    import numpy as np
    import onnx

    for part in parts_of(model):
        if isinstance(part, onnx.AttributeProto) and part.name == "nodes_featureids":
            yield part.ints
        elif isinstance(part, onnx.TensorProto) and "INT" in part.DataType.Name(part.data_type):
            values = onnx.numpy_helper.to_array(part)
            if values.size > max(_ENOUGH, len(np.unique(values))):
                yield values


def parts_of(message: Any) -> Iterator[Any]:
    """Every message inside a protobuf: subgraphs, functions and attributes too."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for item in [value] if hasattr(value, "ListFields") else value:
                yield from parts_of(item)
