"""The criteria that even a calibrated model would fail at many sites or in batches, since their patients differ."""

import numpy as np
import polars as pl

from foreseal.engine.analysis.batches import judge_batches
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis.sites import judge_sites
from foreseal.engine.planning.simulated_outcomes import with_invented_outcomes
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.findings import FailedSites
from foreseal.schema.study import Study
from foreseal.wording import counted

_MOST_ROWS = 20_000


@np.errstate(all="ignore")
def site_warnings(study: Study, rows: pl.DataFrame) -> list[str]:
    """From one draw of outcomes, on a sample of a large cohort. No real outcome is used."""
    spec, design = AnalysisSpec(study), study.plan.design
    can_draw = spec.scale == "probability" and not (design.prevalence or design.trial or design.lead_time)
    if not (can_draw and {"site", "batch"} & set(rows.columns)):
        return []
    cohort = AnalysisSet.of(spec, with_invented_outcomes(spec, rows.sample(min(rows.height, _MOST_ROWS), seed=0)))
    judged = {"site": judge_sites(cohort, "sites"), "file": judge_batches(cohort)}
    found = {part: FailedSites.of(each.failures or []) for part, each in judged.items()}
    return [
        f"On outcomes simulated from the predictions, {each.named} fails in {each.failed} of "
        f"{counted(each.sites, part)}, which would give the shortfall site_failure. Choose a criterion that every "
        f"{part} can meet, or agree on a standard that accepts that shortfall."
        for part, each in found.items()
        if each.are_widespread
    ]
