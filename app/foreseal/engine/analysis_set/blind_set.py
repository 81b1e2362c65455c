"""All that an evaluation needs but the outcomes. It holds no patient id."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.tables.archive import Archive, pack


@dataclass(frozen=True)
class BlindAnalysisSet:
    """The selected rows, with counts of those left out. It is stored at unblinding, and the job reads it back."""

    rows: pl.DataFrame
    """The columns of `engine.rows`, before any reduction, target weight or hiding of small levels, and:

    | Column | Meaning |
    |---|---|
    | `position` | the row's place in the cohort |
    | `outcome_row` | its place in the outcome values; null where its outcome is missing |
    | `unit` | a code for the unit of analysis, where some unit has several rows to reduce |
    | `date` | the time of the prediction, where the dataset has one |
    | `chance` | the fitted chance that the row's unit has an outcome, where enough outcomes are missing to fit it |
    """
    excluded: dict[str, int]
    merged_rows: int
    cohort_rows: int
    cohort_patients: int

    @property
    def observed(self) -> pl.DataFrame:
        return self.rows.drop_nulls("outcome_row")

    @property
    def unobserved(self) -> pl.DataFrame:
        return self.rows.filter(pl.col("outcome_row").is_null())

    @property
    def positions(self) -> NDArray[np.uint32]:
        """The cohort rows whose outcomes the analysis will see, in order."""
        return self.observed["position"].to_numpy()

    def to_bytes(self) -> bytes:
        return pack({name: value for name, value in vars(self).items() if name != "rows"}, self.rows.to_dict())

    @classmethod
    def from_bytes(cls, data: bytes) -> "BlindAnalysisSet":
        archive = Archive(data)
        return cls(pl.DataFrame(dict(archive)), **archive.facts)
