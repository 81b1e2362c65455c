"""Unpenalised logistic regression on functions of one variable, with Wald limits that respect the design."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, log_expit, logit, stdtrit

from foreseal.stats.estimate import Estimate, Floats, Indices, Limits, Mask, Undefined
from foreseal.stats.sample import Sample

WALD = "Wald, with a sandwich variance over patients"
RISK_CLIP = 1e-10
EXACT_ROWS = 30_000
"""Beyond this, a fit is to fine bins of the rows, which moves it by less than 1e-5."""
_BINS = 2048
_FEWEST_RARER = 25
_NO_FIT = "the logistic fit has no finite solution: the predictions separate the outcomes"


def clipped_logit(risk: Floats) -> Floats:
    return logit(np.clip(risk, RISK_CLIP, 1 - RISK_CLIP))


class Bins:
    """The rows of a binary sample, gathered by outcome and by their value of a rising variable."""

    def __init__(self, sample: Sample, values: Floats, *, log_odds: bool) -> None:
        """`log_odds` says whether the values are those of predicted risks."""
        self.sample, self.values, self._log_odds = sample, values, log_odds
        self._powers: dict[int, Floats] = {}
        bins = np.cumsum(_starts_bin(values)) - 1
        key = 2 * bins + sample.outcome.astype(np.intp)
        mass = np.bincount(key, sample.mass)
        used = np.flatnonzero(mass)
        self.of_row: Indices = (np.cumsum(mass > 0) - 1)[key]
        self.mass = mass[used]
        self.x = np.bincount(key, sample.mass * values)[used] / self.mass
        self.y = (used % 2).astype(float)
        if self.y.min() == self.y.max():
            raise Undefined("every row has the same outcome")

    def require_overlap(self) -> None:
        if self.values[0] == self.values[-1]:
            raise Undefined("every prediction is the same")
        events, others = self.values[self.sample.outcome == 1], self.values[self.sample.outcome == 0]
        if events[0] >= others[-1] or others[0] >= events[-1]:
            raise Undefined(_NO_FIT)

    def centred(self, scores: Floats) -> Floats:
        """Less their mean in each outcome, where the design fixed the share of events."""
        if not self.sample.stratified:
            return scores
        means = [np.average(scores[self.y == y], axis=0, weights=self.mass[self.y == y]) for y in (0, 1)]
        return scores - np.where(self.y[:, None] == 1, means[1], means[0])

    def by_patient(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """From each cell's score per unit weight: patients' scores, and their multiples in sums of powers 2 and 4."""
        sample = self.sample
        if sample.patient is None:
            return scores, self.weight_power(2), self.weight_power(4)
        membership = csr_array((sample.weight, (sample.patient, self.of_row)))
        return np.asarray(membership @ scores), sample.patient_count, sample.patient_count

    def expected_squares(self, fitted: Floats) -> Floats:
        """Each cell's sum of squared weighted residuals, as the fit expects it.

        Heavy rows that happen to have no event drag their own fitted risk down. So for the weight that a row has
        beyond the lightest, its predicted risk stands in where that is less certain.
        """
        factors = np.array(self.sample.outcome_weights)
        lightest = (self.sample.weight / self.sample.outcome_weight).min()
        beyond = np.maximum(self.weight_power(2) / factors[self.y.astype(np.intp)] - lightest * self.mass, 0)
        variance = fitted * (1 - fitted)
        at_worst = np.maximum(variance, expit(self.x) * expit(-self.x)) if self._log_odds else variance
        return np.asarray(factors.min() * (lightest * self.mass * variance + beyond * at_worst))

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
    cells: Bins
    design: Floats
    coefficients: Floats
    fitted: Floats
    inverse_information: Floats

    @cached_property
    def _of_cells(self) -> Floats:
        """The influence on the coefficients of a unit of weight in each cell."""
        return self.cells.centred((self.cells.y - self.fitted)[:, None] * (self.design @ self.inverse_information))

    @cached_property
    def _influence(self) -> tuple[Floats, Floats, Floats]:
        return self.cells.by_patient(self._of_cells)

    @cached_property
    def _covariances(self) -> Floats:
        """The sandwich over patients, the sandwich over rows, and the model's own covariance."""
        sample = self.cells.sample
        influence, squares, _ = self._influence
        over_patients = over_rows = (influence.T * squares) @ influence
        if sample.patient is not None:
            over_rows = (self._of_cells.T * self.cells.weight_power(2)) @ self._of_cells
        leverage = self.design @ self.inverse_information
        of_model = (leverage.T * self.cells.expected_squares(self.fitted)) @ leverage
        if sample.stratified and len(self.coefficients) == 1:
            of_model *= 0  # the model's is nearly all the variance of the number of events, which the design fixed
        return np.stack([over_patients, over_rows, of_model])

    def standard_errors(self, contrasts: Floats) -> Floats:
        """By the sandwich, but never below the model's own times the design effect: few events shrink a sandwich."""
        over_patients, over_rows, of_model = ((contrasts @ self._covariances) * contrasts).sum(axis=-1)
        patients = self.cells.sample.patients
        sandwich = over_patients * patients / max(patients - len(self.coefficients), 1)
        errors: Floats = np.sqrt(np.maximum(sandwich, of_model * np.fmax(over_patients / over_rows, 1)))
        return errors

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        """Satterthwaite's, which are few where a few patients carry the variance."""
        influence, squares, fourths = self._influence
        carried = (influence @ contrasts.T) ** 2
        freedom = np.nan_to_num(2 * (squares @ carried) ** 2 / (fourths @ carried**2), nan=1)
        return np.clip(freedom, 1, max(self.cells.sample.patients - len(self.coefficients), 1))

    def estimate(self, contrast: Floats) -> Estimate:
        value = float(contrast @ self.coefficients)

        def limits(confidence: float) -> Limits:
            quantile = stdtrit(self.degrees_of_freedom(contrast[None]), (1 + confidence) / 2)
            margin = float((quantile * self.standard_errors(contrast[None]))[0])
            return value - margin, value + margin

        return self.needing(_FEWEST_RARER, Estimate(value, WALD, limits))

    def needing(self, least: int, estimate: Estimate) -> Estimate:
        return estimate.needing(least, self.cells.sample.effective_rarer, "patients with the rarer outcome")


def fit(cells: Bins, design: Floats, offset: Floats | float = 0.0) -> Fit:
    """Maximum likelihood by Newton's method, halving any step that does not raise the likelihood."""
    sign = 2 * cells.y - 1

    def likelihood(coefficients: Floats) -> float:
        return float(cells.mass @ log_expit(sign * (design @ coefficients + offset)))

    coefficients = np.zeros(design.shape[1])
    reached = likelihood(coefficients)
    for _ in range(100):
        fitted = expit(design @ coefficients + offset)
        score = design.T @ (cells.mass * (cells.y - fitted))
        try:
            inverse = np.linalg.inv((design.T * (cells.mass * fitted * (1 - fitted))) @ design)
        except np.linalg.LinAlgError:
            break
        step = inverse @ score
        if not np.isfinite(step).all():
            break
        if abs(score @ step) < 1e-11:
            return Fit(cells, design, coefficients + step, fitted, inverse.astype(float))
        while not (tried := likelihood(coefficients + step)) >= reached * (1 + 1e-12):
            step /= 2
        coefficients, reached = coefficients + step, tried
    raise Undefined(_NO_FIT)
