"""Locked-plan validation of clinical prediction models."""
