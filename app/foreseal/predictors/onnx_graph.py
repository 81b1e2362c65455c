"""What can be learnt from an ONNX graph itself: whether it is frozen, its classes, and the levels that it knows.

Only the child process imports this file.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx

from foreseal.schema.errors import BadModel
from foreseal.schema.onnx_digest import parts_of

_RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
_ENCODERS = {
    "OneHotEncoder": ("cats_strings", "cats_int64s"),
    "LabelEncoder": ("keys_strings", "classes_strings", "keys_tensor"),
    "CategoryMapper": ("cats_strings",),
}


def load_frozen(artifact: bytes) -> onnx.ModelProto:
    """Refuses a graph that its digest does not freeze, or that may never end."""
    try:
        model = onnx.load_model_from_string(artifact)
    except Exception:
        raise BadModel("predictor.file is not an ONNX model") from None
    for part in parts_of(model):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location == part.EXTERNAL):
            raise BadModel("the ONNX model keeps tensors in external files; save it as one file")
        if isinstance(part, onnx.NodeProto) and part.op_type in {"Loop", *_RANDOM}:
            fault = "may never end" if part.op_type == "Loop" else "gives random predictions"
            raise BadModel(f"the ONNX model has a {part.op_type} node, so it {fault}")
    return model


def class_labels(model: onnx.ModelProto) -> list[str]:
    """The labels of a classifier, in the order of its probabilities. Empty for any other model."""
    labelled = [
        [*map(str, part.ints), *(word.decode(errors="replace") for word in part.strings)]
        for part in parts_of(model)
        if isinstance(part, onnx.AttributeProto) and part.name.startswith("classlabels_")
    ]
    return _label_table(model) or next((labels for labels in reversed(labelled) if labels), [])


def trace_levels(
    model: onnx.ModelProto, tracers: Mapping[str, int], run: Callable[[onnx.ModelProto], list[Any] | None]
) -> dict[int, dict[str, list[str]]]:
    """For each input column, the levels that the graph `encodes`, and those that it merely `compares` it with.

    Exporters slice, join and cast the inputs in many ways before they encode them. So each column is given a value
    of its own, its tracer, and the part of the graph above each encoder is run to see which tracers arrive there.
    """
    found: dict[int, dict[str, list[str]]] = {}
    takes_text = any(tensor.type.tensor_type.elem_type == onnx.TensorProto.STRING for tensor in model.graph.input)
    for node in model.graph.node:
        listed = _listed_levels(node)
        if not listed and not (takes_text and node.op_type == "Equal"):
            continue
        arrived = [str(value) for tensor in run(_above(model, node)) or [] for value in _values(tensor, node)]
        role, levels = ("encodes", listed) if listed else ("compares", [v for v in arrived if v not in tracers])
        for column in {tracers[value] for value in arrived if value in tracers}:
            found.setdefault(column, {"encodes": [], "compares": []})[role] += levels
    return found


def _listed_levels(node: onnx.NodeProto) -> list[str]:
    levels: list[Any] = []
    for attribute in node.attribute:
        if attribute.name in _ENCODERS.get(node.op_type, ()):
            levels += [*attribute.strings, *attribute.ints, *attribute.t.string_data]
    return [level.decode(errors="replace") if isinstance(level, bytes) else str(level) for level in levels]


def _values(tensor: Any, node: onnx.NodeProto) -> list[Any]:
    """Only a one-hot encoder makes levels of numbers. Other nodes that look numbers up fill in missing ones."""
    values = np.ravel(tensor)
    if values.dtype.kind in "iuf" and node.op_type == "OneHotEncoder":
        return [f"{value:g}" for value in values]
    return list(values) if values.dtype.kind == "O" else []


def _above(model: onnx.ModelProto, node: onnx.NodeProto) -> onnx.ModelProto:
    """The model cut short, so that its outputs are this node's inputs."""
    needed, nodes = set(node.input), []
    for earlier in reversed(model.graph.node):
        if needed.intersection(earlier.output):
            nodes.append(earlier)
            needed.update(name for part in parts_of(earlier) if isinstance(part, onnx.NodeProto) for name in part.input)
    needed.update(tensor.name for tensor in model.graph.input)
    graph = onnx.helper.make_graph(
        nodes[::-1],
        "above",
        model.graph.input,
        [onnx.ValueInfoProto(name=name) for name in dict.fromkeys(node.input)],
        [tensor for tensor in model.graph.initializer if tensor.name in needed],
    )
    return onnx.helper.make_model(
        graph, ir_version=model.ir_version, opset_imports=model.opset_import, functions=model.functions
    )


def _label_table(model: onnx.ModelProto) -> list[str]:
    """Ensembles and networks look the label up in a table of classes, by the place of the highest probability."""
    tables = {tensor.name: tensor for tensor in model.graph.initializer}
    places = {name for node in model.graph.node if node.op_type == "ArgMax" for name in node.output}
    for node in reversed(model.graph.node):
        if node.op_type == "ArrayFeatureExtractor" and node.input[0] in tables and node.input[1] in places:
            return [str(label) for label in onnx.numpy_helper.to_array(tables[node.input[0]]).ravel()]
    return []
