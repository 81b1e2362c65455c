"""Which of a cohort's sites are large enough to judge, and which to name. That needs no outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from foreseal.approval.row_counts import MOST_MISSING
from foreseal.engine.analysis_set.counting import count_by, count_patients
from foreseal.engine.analysis_set.subgroups import fits_a_report

MOST_SITES = 500
"""Of more sites than this, only the largest are analysed."""
_FEWEST_TO_JUDGE = 10
_BLANK = ""
"""Patients without a site are judged together, if they are many."""


@dataclass(frozen=True)
class Sites:
    """A dataset's `min_group_size` decides which sites a report shows, and not which are judged."""

    judged: dict[str, int]
    """The number of patients at each, in the sites' order."""
    shown: dict[str, int]
    patients: int
    fewest: int

    @classmethod
    def of(cls, rows: pl.DataFrame, fewest: int) -> Self:
        """A lone site is shown if it has half of the patients, and the others are too many to find by subtraction."""
        if "site" not in rows:
            return cls({}, {}, 0, fewest)
        patients = count_patients(rows["patient"])
        counts = count_by(rows, "site").filter(
            pl.col("patients") >= min(fewest, _FEWEST_TO_JUDGE),
            pl.col("level").is_not_null() | (pl.col("patients") > MOST_MISSING * patients),
        )
        largest = counts.sort("patients", "level", descending=True).head(MOST_SITES).sort("level")
        judged: dict[str, int] = {site or _BLANK: size for site, _, size in largest.iter_rows()}
        shown = {
            site: size for site, size in judged.items() if size >= fewest and site != _BLANK and fits_a_report(site)
        }
        if len(shown) < 2 and not fewest <= patients - sum(shown.values()) <= patients / 2:
            shown = {}
        return cls(judged if shown or len(judged) > 1 else {}, shown, patients, fewest)

    def parts(self, rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
        if sum(self.judged.values()) < self.patients:
            rows = rows.filter(pl.col("site").is_in([each for each in self.judged if each != _BLANK]).fill_null(True))
        parts = {site or _BLANK: part for (site,), part in rows.partition_by("site", as_dict=True).items()}
        return {site: parts[site] for site in self.judged}

    def told(self, sites: Sequence[str]) -> list[tuple[str, int]]:
        """Their names and sizes. Those that are not shown get a number, if they are enough patients together."""
        hidden = [self.judged[site] for site in sites if site not in self.shown]
        numbered = [(f"unnamed site {number}", size) for number, size in enumerate(hidden, 1)]
        named = [(site, self.shown[site]) for site in sites if site in self.shown]
        return named + numbered if sum(hidden) >= self.fewest else named
