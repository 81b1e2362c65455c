"""Regressions for who has an outcome and who stays in follow-up. They serve other estimates, and are not reported.

Each has a slight ridge penalty, so that it has a solution even where a group is never, or always, lost.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import chdtrc, expit, log_expit

from foreseal.stats.estimate import Floats, Indices, Mask
from foreseal.stats.spline import restricted_cubic

_RIDGE = 0.1
"""The penalty is this times half the sum of squared coefficients: a normal prior with an SD of about 3."""
_FEWEST_IN_LEVEL = 5
_CHUNK = 4096  # rows at a time, so that their terms stay in the processor's cache
_SURE = 200.0
"""A hazard in one step at which failure is certain, and beyond which its exponential could overflow."""

Likelihood = Callable[[Floats], tuple[float, Floats, Floats]]
"""From coefficients to a log likelihood, its gradient and its information matrix."""


def smooth_terms(values: Floats) -> list[Floats]:
    """A restricted cubic spline with knots at the 10th, 50th and 90th centiles, each term scaled to an SD of 1."""
    low, *knots, high = np.quantile(values, [0.001, 0.1, 0.5, 0.9, 0.999])
    if not 0 < high - low < np.inf:
        return []
    # A lone extreme value would otherwise get an extreme chance, and so an extreme weight.
    x = (np.clip(values, low, high) - low) / (high - low)
    places = (np.array(knots) - low) / (high - low)
    terms = list(restricted_cubic(x, places).T[1:]) if np.diff(places).min() > 1e-6 else [x]
    return [term / term.std() for term in terms]


def local_terms(values: Floats, knots: int) -> list[Floats]:
    """A linear spline in the rank of rising values: one term for each knot, which falls to 0 at the knots beside it."""
    edges = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))
    places = np.repeat((edges[:-1] + edges[1:]) / (2 * len(values)), np.diff(edges)) * (knots - 1)
    terms = np.zeros((knots, len(values)))
    for knot, term in enumerate(terms):
        near = slice(*np.searchsorted(places, [knot - 1, knot + 1]))
        term[near] = 1 - np.abs(places[near] - knot)
    return [term for term in terms if np.ptp(term)]


def level_terms(codes: Indices) -> list[Floats]:
    """An indicator for each level but the commonest, which rare levels join."""
    sizes = np.bincount(codes)
    return [(codes == level) * 1.0 for level in np.flatnonzero(sizes >= _FEWEST_IN_LEVEL) if level != sizes.argmax()]


def design_of(terms: Iterable[Floats], rows: int) -> Floats:
    """The terms, centred, with one row of the matrix for each term."""
    design = np.array(list(terms)).reshape(-1, rows)
    design -= design.mean(axis=1, keepdims=True)
    return design


def chance_of(happened: Mask, design: Floats, weight: Floats) -> Floats:
    """Each row's chance that it happens, by logistic regression."""
    share = float(np.average(happened, weights=weight))
    if not len(design) or happened.all() or not happened.any():
        return np.full(len(happened), share)
    offset, size = np.log(share / (1 - share)), len(design) + 1

    def likelihood(coefficients: Floats) -> tuple[float, Floats, Floats]:
        value, gradient, information = 0.0, np.zeros(size), np.zeros((size, size))
        for start in range(0, len(happened), _CHUNK):
            rows = slice(start, start + _CHUNK)
            seen, mass = happened[rows], weight[rows]
            terms = np.vstack([np.ones(len(seen)), design[:, rows]])
            log_odds = coefficients @ terms + offset
            chance = expit(log_odds)
            value += float(mass @ (log_expit(log_odds) - ~seen * log_odds))
            gradient += terms @ (mass * (seen - chance))
            terms *= np.sqrt(mass * chance * (1 - chance))
            information += terms @ terms.T
        return value, gradient, information

    coefficients, _ = _maximise(likelihood, size)
    chances: Floats = expit(coefficients[0] + coefficients[1:] @ design + offset)
    return chances


@dataclass(frozen=True, eq=False)
class Hazards:
    """A proportional hazards fit. A row gets through step k with the chance exp(-baseline[k] * relative)."""

    baseline: Floats
    relative: Floats
    p_value: float
    """Of the likelihood ratio test that the hazard depends on none of the terms."""


