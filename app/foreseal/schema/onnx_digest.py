"""A digest of what an ONNX model computes. The service and the client must agree on it."""

import hashlib
from typing import Any


def graph_sha256(model: Any) -> str:
    """Each export names its graph afresh, and joining its weights marks each tensor. Neither changes the digest."""
    computation = type(model)(graph=model.graph, functions=model.functions)
    computation.graph.name = computation.graph.doc_string = ""
    for tensor in computation.graph.initializer:
        tensor.ClearField("data_location")
    return hashlib.sha256(computation.SerializeToString(deterministic=True)).hexdigest()
