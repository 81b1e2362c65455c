"""The comparator's own accuracy, and the model's less the comparator's, paired by patient."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foreseal.stats import calibration, discrimination
from foreseal.stats.classification import as_seen, within_outcome
from foreseal.stats.decisions import Group
from foreseal.stats.dirichlet import DIRICHLET
from foreseal.stats.estimate import Estimate, Floats, Indices, Undefined
from foreseal.stats.metric import Formula
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.sample import PSEUDO_ACTS, PSEUDO_COMPARATOR_ACTS, PSEUDO_EVENT, Sample


def of_comparator(formula: Formula) -> Formula:
    """A metric of the model's actions, applied to the comparator's."""

    def estimate(data: MetricInput) -> Estimate:
        try:
            return formula(replace(data, decisions=replace(data.decisions, model=data.decisions.comparator)))
        except Undefined as reason:
            raise Undefined(str(reason).replace("the model", "the comparator")) from None

    return estimate


def delta_sensitivity(data: MetricInput) -> Estimate:
    """E[(a - c) y] / E[y]"""
    return _difference_in_shares(data, lambda acted: (acted.events, acted.rest.events), "there are no events")


def delta_specificity(data: MetricInput) -> Estimate:
    """E[(c - a) (1 - y)] / E[1 - y]"""
    return _difference_in_shares(
        data, lambda acted: (acted.rest.non_events, acted.non_events), "there are no non-events"
    )


def _difference_in_shares(
    data: MetricInput, split: Callable[[Group], tuple[Floats, Floats]], if_empty: str
) -> Estimate:
    """`split` gives the totals that a rule gets right and wrong, among the rows with one outcome."""
    model, comparator = map(within_outcome, (data.decisions.model, data.decisions.comparator))
    sample, (right, wrong), (their_right, their_wrong) = model.sample, split(model), split(comparator)
    whole, their_whole = right + wrong, their_right + their_wrong
    if sample.follow_up is not None:
        # The textbook estimators give each rule its own total of the outcome, so the comparator's is rescaled.
        share = sample.ratio(their_right, their_whole, if_empty).value
        scale = sample.average(whole).value / sample.average(their_whole).value
        their_right = share * whole + scale * (their_right - share * their_whole)
    return sample.ratio(right - their_right, whole, if_empty, np.maximum(model.pseudo_weight, comparator.pseudo_weight))


def delta_action_rate(data: MetricInput) -> Estimate:
    """E[a - c]"""
    sample = as_seen(data.decisions.sample)
    model, comparator = (replace(each, sample=sample) for each in (data.decisions.model, data.decisions.comparator))
    return sample.average(model.size - comparator.size, np.maximum(model.pseudo_weight, comparator.pseudo_weight))


def _by_comparator(sample: Sample) -> tuple[Sample, Indices]:
    """The sample with the comparator's scores for its predictions, and the order into which that puts its rows."""
    assert sample.comparator is not None
    order = np.argsort(sample.comparator, kind="stable")
    return replace(sample.select(order), prediction=sample.comparator[order], stratified=sample.stratified), order


def auroc_comparator(data: MetricInput) -> Estimate:
    return discrimination.auroc(replace(data, sample=_by_comparator(data.sample)[0]))


def delta_auroc(data: MetricInput) -> Estimate:
    """The mean difference in DeLong's placements. A pseudo-patient is ranked rightly by one score alone."""
    sample = data.sample.censoring_weighted
    theirs, order = _by_comparator(sample)
    (area, _, influences), (their_area, _, their_influences) = map(discrimination.placed, (sample, theirs))
    difference, influence = area - their_area, influences[0] + influences[1]
    influence[order] -= their_influences[0] + their_influences[1]
    prevalence = sample.mean(sample.outcome)
    of_outcome = np.where(PSEUDO_EVENT == 1, prevalence, 1 - prevalence)
    pseudo = (PSEUDO_ACTS - PSEUDO_COMPARATOR_ACTS - difference) / of_outcome
    found = sample.average(sample.total(difference + influence, difference + pseudo), sample.pseudo_weight_by_outcome)
    return replace(found, value=difference, method=f"paired DeLong placements, {DIRICHLET}")


def _comparators_squared_error(known: Sample) -> Floats:
    risks = known.comparator
    assert risks is not None
    if not len(risks) or risks.min() < 0 or risks.max() > 1:
        raise Undefined("the comparator is not a risk from 0 to 1")
    return calibration.squared_error(known, risks, np.where(PSEUDO_COMPARATOR_ACTS == 1, risks.max(), risks.min()))


def brier_comparator(data: MetricInput) -> Estimate:
    """E[(r - y)^2], for the comparator's risk r."""
    known = data.sample.censoring_weighted
    return known.average(_comparators_squared_error(known))


def delta_brier(data: MetricInput) -> Estimate:
    """E[(q - y)^2 - (r - y)^2]"""
    known = data.sample.censoring_weighted
    theirs = _comparators_squared_error(known)
    ours = calibration.squared_error(known, known.prediction, calibration.pseudo_predictions(known))
    return known.average(ours - theirs)
