"""The criteria that a study is too small to meet, however good its model is. No real outcome is used."""

import numpy as np
import polars as pl

from foreseal.engine.analysis.criteria import bounds, confidence_of, judge_all, parts_of
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.planning.accrual import grown, looks_ahead
from foreseal.engine.planning.simulated_outcomes import with_invented_outcomes
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Criterion
from foreseal.schema.study import Study
from foreseal.stats.estimate import TOO_SMALL
from foreseal.stats.metrics import METRICS
from foreseal.wording import counted

_AMPLE = 20_000
"""No method asks for as many patients as this."""
_MOST_COPIES = 1_000_000
"""Rows that may be made up for the patients whom a staged study still awaits."""


@np.errstate(all="ignore")
def size_warnings(study: Study, rows: pl.DataFrame) -> list[str]:
    """A sentence for each interval criterion whose patients are too few for its bound, or for its method.

    A staged plan is judged as it will be at its last look.
    """
    last = looks_ahead(study, rows)[-1]
    spec = last.spec(study)
    blind, found = AnalysisSet(spec, rows, None), {}
    criteria = [each for each in study.plan.criteria if each.rule == "interval"]
    fewest = {each.id: round(fewest_patients(blind, each) * last.growth) for each in criteria}
    small = [each for each in criteria if 0 < fewest[each.id] < _AMPLE]
    if small and rows.height * (last.growth - 1) <= _MOST_COPIES:
        for judged in judge_all(AnalysisSet.of(spec, with_invented_outcomes(spec, grown(rows, last.growth))), small):
            if judged.reason and judged.reason.startswith(TOO_SMALL):
                found[judged.id] = f"on outcomes simulated from the predictions, {judged.reason}"
    for criterion in small:
        if beyond_reach(spec, criterion, fewest[criterion.id]):
            found[criterion.id] = f"no interval from {counted(fewest[criterion.id], 'patient')} can clear its bound"
    return [f"The criterion '{id}' would be inconclusive by size alone: {why}." for id, why in found.items()]


def fewest_patients(cohort: AnalysisSet, criterion: Criterion) -> int:
    parts = (
        cohort.rows.filter(cohort.membership(part)) if part else cohort.rows for part in parts_of(cohort, criterion)
    )
    return min((part["patient"].n_unique() for part in parts), default=0)


def beyond_reach(spec: AnalysisSpec, criterion: Criterion, patients: int) -> bool:
    """Whether a share's limit would miss the bound even if every patient counted in it, and all went one way."""
    if METRICS[criterion.metric].unit != "proportion" or METRICS[criterion.metric].span != (0, 1) or criterion.contrast:
        return False
    best, (at_least, at_most) = ((1 - confidence_of(spec, criterion)) / 2) ** (1 / patients), bounds(criterion)
    return bool(best < at_least or 1 - best > at_most)
