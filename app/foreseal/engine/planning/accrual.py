"""What a staged study is taken to look like later: evenly spaced looks, at patients who resemble those at hand."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foreseal.engine.rows import in_value_order
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.looks import Share, Stage
from foreseal.schema.study import Study
from foreseal.stats.sample import renumber

_SEED = 20_250_103


@dataclass(frozen=True)
class LookAhead:
    share: Share
    growth: float = 1.0
    """Its patients, as a multiple of those at hand."""

    def spec(self, study: Study) -> AnalysisSpec:
        return AnalysisSpec(study.model_copy(update={"share": self.share}))


def looks_ahead(study: Study, rows: pl.DataFrame) -> list[LookAhead]:
    """The present look and, for a staged plan, each of those that remain."""
    stages, stage = study.plan.analysis.stages, study.share.stage
    if stages is None or rows.is_empty() or (stage and stage.last):
        return [LookAhead(study.share)]
    *earlier, now = stage.patients if stage else [rows["patient"].n_unique()]
    spaced = np.linspace(now, max(stages.patients, now), max(stages.looks - len(earlier), 1))
    sizes: list[int] = np.unique(spaced.round().astype(int)).tolist()
    each_stage = (
        Stage(patients=[*earlier, *sizes[: at + 1]], planned=stages.patients, last=size == sizes[-1])
        for at, size in enumerate(sizes)
    )
    return [LookAhead(study.share.model_copy(update={"stage": each}), each.patients[-1] / now) for each in each_stage]


def grown(rows: pl.DataFrame, growth: float) -> pl.DataFrame:
    """The rows in order of their values, with copies as new patients. `patient` numbers them in order of arrival."""
    rows = in_value_order(rows)
    codes = renumber(rows["patient"].to_numpy().astype(np.intp))
    codes = np.arange(rows.height) if codes is None else codes
    patients = int(codes.max()) + 1
    rows = rows.with_columns(patient=np.random.default_rng(_SEED).permutation(patients).astype(np.uint32)[codes])
    copy = np.tile(np.arange(np.ceil(growth), dtype=np.uint32), rows.height)
    units = pl.selectors.by_name("patient", "cluster", require_all=False)
    copies = rows[np.repeat(np.arange(rows.height), int(np.ceil(growth)))]
    copies = copies.with_columns(units + (units.max() + 1) * pl.Series(copy))
    return copies.filter(pl.col("patient") < round(patients * growth))
