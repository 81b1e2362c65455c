"""All that an evaluation needs but the outcomes. It holds no patient id."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.approval.row_counts import RowCounts
from foreseal.schema.results import Omissions
from foreseal.tables.archive import Archive, pack

_TABLES = ("unscored", "set_aside")
"""Those beside the rows. Their columns are stored as TABLE:NAME."""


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
    | `acts_by` | where the outcome is dated too, the last instant that `date` can mean |
    | `trait:NAME` | the column NAME, as numbers or levels, for the table of characteristics |
    """
    excluded: dict[str, int]
    merged_rows: int
    cohort_rows: int
    cohort_patients: int
    omissions: dict[str, Any] = field(default_factory=dict)
    """The fields of `Omissions`, as JSON."""
    development: dict[str, Any] = field(default_factory=dict)
    """For each trait that the model's development list has too, its `ColumnSummary` there, as JSON."""
    further: dict[str, "BlindAnalysisSet"] = field(default_factory=dict)
    """Those of the plan's further analyses, by their ids."""
    unscored: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The `patient`, `outcome_row` and any `date` of the rows that have an outcome, but lack another value."""
    set_aside: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Some columns of the `development` and `exposed` rows that were left out from the period of these."""

    @property
    def observed(self) -> pl.DataFrame:
        return self.rows.drop_nulls("outcome_row")

    @property
    def unobserved(self) -> pl.DataFrame:
        return self.rows.filter(pl.col("outcome_row").is_null())

    @property
    def row_counts(self) -> RowCounts:
        omissions = Omissions.model_validate(self.omissions)
        return RowCounts.blind(omissions, self.cohort_rows, self.cohort_patients, self.excluded)

    @property
    def positions(self) -> NDArray[np.uint32]:
        """The cohort rows whose outcomes any of the plan's analyses will see, in order."""
        own = self.observed["position"].to_numpy()
        return (
            np.unique(np.concatenate([own, *(each.positions for each in self.further.values())]))
            if self.further
            else own
        )

    def with_further(self, further: dict[str, "BlindAnalysisSet"]) -> "BlindAnalysisSet":
        """Arms whose predictions differ were not randomised, in whichever analysis the predictions are."""
        omissions = self.omissions
        if any("predictions" in each.row_counts.unlike_arms for each in further.values()):
            omissions = omissions | {"unlike_arms": sorted({*self.row_counts.unlike_arms, "predictions"})}
        return replace(self, omissions=omissions, further=further)

    def to_bytes(self) -> bytes:
        """A further analysis's columns are stored as ID/NAME. No other column has a slash before its first colon."""
        parts = self._columns
        for id, each in self.further.items():
            parts |= {f"{id}/{name}": column for name, column in each._columns.items()}
        return pack(self._facts | {"further": {id: each._facts for id, each in self.further.items()}}, parts)

    @property
    def _columns(self) -> dict[str, pl.Series]:
        return self.rows.to_dict() | {f"{name}:{each.name}": each for name in _TABLES for each in getattr(self, name)}

    @classmethod
    def _of(cls, columns: dict[str, pl.Series], facts: dict[str, Any]) -> "BlindAnalysisSet":
        def taken(prefix: str) -> pl.DataFrame:
            apart = [name for name in columns if name.startswith(prefix)]
            return pl.DataFrame({name.removeprefix(prefix): columns.pop(name) for name in apart})

        facts = facts | {name: taken(f"{name}:") for name in _TABLES}
        return cls(pl.DataFrame(columns), **facts)

    @property
    def _facts(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("rows", "further", *_TABLES)}

    @classmethod
    def from_bytes(cls, data: bytes) -> "BlindAnalysisSet":
        archive = Archive(data)
        facts, own = dict(archive.facts), dict(archive)
        further = {}
        for id, its_facts in facts.pop("further", {}).items():
            columns = {name.removeprefix(f"{id}/"): own.pop(name) for name in archive if name.startswith(f"{id}/")}
            further[id] = cls._of(columns, its_facts)
        return cls._of(own, facts | {"further": further})
