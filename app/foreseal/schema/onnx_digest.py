"""A digest of an ONNX model that names and export options do not change. The service and the client must agree on it.

Both callers have the extra `onnx`, which brings numpy. This module is imported without them too.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

from foreseal.schema.fitted_numbers import are_fitted

_STRUCTURAL = (0, 0.5, 1, 2)
"""Exporters add and drop such numbers, and change signs, as they spell one model in different nodes."""
_ENOUGH = 100
_SPLIT = 0.25
"""Trees split an input that is given in halves at multiples of this."""
_STEPS = 2000
"""For each unit of a number's logarithm. They are coarse enough that rounding to 32 bits seldom crosses one."""


def graph_sha256(model: Any) -> str:
    """Of its fitted numbers or, if they are too round to tell it from other models, of its graph without its name."""
    import numpy as np

    with np.errstate(over="ignore"):
        found = [np.unique(np.abs(np.asarray(each, np.float32))) for each in _numbers(model)]
    numbers = np.setdiff1d(np.concatenate([np.empty(0, np.float32), *found]), np.array(_STRUCTURAL, np.float32))
    numbers = numbers[np.isfinite(numbers)]
    choices = [np.asarray(each, "<i8").ravel() for each in _choices(model)]
    if len(numbers) + sum(map(len, choices)) > _ENOUGH or are_fitted([float(str(each)) for each in numbers], _SPLIT):
        # One export multiplies by a number where another divides by its inverse.
        sizes = np.abs(np.log(numbers, dtype=float) * _STEPS).round().astype("<i4")
        return hashlib.sha256(b"".join(each.tobytes() for each in (np.sort(sizes), *choices))).hexdigest()
    computation = type(model)(graph=model.graph, functions=model.functions)
    computation.graph.name = computation.graph.doc_string = ""
    for tensor in computation.graph.initializer:
        tensor.ClearField("data_location")
    return hashlib.sha256(computation.SerializeToString(deterministic=True)).hexdigest()


def _numbers(model: Any) -> Iterator[Any]:
    import onnx

    floats = {number for name, number in onnx.TensorProto.DataType.items() if "FLOAT" in name or name == "DOUBLE"}
    for part in parts_of(model):
        if isinstance(part, onnx.AttributeProto):
            yield [part.f, *part.floats]
        elif isinstance(part, onnx.TensorProto) and part.data_type in floats:
            yield onnx.numpy_helper.to_array(part)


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
