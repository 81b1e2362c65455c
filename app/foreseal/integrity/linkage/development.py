"""What a cohort shares with a model's development list."""

from dataclasses import dataclass, replace

import numpy as np
from propcache import cached_property

from foreseal.integrity.linkage.chance_agreement import Side, beyond_chance
from foreseal.integrity.linkage.copies import originals
from foreseal.integrity.linkage.id_numbers import share_ids, with_same_number
from foreseal.integrity.linkage.matching import column_choices
from foreseal.integrity.linkage.records import EMPTY, Columns, Mask, Records, among
from foreseal.integrity.linkage.strangers import are_strangers
from foreseal.schema.matching import column_key, name_key

_FIRST_ROWS = 5_000


@dataclass(frozen=True)
class Overlap:
    cohort: Records
    listed: Records
    unused: Mask | None = None
    """Rows of the list that told the model nothing, since they had no outcome."""
    is_dataset: bool = False
    """Whether the list is the cohort on which the model was recalibrated."""

    @cached_property
    def comparable_ids(self) -> bool:
        """Whether equal ids mean one patient, as they do within a namespace, or where chance cannot explain them."""
        return name_key(self.cohort.namespace) == name_key(self.listed.namespace) or share_ids(self.cohort, self.listed)

    @cached_property
    def columns(self) -> Columns:
        """The columns that both files fill alike, on which rows can be compared."""
        shared = self.cohort.columns & self.listed.columns
        filled = frozenset(column for column in shared if not self.listed.is_empty(column))
        return filled and frozenset(filter(self._on_one_scale, filled & self.cohort.informative_columns))

    def _on_one_scale(self, column: str) -> bool:
        """A column that one file has standardised, or gives in other units, cannot show a copy."""
        ours, listed = (each.sampled_numbers(column).drop_nulls().to_numpy() for each in (self.cohort, self.listed))
        if not (len(ours) and len(listed)) or np.isin(ours, listed).any():
            return True
        return bool(ours.min() <= np.median(listed) <= ours.max() and listed.min() <= np.median(ours) <= listed.max())

    @cached_property
    def by_id(self) -> Mask:
        """Cohort rows whose patient is in the list, and was used."""
        if self.unused is None:
            return self._listed_ids
        ours, listed = self.cohort.comparable_patients(self.listed)
        return self._listed_ids & among(ours, listed[~self.unused])

    @cached_property
    def _listed_ids(self) -> Mask:
        if not self.comparable_ids:
            return np.zeros(self.cohort.cells.height, bool)
        shared = self.cohort.shares_id_with(self.listed) | self.by_other_column
        return shared if self.cohort.cells.id_site else shared | with_same_number(self.cohort.ids, self.listed.ids)

    @cached_property
    def by_other_column(self) -> Mask:
        """Either file may give encounters' numbers as ids, and hold the patients' under the other's name for them."""
        cohort, listed, found = self.cohort, self.listed, np.zeros(self.cohort.cells.height, bool)
        if (name := column_key(cohort.patient_id)) in listed.columns and listed.is_informative(name):
            found |= cohort.shares_id_with(replace(listed, patient_id=name))
        if (name := column_key(listed.patient_id)) in cohort.columns and cohort.is_informative(name):
            found |= cohort.whole_patients(replace(cohort, patient_id=name).shares_id_with(listed))
        return found

    @cached_property
    def under_another_site(self) -> Mask:
        """Where ids are per site: the rows that `by_id` would mark if the list had only another name for their site."""
        cohort, listed = self.cohort, self.listed
        if cohort.cells.id_site is None or listed.site is None:
            return np.zeros(cohort.cells.height, bool)
        elsewhere = listed.bare_ids[listed.at_sites_unknown_to(cohort)]
        return cohort.at_sites_unknown_to(listed) & among(cohort.bare_ids, elsewhere)

    @cached_property
    def by_content(self) -> Mask:
        """Cohort rows under other ids that repeat a development row, if more do than chance explains."""
        patients = originals(self.listed)  # a training table may have been upsampled
        for columns in self._choices():
            ours, listed = self._strangers(columns), Side.of(self.listed, columns, patients=patients)
            if beyond_chance(ours, listed, columns) and not are_strangers(ours, listed, columns):
                return ours.rows_in(listed.content)
        return np.zeros_like(self.by_id)

    @cached_property
    def too_coarse(self) -> bool:
        """Whether most patients look like another of the cohort, or have no values. Copies of those cannot show."""
        alone = int((self._strangers(self.columns).census.counts == 1).sum())
        return 2 * alone < self.cohort.count(~self._listed_ids).patients

    def _choices(self) -> list[Columns]:
        """The most columns first. One that was coded or rounded otherwise must not hide what the rest would show."""
        alike = frozenset(column for column in self.columns if self._share_a_value(column))
        choices = {alike, *column_choices(self.cohort, self.columns, frozenset())}
        return sorted(filter(None, choices), key=lambda columns: (-len(columns), sorted(columns)))

    def _share_a_value(self, column: str) -> bool:
        ours, listed = self.cohort.cell_hashes(column), self.listed.cell_hashes(column)
        # Two columns that are written alike nearly always show it in their first rows.
        return any(among(ours[:rows], listed[:rows][listed[:rows] != EMPTY]).any() for rows in (_FIRST_ROWS, None))

    def _strangers(self, columns: Columns) -> Side:
        return Side.of(self.cohort, columns, self._listed_ids)

    @property
    def patients(self) -> Mask:
        """What `design.exclude: development` removes."""
        return self.by_id | self.cohort.whole_patients(self.by_content)
