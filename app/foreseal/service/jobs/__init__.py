"""Evaluations, from the queue to the signed report."""
