"""The few things that are worked out from outcome values outside an analysis. No value leaves this module.

- Whether two datasets' outcomes agree. One of the two must have been unblinded already.
- Whether any outcome is dated before its prediction, as one yes or no.
- Whether follow-up ends before a horizon, and whether any value is 0 or less. Either leaves criteria undecided.
- How a custodian's corrected outcomes line up with those that were unblinded, and which datasets have the same.
- Whether an analyst's file repeats the outcomes that were unblinded.

Each is about a whole dataset, and never about rows that an analyst picked.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import polars as pl
from propcache import cached_property

from foreseal.integrity.linkage.matching import RowKeys
from foreseal.integrity.linkage.outcome_agreement import Agreement, RowOutcomes, agreement, strongest
from foreseal.integrity.linkage.records import Records
from foreseal.integrity.linkage.renamed_sites import under_other_site_names
from foreseal.schema.errors import BadData
from foreseal.service.cohorts import cohort_records, load_cohort, load_outcome_index
from foreseal.service.deployment import Deployment
from foreseal.service.reading import StoredOutcomes
from foreseal.stats.survival import Censoring, FollowUp
from foreseal.store.histories import DatasetHistory
from foreseal.store.tables import Attachment
from foreseal.tables import OutcomeIndex, Table
from foreseal.tables.outcome_values import OutcomeValues
from foreseal.wording import counted

_STALE = 0.05
_FEWEST_STAYING = 60
"""With fewer, and under 5% of the rows, the analysis would find that the risk is extrapolated."""


@dataclass(frozen=True)
class AlignedOutcomes:
    """Corrected outcomes, row for row with the ones that were sealed first."""

    sealed: bytes
    changed: int
    swapped: bool
    left_out: int
    """The rows that had no outcome, and for which the correction has one."""


@dataclass(frozen=True)
class StoredCohort:
    """One cohort of a dataset, which is read when it is first needed."""

    deployment: Deployment
    dataset: DatasetHistory
    attachment: Attachment
    proposed: bytes | None = None
    """Corrected outcomes that are not stored yet. They are compared in place of the stored ones."""

    @cached_property
    def table(self) -> Table:
        return load_cohort(self.deployment, self.attachment)

    @cached_property
    def records(self) -> Records:
        return cohort_records(self.deployment, self.table, self.dataset.row.document)

    @cached_property
    def outcome_index(self) -> OutcomeIndex | None:
        """None while the outcomes are awaited, and for a cohort that was replaced."""
        outcomes = self.dataset.outcomes
        if outcomes is None or not self.dataset.in_force(self.attachment):
            return None
        return load_outcome_index(self.deployment, outcomes)

    def renamed_sites(self, other: "StoredCohort") -> list[RowKeys]:
        """Where both number their patients by site, the pairs of rows at sites that the outcomes show to be one."""
        if not (self.table.id_site and other.table.id_site and self._may_compare(other)):
            return []
        versions = product(self._versions(), other._versions(replaced=True))
        found = (under_other_site_names(self.records, ours, other.records, theirs) for ours, theirs in versions)
        return [keys for keys in found if keys]

    def _may_compare(self, other: "StoredCohort") -> bool:
        return other.dataset.unblinded and self.outcome_index is not None and other.outcome_index is not None

    def agreement_with(self, other: "StoredCohort", keys: RowKeys) -> Agreement:
        """The strongest agreement between any version of each side's outcomes."""
        if not self._may_compare(other):
            return "unknown"
        units = [
            np.arange(each.table.height, dtype=np.uint64) if keys.by_row else each.records.patients
            for each in (self, other)
        ]
        pairs = keys.patient_pairs(*units)
        if pairs.is_empty():
            return "unknown"
        order = pl.Series(units[0]).cast(pl.String) if keys.by_position else self.records.ids
        found = {
            agreement(replace(ours, patients=units[0]), replace(theirs, patients=units[1]), pairs, order)
            for ours in self._versions()
            for theirs in other._versions(replaced=True)
        }
        return strongest(found)

    @cached_property
    def has_early_outcome(self) -> bool:
        document = self.dataset.row.document
        if self.outcome_index is None or not (document.columns.date and getattr(document.outcome, "date", None)):
            return False
        return (self._current["outcome_date"] < self.records.dates).any()

    def follow_up_ends_before(self, horizon: float) -> bool:
        """Whether someone who stays free of events has almost no chance of being followed that long.

        The limit depends on the dataset alone, so all the answers together tell just one time. If a plan could move
        it, they would trace the curve of censoring, and with that the number of events.
        """
        if self.outcome_index is None or (rows := self._current.drop_nulls()).is_empty():
            return False
        follow_up = FollowUp.until(horizon, rows["time"].to_numpy(), rows["status"].to_numpy())
        return Censoring(follow_up, np.ones(rows.height)).chance_of_staying < min(0.05, _FEWEST_STAYING / rows.height)

    @cached_property
    def has_value_of_zero_or_less(self) -> bool:
        return self.outcome_index is not None and (self._current["value"] <= 0).any()

    @property
    def _current(self) -> pl.DataFrame:
        """For each row of the cohort."""
        assert self.outcome_index is not None
        return self._values(self._blobs[-1]).select(pl.all().gather(self._outcome_rows(self.outcome_index)))

    def align(self, corrected: StoredOutcomes, replaced_blob: str) -> AlignedOutcomes:
        """A correction keeps the patients: each who had an outcome needs one, and one who had none gains none."""
        assert self.outcome_index is not None
        index, new = corrected.open_index(), OutcomeValues.from_bytes(corrected.sealed).rows
        if index.below_limit and not self.outcome_index.below_limit:
            raise BadData("some corrected outcomes are written as below a limit, for which no plan has said what to do")
        rows = {"first": self._outcome_rows(self.outcome_index), "new": self._outcome_rows(index)}
        pairs = pl.DataFrame(rows).drop_nulls("first")
        if lacking := pairs["new"].null_count():
            raise BadData(
                f"the corrected file has no outcome for {counted(lacking, 'row')} of the cohort that had one. A "
                "correction keeps the patients: give each an outcome, or retract the report"
            )
        values = pairs.select("first").hstack(new[pairs["new"]]).unique()
        if values["first"].is_duplicated().any():
            raise BadData("the outcomes had one row for each patient, and the corrected file gives a patient several")
        first, replaced = self._values(self._blobs[0]), self._values(replaced_blob)
        aligned = (
            first.with_row_index("first").select("first").join(values, on="first", how="left", maintain_order="left")
        )
        used = aligned["first"].is_in(values["first"].implode())
        aligned = aligned.drop("first")
        # The onset of an outcome that an earlier release stored is only a guess.
        now, before, turned = (
            each.filter(used).drop("outcome_onset", strict=False) for each in (aligned, replaced, _swapped(first))
        )
        changed, swapped = now.to_struct().ne_missing(before.to_struct()).sum(), now.equals(turned)
        left_out = (rows["first"].is_null() & rows["new"].is_not_null()).sum()
        return AlignedOutcomes(OutcomeValues(aligned).to_bytes(), int(changed), swapped, int(left_out))

    def was_sealed_like(self, other: "StoredCohort") -> bool:
        """Whether both first had the very same outcomes, row for row. Only the custodian of both may learn that."""
        return self._values(self._blobs[0]).equals(other._values(other._blobs[0]))

    def is_repeated_in(self, other: StoredOutcomes) -> bool:
        """Whether another file has most of these outcomes, as an extract of a few days earlier would.

        It must do far better than guessing the commonest outcome for everyone. Only an evaluation may ask.
        """
        assert self.outcome_index is not None
        rows = {"ours": self._outcome_rows(self.outcome_index), "theirs": self._outcome_rows(other.open_index())}
        pairs = pl.DataFrame(rows).drop_nulls()
        if 2 * pairs.height <= rows["ours"].count():
            return False
        read = OutcomeValues.from_bytes(other.sealed).rows.select(pl.selectors.matches("^(event|status|value)$"))
        theirs = read.to_series().gather(pairs["theirs"])
        versions = (self._values(blob)[theirs.name].gather(pairs["ours"]) for blob in self._blobs)
        return any(
            (ours != theirs).sum() < _STALE * (len(ours) - ours.unique_counts().to_numpy().max()) for ours in versions
        )

    @property
    def _blobs(self) -> list[str]:
        """The outcomes that were sealed first, and then those of each correction."""
        outcomes = self.dataset.outcomes
        assert outcomes is not None and outcomes.sealed_blob is not None
        return [outcomes.sealed_blob, *(each.sealed_blob for each in self.dataset.corrections)]

    def _values(self, blob: str) -> pl.DataFrame:
        return OutcomeValues.from_bytes(self.deployment.blobs.read(blob)).rows

    def _outcome_rows(self, index: OutcomeIndex) -> pl.Series:
        return index.locate(self.table, self.dataset.row.document)

    def _versions(self, *, replaced: bool = False) -> list[RowOutcomes]:
        """The first outcomes and the last. Those that were `replaced` in between matter because they were seen."""
        assert self.outcome_index is not None
        try:
            rows = self._outcome_rows(self.outcome_index)
        except BadData:  # the custodian has replaced one of two files, and the other does not join with it yet
            return []
        blobs = dict.fromkeys(self._blobs if replaced else [self._blobs[0], self._blobs[-1]])
        versions = [OutcomeValues.from_bytes(self.proposed).rows] if self.proposed else map(self._values, blobs)
        return [
            RowOutcomes(
                self.records.patients, each.select(pl.all().gather(rows)), self.records.dates, self.records.measurements
            )
            for each in versions
        ]


def _swapped(values: pl.DataFrame) -> pl.DataFrame:
    """With event and non-event, or event and censoring, changed round."""
    if "status" in values.columns:
        return values.with_columns(pl.col("status").replace({0: 1, 1: 0}))
    return values.with_columns(~pl.col("event")) if "event" in values.columns else values.clear(values.height)
