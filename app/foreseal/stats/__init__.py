"""Estimates and intervals. docs/methods.md gives each method with its source, and uses the same symbols.

q is the prediction and y the outcome. a and c are 1 where the model acts and where the comparator does. t is the
threshold and w its odds, and B and H are the benefit of a needed action and the harm of an unneeded one. E[...] is a
weighted mean over rows.

`metrics` is the table of all metrics. Each is a function of a `MetricInput`, whose `Sample` carries the design.
"""
