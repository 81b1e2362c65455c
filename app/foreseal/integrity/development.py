"""What a cohort shares with a model's development list."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foreseal.integrity.coincidence import Side, beyond_chance
from foreseal.integrity.records import Columns, Mask, Records, among


@dataclass(frozen=True)
class Overlap:
    cohort: Records
    listed: Records

    @property
    def comparable_ids(self) -> bool:
        return self.cohort.namespace.casefold() == self.listed.namespace.casefold()

    @cached_property
    def columns(self) -> Columns:
        shared = self.cohort.columns & self.listed.columns
        return shared and shared & self.cohort.telling

    @cached_property
    def by_id(self) -> Mask:
        return among(self.cohort.patients, self.listed.patients)

    @cached_property
    def by_content(self) -> Mask:
        """Cohort rows under other ids that repeat a development row, if more do than chance explains."""
        if self.columns:
            listed = Side.of(self.listed, self.columns)
            if beyond_chance(self._strangers, listed, self.columns):
                return self._strangers.rows_in(listed.content)
        return np.zeros_like(self.by_id)

    @property
    def too_coarse(self) -> bool:
        """Whether most patients look like another of the cohort, or have no values. Copies of those cannot show."""
        alone = int((self._strangers.census.counts == 1).sum())
        return 2 * alone < self.cohort.count(~self.by_id).patients

    @cached_property
    def _strangers(self) -> Side:
        return Side.of(self.cohort, self.columns, self.by_id)

    @property
    def patients(self) -> Mask:
        """What `design.exclude: development` removes."""
        return self.by_id | self.cohort.whole_patients(self.by_content)
