"""A metric's numbers as a report states them: finite and in range, or null with a reason."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from math import inf, isfinite

import numpy as np
import polars as pl
from propcache import cached_property

from foreseal.engine.analysis.samples import AnalysisSet, metric_input_of
from foreseal.engine.spec import AnalysisSpec
from foreseal.stats.estimate import Estimate, Floats, Indices, Undefined
from foreseal.stats.jackknife import SiteJackknife
from foreseal.stats.metric import Metric
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.pooling import SCALES

Wanted = Sequence[tuple[Metric, float | None]]
"""Metrics, each with the threshold to measure it at."""

OPEN_LIMIT = "the data leave a limit open"
_OVERFLOW = "the values are too large or too small to compute with"


@dataclass(frozen=True)
class Measure:
    """A metric's estimate and limits at one confidence, rounded and kept within the metric's range."""

    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    method: str = "not computed"
    reason: str | None = None
    decisive: bool = False
    """Whether the interval is known to hold its error rate."""
    standard_error: float | None = None
    """On the metric's scale."""


def round_significant(value: float) -> float | None:
    """To 13 digits, past which lies only rounding error: a weighted 17 of 20 must still meet 0.85."""
    return float(f"{value:.13g}") + 0.0 if isfinite(value) else None


class Estimator:
    """Measures any metric on one sample."""

    def __init__(self, spec: AnalysisSpec, gather: Callable[[], MetricInput]) -> None:
        self._spec = spec
        self._at: dict[float | None, MetricInput] = {}
        self._measures: dict[tuple[str, float | None, float], Measure] = {}
        self.data: MetricInput | None = None
        self._absent = ""
        try:
            with _nulls_for_overflow():
                self.data = gather()
        except Undefined as reason:
            self._absent = str(reason)

    def measure(self, metric: Metric, threshold: float | None, confidence: float) -> Measure:
        """Kept once made, since a result, a criterion and the baseline may all ask for the same one."""
        key = metric.name, threshold, confidence
        if key not in self._measures:
            self._measures[key] = measure_of(metric, partial(self.estimate, metric, threshold), confidence)
        return self._measures[key]

    def estimate(self, metric: Metric, threshold: float | None) -> Estimate:
        """Raises Undefined where the number does not exist."""
        if self.data is None:
            raise Undefined(self._absent)
        if threshold not in self._at:
            # Only the latest is kept: each holds arrays as long as the sample.
            self._at = {threshold: self.data if threshold is None else self.data.at(threshold)}
        estimate = metric.estimators[self._spec.kind](self._at[threshold])
        if not isfinite(estimate.value):
            raise Undefined(_OVERFLOW)
        return replace(estimate, caution=self.data.caution) if self.data.caution else estimate


class NewSitesEstimator(Estimator):
    """Gives intervals for the average of sites like the sample's, for the metrics that are `wanted`."""

    def __init__(self, spec: AnalysisSpec, gather: Callable[[], MetricInput], site: Indices, wanted: Wanted) -> None:
        super().__init__(spec, gather)
        self._site, self._wanted = site, wanted

    @cached_property
    def _jackknife(self) -> SiteJackknife:
        assert self.data is not None
        return SiteJackknife(self.data.sample, self._site)

    @cached_property
    def _replicates(self) -> dict[tuple[str, float | None], Floats]:
        """Every wanted metric without each site in turn, so that only one such sample is held at a time."""
        spec, groups = self._spec, self._jackknife.groups
        found = {(metric.name, threshold): np.full(groups, np.nan) for metric, threshold in self._wanted}
        for group in range(groups if groups > 1 else 0):
            rest = Estimator(spec, partial(metric_input_of, spec, self._jackknife.without(group)))
            for metric, threshold in self._wanted:
                with suppress(Undefined), _nulls_for_overflow():
                    if metric.has_interval:
                        found[metric.name, threshold][group] = rest.estimate(metric, threshold).value
        return found

    def estimate(self, metric: Metric, threshold: float | None) -> Estimate:
        estimate = super().estimate(metric, threshold)
        if estimate.limits is None:
            return estimate
        return self._jackknife.widen(estimate, self._replicates[metric.name, threshold], metric)


def estimator_of(cohort: AnalysisSet, rows: pl.DataFrame | None = None, wanted: Wanted | None = None) -> Estimator:
    """For the whole cohort or some of its rows, with the intervals that the plan asks for.

    `wanted` names the metrics that will be measured, if they are not all of the plan's.
    """
    spec, gather = cohort.spec, partial(cohort.metric_input, rows)
    if not spec.new_sites:
        return Estimator(spec, gather)
    site = (cohort.rows if rows is None else rows)["site"].to_physical().to_numpy().astype(np.intp)
    return NewSitesEstimator(spec, gather, site, wanted or spec.wanted)


def measure_of(metric: Metric, estimate: Callable[[], Estimate], confidence: float) -> Measure:
    try:
        with _nulls_for_overflow():
            return _measure(metric, estimate(), confidence)
    except Undefined as reason:
        return Measure(reason=str(reason))


@contextmanager
def _nulls_for_overflow() -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except (ArithmeticError, np.linalg.LinAlgError):
        raise Undefined(_OVERFLOW) from None


def _measure(metric: Metric, estimate: Estimate, confidence: float) -> Measure:
    least, most = metric.span
    value = min(max(estimate.value, least), most)
    if estimate.limits is None:
        return Measure(round_significant(value), method=estimate.method)
    low, high = estimate.limits(confidence)
    # A NaN fails both comparisons, and so leaves its side open.
    lower = round_significant(min(low, value) if low >= least else least)
    upper = round_significant(max(high, value) if high <= most else most)
    unbounded = OPEN_LIMIT if lower is None or upper is None else None
    _, _, derivative = SCALES[metric.scale]
    error = estimate.standard_error() * float(derivative(np.array(value))) if estimate.standard_error else 0.0
    return Measure(
        round_significant(value),
        lower,
        upper,
        estimate.method,
        estimate.caution or unbounded,
        decisive=estimate.caution is None,
        standard_error=float(f"{error:.6g}") if 0 < error < inf else None,
    )
