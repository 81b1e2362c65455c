"""The area under the ROC curve, from DeLong's placements."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, ndtri

from foreseal.stats.dirichlet import DIRICHLET
from foreseal.stats.estimate import Estimate, Floats, Limits, Undefined
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.sample import PSEUDO_ACTS, PSEUDO_EVENT, Sample

DELONG_FROM = 20
"""DeLong's interval holds its error rate from this many misranked patients: the rarer outcome's, times 1 - AUROC."""


def placed(sample: Sample) -> tuple[float, Floats, tuple[Floats, Floats]]:
    """The area, each row's placement as an event, and its influences on the area as a non-event and as an event."""
    y, prevalence = sample.outcome, sample.mean(sample.outcome)
    if not (all(rows.any() for rows in sample.seen) and 0 < prevalence < 1):
        raise Undefined("every row has the same outcome")
    as_event, as_non_event = _placements(sample)
    area = float(np.clip(sample.mean(y * as_event) / prevalence, 0, 1))
    return area, as_event, ((1 - y) * (as_non_event - area) / (1 - prevalence), y * (as_event - area) / prevalence)


def auroc(data: MetricInput) -> Estimate:
    """The mean placement of the events. Each row counts as y of an event and 1 - y of a non-event."""
    sample = data.sample.censoring_weighted
    area, as_event, influences = placed(sample)
    prevalence = sample.mean(sample.outcome)
    of_outcome = np.where(PSEUDO_EVENT == 1, prevalence, 1 - prevalence)
    # Rows with large weights may happen to have no event, so patients are also counted in pseudo-patients' weights.
    rarer = min(sample.effective_rarer, *(sample.mass.sum() * of_outcome / sample.pseudo_weight_by_outcome))
    # Where nearly all predictions are tied, the few others carry the whole variance, however many events there are.
    untied = 12 * sample.mean((as_event - sample.mean(as_event)) ** 2)
    if rarer * min(area, 1 - area, untied) >= DELONG_FROM:
        return _delong(sample, area, influences)
    # A pseudo-patient outranks everyone with the other outcome, or no one.
    totals = sample.total(area + influences[0] + influences[1], area + (PSEUDO_ACTS - area) / of_outcome)
    widened = sample.average(totals, sample.pseudo_weight_by_outcome)
    return replace(widened, value=area, method=f"DeLong placements, {DIRICHLET}")


def _placements(sample: Sample) -> tuple[Floats, Floats]:
    """For each row, the share of non-events ranked below it, and the share of events above it. Ties count half."""
    rises = sample.prediction[1:] != sample.prediction[:-1]
    tie = None if rises.all() else np.cumsum(np.append(False, rises))

    def share_below(mass: Floats) -> Floats:
        tied = mass if tie is None else np.bincount(tie, mass)
        running = np.cumsum(tied)
        shares: Floats = (running - tied / 2) / running[-1]
        return shares if tie is None else shares[tie]

    events = sample.mass * sample.outcome
    return share_below(sample.mass - events), 1 - share_below(events)


def _delong(sample: Sample, area: float, influences: tuple[Floats, Floats]) -> Estimate:
    """DeLong's variance, with the rows' influences summed within patients."""
    others, events = (sample.patients_among(rows > 0) for rows in sample.seen)
    unbiased = influences[0] * np.sqrt(others / (others - 1)) + influences[1] * np.sqrt(events / (events - 1))
    error = float(np.sqrt(sample.patient_count @ sample.by_patient(unbiased) ** 2) / sample.mass.sum())

    def limits(confidence: float) -> Limits:
        margin = ndtri((1 + confidence) / 2) * error / (area * (1 - area))
        return float(expit(logit(area) - margin)), float(expit(logit(area) + margin))

    return Estimate(area, "DeLong, on the logit scale", limits, standard_error=lambda: error)
