"""Checks that validation data is independent of the model and the plan."""
