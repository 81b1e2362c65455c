"""The area under the ROC curve."""

import numpy as np
from scipy.special import expit, logit, ndtri

from foreseal.stats.estimate import Estimate, Floats, Limits, Undefined
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.sample import DIRICHLET, PSEUDO_ACTS, PSEUDO_EVENT, Sample

DELONG_FROM = 20
"""DeLong's interval holds its error rate from this many misranked patients: the rarer outcome's, times 1 - AUROC."""


def auroc(data: MetricInput) -> Estimate:
    sample = data.sample.censoring_weighted
    y = sample.outcome
    if y.min() == y.max():
        raise Undefined("every row has the same outcome")
    placement, prevalence = _placements(sample), sample.mean(y)
    area = min(sample.mean(y * placement) / prevalence, 1.0)
    influence = (placement - area) / np.where(y == 1, prevalence, 1 - prevalence)
    # Heavy rows that happen to have no event leave the events looking evenly weighted, so count in extra patients too.
    in_extras = sample.mass.sum() * np.where(PSEUDO_EVENT == 1, prevalence, 1 - prevalence) / sample.pseudo_weight
    # Where nearly all predictions are tied, the few others carry the whole variance, however many events there are.
    spread = min(area, 1 - area, 12 * sample.mean((placement - area) ** 2))
    if min(sample.effective_rarer, *in_extras) * spread >= DELONG_FROM:
        return _delong(sample, area, influence)
    # The extra patient outranks everyone with the other outcome, or no one.
    pseudo = (PSEUDO_ACTS - area) / np.where(PSEUDO_EVENT == 1, prevalence, 1 - prevalence)
    widened = sample.average(sample.total(area + influence, area + pseudo))
    return Estimate(area, f"DeLong placements, {DIRICHLET}", widened.limits)


def _placements(sample: Sample) -> Floats:
    """For each row, the share of rows with the other outcome that it is rightly ranked against. Ties count half."""
    tie = np.cumsum(np.append(False, sample.prediction[1:] != sample.prediction[:-1]))

    def share_below(mass: Floats) -> Floats:
        tied = np.bincount(tie, mass)
        running = np.cumsum(tied)
        shares: Floats = ((running - tied / 2) / running[-1])[tie]
        return shares

    events = sample.mass * sample.outcome
    return np.where(sample.outcome == 1, share_below(sample.mass - events), 1 - share_below(events))


def _delong(sample: Sample, area: float, influence: Floats) -> Estimate:
    def limits(confidence: float) -> Limits:
        event = sample.outcome == 1
        events, others = sample.patients_among(event), sample.patients_among(~event)
        unbiased = influence * np.where(event, np.sqrt(events / (events - 1)), np.sqrt(others / (others - 1)))
        error = np.sqrt(sample.patient_count @ sample.by_patient(unbiased) ** 2) / sample.mass.sum()
        margin = ndtri((1 + confidence) / 2) * error / (area * (1 - area))
        return float(expit(logit(area) - margin)), float(expit(logit(area) + margin))

    return Estimate(area, "DeLong, on the logit scale", limits)
