"""The criteria that even a calibrated model would fail at many sites, since their patients differ."""

import numpy as np
import polars as pl

from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis.sites import failures_at_sites
from foreseal.engine.planning.simulated_outcomes import with_invented_outcomes
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.study import Study
from foreseal.wording import counted

_MOST_ROWS = 20_000


@np.errstate(all="ignore")
def site_warnings(study: Study, rows: pl.DataFrame) -> list[str]:
    """From one draw of outcomes, on a sample of a large cohort. No real outcome is used."""
    spec, design = AnalysisSpec(study), study.plan.design
    if (
        "site" not in rows.columns
        or spec.scale != "probability"
        or design.prevalence
        or design.trial
        or design.lead_time
    ):
        return []
    sample = rows.sample(min(rows.height, _MOST_ROWS), seed=0)
    return [
        f"On outcomes simulated from the predictions, '{each.criterion}' fails at {len(each.failed)} of "
        f"{counted(each.sites, 'site')}, which would give the shortfall site_failure. Choose a criterion that every "
        "site can meet, or agree on a standard that accepts that shortfall."
        for each in failures_at_sites(AnalysisSet.of(spec, with_invented_outcomes(spec, sample)))
        if each.is_widespread
    ]
