"""Unpenalised logistic regression on functions of one variable, with Wald limits that respect the design."""

from dataclasses import dataclass

import numpy as np
from propcache import cached_property
from scipy.sparse import csr_array
from scipy.special import expit, log_expit, stdtrit

from foreseal.stats.estimate import Estimate, Floats, Indices, Limits, Mask, Undefined
from foreseal.stats.sample import Sample

WALD = "Wald, with a sandwich variance over patients"
_AT_THE_END = 1e-10
"""A risk this near to 0 or 1 is taken to be there."""
EXACT_ROWS = 30_000
"""Beyond this, a fit is to fine bins of the rows, which moves it by less than 1e-5."""
_BINS = 2048
_FEWEST_RARER = 25
_NO_FIT = "the logistic fit has no finite solution: the predictions separate the outcomes"


def logit_range(risks: Floats) -> Limits:
    """Where a logit puts risks of 0 and 1: 0.001 from the end, or half as far as the nearest other risk if less.

    Nearer to the end, one such patient could decide a slope. The risks are in rising order.
    """
    inner = risks[np.searchsorted(risks, _AT_THE_END, "right") : np.searchsorted(risks, 1 - _AT_THE_END)]
    low, high = (min(0.001, gap / 2) for gap in ((inner[0], 1 - inner[-1]) if len(inner) else (1, 1)))
    return float(low), float(1 - high)


def rows_at_the_ends(risks: Floats) -> int:
    """How many risks `logit_range` moves."""
    return int(np.count_nonzero((risks <= _AT_THE_END) | (risks >= 1 - _AT_THE_END)))


class Bins:
    """The rows of a binary sample, gathered by outcome and by their value of a rising variable."""

    def __init__(self, sample: Sample, values: Floats, *, log_odds: bool) -> None:
        """`log_odds` says whether the values are those of predicted risks."""
        self.sample, self.values, self._log_odds = sample, values, log_odds
        self._powers: dict[int, Floats] = {}
        key = 2 * (np.cumsum(_starts_bin(values)) - 1) + (sample.outcome > 0.5)
        mass = np.bincount(key, sample.mass)
        used = np.flatnonzero(mass)
        self.of_row: Indices = (np.cumsum(mass > 0) - 1)[key]
        self.mass = mass[used]
        self.x = np.bincount(key, sample.mass * values)[used] / self.mass
        self._event = used % 2
        self.y = np.bincount(key, sample.mass * sample.outcome)[used] / self.mass if sample.censored else used % 2.0
        if not all(rows.any() for rows in sample.seen):
            raise Undefined("every row has the same outcome")

    def require_overlap(self) -> None:
        """A fit has no finite solution unless some events and non-events overlap in their values."""
        if self.values[0] == self.values[-1]:
            raise Undefined("every prediction is the same")
        seen = [rows > 0 for rows in self.sample.seen]
        lowest, highest = ([self.values[::way][rows[::way].argmax()] for rows in seen] for way in (1, -1))
        if max(lowest) >= min(highest):
            raise Undefined(_NO_FIT)

    def centred(self, scores: Floats) -> Floats:
        """Less their mean in each outcome, where the design fixed the share of events."""
        if not self.sample.stratified:
            return scores
        means = [np.average(scores[self.y == y], axis=0, weights=self.mass[self.y == y]) for y in (0, 1)]
        return scores - np.where(self.y[:, None] == 1, means[1], means[0])

    def expected_squares(self, fitted: Floats) -> Floats:
        """Each bin's sum of squared weighted residuals, as the fit expects it.

        Rows with large weights that happen to have no event drag their own fitted risk down. So for the weight that
        a row has beyond the lightest, its predicted risk stands in where that is less certain.
        """
        factors = np.array(self.sample.outcome_weights)
        lightest = (self.sample.weight / self.sample.outcome_weight).min()
        beyond = np.maximum(self.weight_power(2) / factors[self._event] - lightest * self.mass, 0)
        variance = fitted * (1 - fitted)
        at_worst = np.maximum(variance, expit(self.x) * expit(-self.x)) if self._log_odds else variance
        # Stand-ins vary more than outcomes do, by about the root mean square of the rarer outcome's weights.
        rarer = min(self.sample.seen, key=self.sample.mean) if self.sample.censored else np.ones(1)
        return np.asarray(
            np.sqrt(np.mean(rarer[rarer > 0] ** 2))
            * factors.min()
            * (lightest * self.mass * variance + beyond * at_worst)
        )

    def weight_power(self, power: int) -> Floats:
        if power not in self._powers:
            self._powers[power] = np.bincount(self.of_row, self.sample.count * self.sample.weight**power).astype(float)
        return self._powers[power]


