"""How the batches of a staged study differ from each other."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from foreseal.engine.analysis.case_mix import mix_changed
from foreseal.engine.analysis.outcome_copies import copied_parts
from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.looks import Stage
from foreseal.schema.study import Study

Join = Callable[[Study, BlindAnalysisSet], pl.DataFrame]
"""Gives the rows of an analysis with their outcomes."""


@dataclass(frozen=True)
class BatchFindings:
    mix_changed: bool = False
    """In the patients of any of the plan's analyses."""
    copied: tuple[str, ...] = ()
    """Each batch is an extract of its own, so the outcome can leak into the predictions of just one."""


def compare_batches(study: Study, blind_set: BlindAnalysisSet, join: Join) -> BatchFindings:
    if not (starts := study.share.stage and _first_rows(study.share.stage, blind_set.observed)):
        return BatchFindings()
    rows = join(study, blind_set)
    changed = mix_changed(AnalysisSpec(study), rows, starts) or any(
        mix_changed(AnalysisSpec(each), join(each, blind_set.further[id]), starts) for id, each in study.further.items()
    )
    look = pl.lit(pl.Series(starts)).search_sorted(pl.col("position"), side="right") + 1
    rows = rows.with_columns(batch=pl.format("the new patients of look {}", look))
    batches = {str(name): part for (name,), part in rows.partition_by("batch", as_dict=True).items()}
    return BatchFindings(changed, tuple(copied_parts(rows, batches, study.plan.design.horizon)))


def _first_rows(stage: Stage, observed: pl.DataFrame) -> list[int]:
    """For each earlier look, the position in the cohort from which the patients are new. Batches are added in order."""
    arrivals = observed.group_by("patient").agg(pl.col("position").min())["position"].sort()
    return [arrivals[seen] for seen in stage.patients[:-1] if seen < len(arrivals)]
