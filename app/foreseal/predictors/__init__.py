"""Scoring of frozen models."""
