"""Scoring of frozen models."""

from foreseal.predictors.frozen import check_predictor, predict, required_inputs

__all__ = ["check_predictor", "predict", "required_inputs"]
