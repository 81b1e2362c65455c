"""How a cohort's batches differ from each other."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from foreseal.engine.analysis.case_mix import mix_changed
from foreseal.engine.analysis.outcome_copies import copied_parts
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis.sites import SiteFindings, judge_sites
from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.rows import Analysed
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.findings import FailedSites
from foreseal.schema.looks import Stage
from foreseal.schema.study import Study

Join = Callable[[Study, BlindAnalysisSet], pl.DataFrame]
"""Gives the rows of an analysis with their outcomes."""
_NAME = "the cohort's file {}"


def copied_batches(analysed: Analysed, horizon: float | None) -> list[str]:
    """Each batch is an extract of its own, so the outcome can leak into the predictions of just one."""
    rows = analysed.rows if analysed.as_predicted is None else analysed.as_predicted  # a lead time blanks scores
    if "batch" not in rows.columns:
        return []
    parts = sorted(rows.partition_by("batch", as_dict=True).items())
    named = {_NAME.format(number): part for (number,), part in parts}
    return copied_parts(rows, named, horizon) if len(named) > 1 else []


def judge_batches(cohort: AnalysisSet) -> SiteFindings:
    """A batch of cases alone, or one whose outcomes were never linked, can make up for a model's failure elsewhere.

    Under a stated prevalence the number of cases changes nothing, so batches are not judged.
    """
    if "batch" not in cohort.rows.columns or cohort.spec.plan.design.prevalence is not None:
        return SiteFindings()
    as_sites = cohort.rows.with_columns(site=pl.format(_NAME, "batch").cast(pl.Categorical))
    found = judge_sites(replace(cohort, rows=as_sites), "batches")
    return found if FailedSites.of(found.failures or []).have_half_the_patients else replace(found, failures=None)


def mix_changed_between_looks(study: Study, blind_set: BlindAnalysisSet, join: Join) -> bool:
    """In the patients of any of the plan's analyses."""
    if not (starts := study.share.stage and _first_rows(study.share.stage, blind_set.observed)):
        return False
    analyses = [(study, blind_set), *((each, blind_set.further[id]) for id, each in study.further.items())]
    return any(mix_changed(AnalysisSpec(each), join(each, rows), starts) for each, rows in analyses)


def _first_rows(stage: Stage, observed: pl.DataFrame) -> list[int]:
    """For each earlier look, the position in the cohort from which the patients are new. Batches are added in order."""
    arrivals = observed.group_by("patient").agg(pl.col("position").min())["position"].sort()
    return [arrivals[seen] for seen in stage.patients[:-1] if seen < len(arrivals)]
