"""Which estimators a censored sample gets: doubly robust stand-ins, or the textbook's."""

from dataclasses import replace

import numpy as np
import polars as pl

from foreseal.engine.analysis_set.covariates import describe_covariates, design_matrix, strata
from foreseal.engine.spec import AnalysisSpec
from foreseal.stats.sample import Sample
from foreseal.stats.stand_ins import CensoringModel
from foreseal.stats.survival import CENSORED, EVENT

FEWEST_TO_ADJUST = 20
"""With fewer censored patients or events, stand-ins are used only if leaving clearly depends on the covariates."""
_CLEARLY = 0.01
_MOST_UNREPRESENTED = 0.05
_EXTRAPOLATED = (
    "a group of patients had almost no chance of being followed to the horizon, so their risk is extrapolated; "
    "a shorter horizon, or longer follow-up, is needed"
)


def allow_for_censoring(spec: AnalysisSpec, rows: pl.DataFrame, sample: Sample) -> tuple[Sample, str | None]:
    """The sample to analyse, and why its intervals cannot decide a criterion, if they cannot."""
    follow_up = sample.follow_up
    if follow_up is None or not follow_up.ended(CENSORED).any():
        return sample, None
    weight, parts = sample.mass * sample.effective_size / sample.mass.sum(), strata(rows)
    models = [CensoringModel(follow_up.select(part), design_matrix(spec, rows[part]), weight[part]) for part in parts]
    if not any(len(model.design) for model in models):
        return sample, None  # with no covariates, the textbook estimate is the adjusted one
    dependent = min(model.leaving.p_value for model in models) * len(models) < _CLEARLY
    if not spec.adjusts_for_censoring:
        caution = (
            f"leaving follow-up clearly depends on one of {describe_covariates(spec)}, "
            "which analysis.censoring 'independent' assumes that it does not"
        )
        return sample, caution if dependent else None
    fewest = min(sample.patients_among(follow_up.ended(ending)) for ending in (CENSORED, EVENT))
    if fewest < FEWEST_TO_ADJUST and not dependent:
        return sample, None
    outcome, censoring_weight = np.empty((2, len(sample)))
    for part, model in zip(parts, models, strict=True):
        outcome[part], censoring_weight[part] = model.stand_ins()
    last_seen = 2 * follow_up.step + follow_up.ended(CENSORED)
    adjusted = replace(sample, outcome=outcome, follow_up=None, censoring_weight=censoring_weight, last_seen=last_seen)
    return adjusted, _EXTRAPOLATED if max(model.unrepresented for model in models) > _MOST_UNREPRESENTED else None
