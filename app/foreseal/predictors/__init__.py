"""Scoring of frozen models."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from foreseal.predictors.frozen import check_predictor, graph_digests, predict, required_inputs

__all__ = ["check_predictor", "graph_digests", "predict", "required_inputs"]


def __getattr__(name: str) -> object:
    """Loads polars and scipy on first use, since the ONNX child imports from this package and needs neither."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("foreseal.predictors.frozen"), name)
