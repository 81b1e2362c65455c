"""The calibration curve eta: a logistic regression on a restricted cubic spline of the prediction."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from propcache import cached_property
from scipy.special import expit, logit, stdtrit

from foreseal.stats.estimate import Estimate, Floats, Limits, Mask, Undefined
from foreseal.stats.logistic import EXACT_ROWS, WALD, Bins, fit, logit_range
from foreseal.stats.sample import Sample

_SIDES = np.array([[-1.0], [1.0]])
_TAIL = 0.15
_FEWEST_FINER = 5
_FEWEST_RARER = 100
"""With fewer, a curve cannot follow a local fault, and its band misses the truth there too often."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """What the calibration fits of one sample share. Nothing is computed until a metric asks."""

    sample: Sample
    on_logit: bool
    """Whether predictions are risks. A score is used as it is."""
    knots: int | None = None

    def to_axis(self, prediction: Floats) -> Floats:
        return logit(np.clip(prediction, *logit_range(self.sample.prediction))) if self.on_logit else prediction

    def from_axis(self, x: Floats) -> Floats:
        return expit(x) if self.on_logit else x

    @cached_property
    def bins(self) -> Bins:
        known = self.sample.censoring_weighted
        return Bins(known, self.to_axis(known.prediction), log_odds=self.on_logit)

    @cached_property
    def rarer(self) -> Mask:
        """Marks the rows of the fit that were seen to have the rarer outcome."""
        sample = self.bins.sample
        return min((rows > 0 for rows in reversed(sample.seen)), key=sample.patients_among)

    def in_tail(self, x: float) -> bool:
        """Whether few of the rows with the rarer outcome, among which the knots lie, are further out than x."""
        return not self._middle[0] < x <= self._middle[1]

    @cached_property
    def _middle(self) -> Floats:
        ends = np.cumsum(self.bins.sample.count[self.rarer])
        return np.asarray(self.bins.values[self.rarer][np.searchsorted(ends, ends[-1] * np.array([_TAIL, 1 - _TAIL]))])

    @cached_property
    def bandwidth(self) -> float:
        """How far a local estimate reaches: the axis's SD times m^-0.2, for m patients with the rarer outcome."""
        sample, values = self.bins.sample, self.bins.values
        spread = np.sqrt(sample.mean((values - sample.mean(values)) ** 2))
        return float(spread * sample.patients_among(self.rarer) ** -0.2)

    @property
    def curve(self) -> "Curve":
        if isinstance(self._attempt, str):
            raise Undefined(self._attempt)
        return self._attempt

    @cached_property
    def at_rows(self) -> Floats:
        """eta at the prediction of every row, censored ones too."""
        x = self.bins.values if self.bins.sample is self.sample else self.to_axis(self.sample.prediction)
        if len(x) <= EXACT_ROWS:
            return expit(self.curve.log_odds(x))
        points = np.unique([x[0], *self.bins.x, x[-1]])
        return expit(np.interp(x, points, self.curve.log_odds(points)))

    @cached_property
    def _attempt(self) -> "Curve | str":
        try:
            self.bins.require_overlap()
            return self._fitted()
        except Undefined as reason:
            return str(reason)

    def _fitted(self) -> "Curve":
        bins, sample = self.bins, self.bins.sample
        if self.knots is not None:
            return Curve(bins, place_knots(bins.values, sample.count, self.knots))
        rarer = self.rarer
        patients, among_rarer = (
            sample.patients_among(rarer),
            partial(place_knots, bins.values[rarer], sample.count[rarer]),
        )
        knots = int(np.clip(round(patients**0.3), 4, 20))
        more, finer = int(np.clip(patients // 14, _FEWEST_FINER, max(8, knots + 3))), None
        if more > knots:
            with suppress(Undefined):
                finer = Curve(bins, among_rarer(more))
        return Curve(bins, among_rarer(knots), finer)


def place_knots(values: Floats, count: Floats, asked: int) -> Floats:
    """At even quantiles, from 0.05 to 0.95, of rising values."""
    # numpy's default quantile, of rows that are repeated `count` times
    ends = np.cumsum(count)
    rank = np.linspace(0.05, 0.95, asked) * (ends[-1] - 1)
    below, above = (values[np.searchsorted(ends, side(rank), side="right")] for side in (np.floor, np.ceil))
    knots = np.unique(below + (above - below) * (rank % 1))
    if len(knots) < 3:
        raise Undefined("the predictions have too few distinct values for a calibration curve")
    return knots


def restricted_cubic(x: Floats, knots: Floats) -> Floats:
    """The intercept, x, and the k - 2 cubic terms that are linear beyond the outer knots."""
    x, knots = ((values - knots[0]) / (knots[-1] - knots[0]) for values in (x, knots))
    beyond = np.maximum(np.minimum(x, 1)[:, None] - knots[:-1], 0)
    # Past the last knot the cubes cancel. Their tangents give the same line without the loss of precision.
    cubes = beyond**2 * (beyond + 3 * np.maximum(x - 1, 0)[:, None])
    terms = cubes[:, :-1] - cubes[:, -1:] * (1 - knots[:-2]) / (1 - knots[-2])
    return np.column_stack([np.ones_like(x), x, terms])


class Curve:
    """logit(eta) along the axis of the fit.

    Few knots smooth away a local fault without their band showing it, so the band takes in a `finer` curve's.
    """

    def __init__(self, bins: Bins, knots: Floats, finer: "Curve | None" = None) -> None:
        self.knots, self._finer = knots, finer
        self.span = float(bins.values[0]), float(bins.values[-1])
        raw = restricted_cubic(bins.x, knots)
        if not np.isfinite(raw).all():
            raise Undefined("the predictions are too far apart for a calibration curve")
        # An orthonormal basis keeps a fit with many knots well conditioned.
        _, lengths, directions = np.linalg.svd(np.linalg.qr(raw, mode="r"), full_matrices=False)
        kept = lengths > 1e-12 * lengths[0]
        self._rotation: Floats = directions[kept].T / lengths[kept]
        self.fit = fit(bins, raw @ self._rotation)
        if np.abs(bins.y - self.fit.fitted).max() < 1e-6:
            raise Undefined("the calibration curve separates the outcomes")

    def _basis(self, x: Floats) -> Floats:
        return restricted_cubic(x, self.knots) @ self._rotation

    @cached_property
    def _freedom_at_knots(self) -> Floats:
        return self.fit.degrees_of_freedom(self._basis(self.knots))

    def log_odds(self, x: Floats) -> Floats:
        return self._basis(x) @ self.fit.coefficients

    def _wald(self, x: Floats, confidence: float) -> Floats:
        basis, freedom = self._basis(x), np.interp(x, self.knots, self._freedom_at_knots)
        margin = stdtrit(freedom, (1 + confidence) / 2) * self.fit.standard_errors(basis)
        return np.asarray(basis @ self.fit.coefficients + _SIDES * margin)

    def band(self, x: Floats, confidence: float) -> Floats:
        """Rows of pointwise lower and upper limits."""
        band = self._wald(x, confidence)
        if self._finer is None:
            return band
        inner = np.clip(x, self.knots[0], self.knots[-1])  # beyond the knots, neither curve has any detail
        beyond = _SIDES * (self._finer.band(inner, confidence) - self._wald(inner, confidence))
        return np.asarray(band + _SIDES * np.maximum(beyond, 0))

    def cautious(self, estimate: Estimate) -> Estimate:
        return self.fit.needing(_FEWEST_RARER, estimate)

    def risk_at(self, x: float) -> Estimate:
        point = np.array([x])

        def limits(confidence: float) -> Limits:
            lower, upper = self.band(point, confidence)[:, 0]
            return float(lower), float(upper)

        error = float(self.fit.standard_errors(self._basis(point))[0])
        estimate = Estimate(float(self.log_odds(point)[0]), WALD, limits, standard_error=lambda: error)
        return self.cautious(estimate).map(expit)

    @cached_property
    def grid(self) -> Floats:
        """Points over the observed predictions, close enough that the curve is nearly straight between them."""
        corners = np.unique([*self.span, *self.knots])
        return np.append(np.linspace(corners[:-1], corners[1:], 24, endpoint=False, axis=1), corners[-1])