def fit_hazards(failed: Mask, last_step: Indices, steps: int, design: Floats, weight: Floats) -> Hazards:
    """Cox's model for grouped times, by maximum likelihood. A row is at risk up to `last_step`, or never if that is -1.

    The likelihood is exact however many rows fail in one step. With no terms, the fit is Kaplan and Meier's.
    """
    failing = np.flatnonzero(failed)
    if not len(failing):
        return Hazards(np.zeros(steps), np.ones(len(failed)), 1.0)
    survived = last_step + 1 - failed  # how many steps each row got through
    step, mass, terms = last_step[failing], weight[failing], design[:, failing]

    # With the rows in order of how far they got, the sum over a step's rows is that of a slice.
    order = np.argsort(survived.astype(np.min_scalar_type(steps)), kind="stable")
    starts = np.searchsorted(survived[order], np.arange(steps + 2))
    ordered, ordered_weight = np.vstack([np.ones(len(order)), design.take(order, axis=1)]), weight[order]

    def of_survivors(coefficients: Floats) -> Floats:
        """For each step's survivors, the sum of w r x x', where x is 1 and then the terms."""
        sums = np.empty((steps + 1, len(ordered), len(ordered)))
        for through, (start, stop) in enumerate(pairwise(starts.tolist())):
            part = ordered[:, start:stop]
            sums[through] = (part * (ordered_weight[start:stop] * np.exp(coefficients @ part[1:]))) @ part.T
        return np.cumsum(sums[:0:-1], axis=0)[::-1]

    def likelihood(coefficients: Floats) -> tuple[float, Floats, Floats]:
        relative, survivors = np.exp(coefficients @ terms), of_survivors(coefficients)
        baseline = _baseline(step, mass, relative, survivors[:, 0, 0])
        exposures, hazard = baseline[:, None, None] * survivors, baseline[step] * relative
        score = hazard / np.expm1(np.minimum(hazard, _SURE))
        curvature = mass * score * (hazard + score - 1)
        # The information for the coefficients, less what the baseline's own parameters take from it.
        exposure, totals = exposures.sum(axis=0), exposures[:, 0, 0] + np.bincount(step, curvature, steps)
        crossed = exposures[:, 0, 1:].T + [np.bincount(step, curvature * term, steps) for term in terms]
        information = exposure[1:, 1:] + (terms * curvature) @ terms.T
        information -= (crossed / np.where(totals > 0, totals, 1)) @ crossed.T
        value = mass @ np.log(-np.expm1(-hazard)) - exposure[0, 0]
        return float(value), terms @ (mass * score) - exposure[0, 1:], information

    coefficients, gain = _maximise(likelihood, len(design)) if len(design) else (np.zeros(0), 0.0)
    relative = np.exp(coefficients @ design)
    baseline = _baseline(step, mass, relative[failing], of_survivors(coefficients)[:, 0, 0])
    return Hazards(baseline, relative, float(chdtrc(max(len(design), 1), 2 * gain)))


def _baseline(step: Indices, mass: Floats, relative: Floats, survivors: Floats) -> Floats:
    """Each step's hazard h, at which the failing rows' sum of w r / (exp(h r) - 1) equals the survivors' sum of w r.

    Newton's method is applied to the logarithms of both, in which the equation is nearly linear.
    """
    steps = len(survivors)
    failures, failing = np.bincount(step, mass, steps), np.bincount(step, mass * relative, steps)
    used = failures > 0
    survivors = np.maximum(survivors, 1e-9 * failing)[used]
    hazard = np.zeros(steps)
    hazard[used] = np.log1p(failing[used] / survivors) * failures[used] / failing[used]  # exact if all r are equal
    for _ in range(50):
        odds = 1 / np.expm1(np.minimum(hazard[step] * relative, _SURE))
        parts = mass * relative * odds
        total, slope = (np.bincount(step, each, steps)[used] for each in (parts, parts * relative * (1 + odds)))
        change = np.clip(np.log(total / survivors) * total / (slope * hazard[used]), -1, 1)
        hazard[used] *= np.exp(change)
        if not np.abs(change).max(initial=0) > 1e-4:
            break
    return hazard


def _maximise(likelihood: Likelihood, terms: int) -> tuple[Floats, float]:
    """The coefficients by Newton's method with step halving, and how far they raise the penalised likelihood."""
    coefficients = np.zeros(terms)
    start, gradient, information = likelihood(coefficients)
    reached, shortened = start, 1.0
    for _ in range(100):
        slope = gradient - _RIDGE * coefficients
        step = shortened * np.linalg.solve(information + _RIDGE * np.eye(terms), slope)
        if not slope @ step > 1e-4:
            break
        tried = coefficients + step
        value, *derivatives = likelihood(tried)
        if (value := value - _RIDGE * float(tried @ tried) / 2) > reached and np.isfinite(value):
            coefficients, reached, (gradient, information), shortened = tried, value, derivatives, 1.0
        else:
            shortened /= 2
    return coefficients, reached - start
