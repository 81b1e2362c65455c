"""Plots of the curves in a report."""