def _starts_bin(values: Floats) -> Mask:
    """Each distinct value is a bin, or with many rows, bins are narrow both in value and in rank."""
    if len(values) <= EXACT_ROWS:
        return np.append(True, values[1:] != values[:-1])
    edges = np.append(values[:: len(values) // _BINS], np.linspace(values[0], values[-1], _BINS, endpoint=False))
    starts = np.zeros(len(values), dtype=bool)
    starts[np.searchsorted(values, edges)] = True
    return starts


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted regression, from which any linear function of the coefficients gets its Wald interval."""

    bins: Bins
    design: Floats
    coefficients: Floats
    fitted: Floats
    inverse_information: Floats

    @cached_property
    def _of_rows(self) -> tuple[Floats, Floats, Floats, Floats]:
        """A row's influence on the coefficients is its bin's score times a factor of its own.

        These are the scores, the factors, and each bin's sums of the factors' squares and fourth powers.
        """
        bins, sample, leverage = self.bins, self.bins.sample, self.design @ self.inverse_information
        if not sample.censored:  # the rows of a bin share their residual, so it goes into the score
            scores = bins.centred((bins.y - self.fitted)[:, None] * leverage)
            return scores, sample.weight, bins.weight_power(2), bins.weight_power(4)
        factors = sample.weight * (sample.outcome - self.fitted[bins.of_row])
        squares, fourths = (np.bincount(bins.of_row, sample.count * (factors**2) ** power) for power in (1, 2))
        return leverage, factors, squares.astype(float), fourths.astype(float)

    @cached_property
    def _influence(self) -> tuple[Floats, Floats, Floats]:
        """The patients' influences, and the multiples of each in sums of squares and of fourth powers."""
        sample, (scores, factors, squares, fourths) = self.bins.sample, self._of_rows
        if sample.patient is None:
            return scores, squares, fourths
        membership = csr_array((factors, (sample.patient, self.bins.of_row)))
        return np.asarray(membership @ scores), sample.patient_count, sample.patient_count

    @cached_property
    def _covariances(self) -> Floats:
        """The sandwich over patients, the sandwich over rows, and the model's own covariance."""
        sample = self.bins.sample
        influence, squares, _ = self._influence
        over_patients = over_rows = (influence.T * squares) @ influence
        if sample.patient is not None:
            scores, _, row_squares, _ = self._of_rows
            over_rows = (scores.T * row_squares) @ scores
        leverage = self.design @ self.inverse_information
        of_model = (leverage.T * self.bins.expected_squares(self.fitted)) @ leverage
        if sample.stratified and len(self.coefficients) == 1:
            of_model *= 0  # the model's is nearly all the variance of the number of events, which the design fixed
        return np.stack([over_patients, over_rows, of_model])

    def standard_errors(self, contrasts: Floats) -> Floats:
        """By the sandwich, but never below the model's own times the design effect: few events shrink a sandwich."""
        over_patients, over_rows, of_model = ((contrasts @ self._covariances) * contrasts).sum(axis=-1)
        patients = self.bins.sample.patients
        sandwich = over_patients * patients / max(patients - len(self.coefficients), 1)
        errors: Floats = np.sqrt(np.maximum(sandwich, of_model * np.fmax(over_patients / over_rows, 1)))
        return errors

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        """Satterthwaite's, which are few where a few patients carry the variance."""
        influence, squares, fourths = self._influence
        carried = (influence @ contrasts.T) ** 2
        freedom = np.nan_to_num(2 * (squares @ carried) ** 2 / (fourths @ carried**2), nan=1)
        return np.clip(freedom, 1, max(self.bins.sample.patients - len(self.coefficients), 1))

    def estimate(self, contrast: Floats) -> Estimate:
        value = float(contrast @ self.coefficients)

        def limits(confidence: float) -> Limits:
            quantile = stdtrit(self.degrees_of_freedom(contrast[None]), (1 + confidence) / 2)
            margin = float((quantile * self.standard_errors(contrast[None]))[0])
            return value - margin, value + margin

        error = float(self.standard_errors(contrast[None])[0])
        return self.needing(_FEWEST_RARER, Estimate(value, WALD, limits, standard_error=lambda: error))

    def needing(self, least: int, estimate: Estimate) -> Estimate:
        return estimate.needing(least, self.bins.sample.effective_rarer, "patients with the rarer outcome")


def fit(bins: Bins, design: Floats, offset: Floats | float = 0.0) -> Fit:
    """Maximum likelihood by Newton's method, halving any step that does not raise the likelihood."""

    def likelihood(coefficients: Floats) -> float:
        log_odds = design @ coefficients + offset
        of_event = log_expit(log_odds)
        return float(bins.mass @ (of_event - (1 - bins.y) * log_odds))

    coefficients = np.zeros(design.shape[1])
    reached = likelihood(coefficients)
    for _ in range(100):
        fitted = expit(design @ coefficients + offset)
        score = design.T @ (bins.mass * (bins.y - fitted))
        try:
            inverse = np.linalg.inv((design.T * (bins.mass * fitted * (1 - fitted))) @ design)
        except np.linalg.LinAlgError:
            break
        step = inverse @ score
        if not np.isfinite(step).all():
            break
        if abs(score @ step) < 1e-11:
            return Fit(bins, design, coefficients + step, fitted, inverse.astype(float))
        while not (tried := likelihood(coefficients + step)) >= reached - 1e-12 * abs(reached):
            step /= 2
        coefficients, reached = coefficients + step, tried
    raise Undefined(_NO_FIT)
