"""What a reader should know about how the numbers were computed."""

from collections.abc import Iterator

import numpy as np

from foreseal.engine.spec import AnalysisSpec
from foreseal.stats.logistic import RISK_CLIP
from foreseal.stats.metric import Needs
from foreseal.stats.metrics import METRICS
from foreseal.stats.sample import Sample


def method_notes(spec: AnalysisSpec, sample: Sample) -> Iterator[str]:
    design = spec.plan.design
    if METRICS["accuracy"] in spec.metrics:
        yield (
            "Accuracy is descriptive. It counts a missed event and an unneeded action alike, which the decision does "
            "not, and where events are rare a rule that never acts scores well."
        )
    if METRICS["ici"] in spec.metrics:
        yield "The integrated calibration index is descriptive. Chance keeps it above 0 even for a perfect model."
    if METRICS["calibration_boundary"] in spec.metrics:
        yield (
            "The calibration boundary is a finding about these data. Adopting it as a cutoff makes a new model, which "
            "needs new patients."
        )
    if spec.scale == "probability" and (clipped := _clipped(sample)):
        yield (
            f"{clipped:,} of the predicted risks are within {RISK_CLIP:g} of 0 or 1. They count as they are, except "
            "that the calibration fits, which need a logit, move them to that distance."
        )
    if sample.patient is not None:
        unit = "clusters" if design.trial and design.trial.cluster else "patients"
        yield f"Intervals treat the {int(sample.patients):,} {unit}, not the {len(sample):,} rows, as independent."
    if design.prevalence is not None:
        yield f"Events and non-events are weighted to the stated prevalence of {design.prevalence:g}, taken as exact."
    if sample.follow_up is not None:
        yield (
            "Risks at the horizon assume that censoring is unrelated to the outcome and to the prediction. Someone "
            "with a competing event counts as not having had the event."
        )
    if (Needs.TRIAL | Needs.ACTIONS) in spec.supplies:
        yield "Metrics of the predictions pool both arms, although care in the model arm may have changed outcomes."


def _clipped(sample: Sample) -> int:
    return int(np.count_nonzero((sample.prediction < RISK_CLIP) | (sample.prediction > 1 - RISK_CLIP)))
