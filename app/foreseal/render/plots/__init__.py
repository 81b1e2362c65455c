"""Vega-Lite plots of the curves in a report. No text of a user goes into one: that belongs in the caption."""
