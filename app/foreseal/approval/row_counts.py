"""How much of a cohort is absent from its analysis."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from foreseal.schema.criteria import Subgroup
from foreseal.schema.results import Imbalance, Omissions, SampleSummary
from foreseal.wording import counted

MOST_MISSING = 0.1


@dataclass(frozen=True, kw_only=True)
class RowCounts:
    cohort: int
    excluded: Mapping[str, int]
    """How many rows were left out for each reason."""
    cohort_patients: int
    patients_lost: Mapping[str, int]
    """Where patients have several rows, how many patients each reason took."""
    lacking_both: Mapping[str, int]
    """The `rows` and `patients` that have no outcome, but were left out for want of another value."""
    unlike_arms: Sequence[Imbalance]
    lacking_columns: Sequence[str] = ()
    """Those for want of which rows were left out."""
    thinned: Mapping[str, Sequence[Subgroup]] = field(default_factory=dict)
    copied_rows: int = 0
    idle_comparator: bool = False
    censored_at_once: float = 0
    """The share of the analysed rows that were censored before anyone had the event."""
    beyond_follow_up: int = 0
    """The rows that `after_outcome` took, although they follow no event."""

    @classmethod
    def blind(cls, omissions: Omissions, rows: int, patients: int, excluded: Mapping[str, int]) -> Self:
        return cls(
            cohort=rows,
            excluded=excluded,
            cohort_patients=patients,
            patients_lost=omissions.patients_lost or {},
            lacking_both=omissions.lacking_both or {},
            unlike_arms=omissions.unlike_arms or (),
            lacking_columns=list(omissions.excluded_by_column or ()),
            thinned=omissions.thinned or {},
            copied_rows=omissions.copied_rows or 0,
            idle_comparator=bool(omissions.idle_comparator),
        )

    @classmethod
    def of(cls, sample: SampleSummary) -> Self:
        excluded = {each.reason: each.rows for each in sample.excluded}
        counts = cls.blind(sample, sample.cohort_rows, sample.cohort_patients, excluded)
        censored_at_once = (sample.censored_at_once or 0) / max(sample.rows, 1)
        return replace(counts, censored_at_once=censored_at_once, beyond_follow_up=sample.beyond_follow_up or 0)

    @property
    def leaves_out_outcomes(self) -> bool:
        """Whether any row was left out that has an outcome, or may have."""
        return bool(self.excluded.keys() - {"missing_outcome"})

    @property
    def share_dropped_by_plan(self) -> float:
        """Of all the rows or all the patients, those that were left out for another reason than a missing outcome."""
        reasons = "missing_value", "after_outcome", "below_limit", "development", "exposed"
        return max(sum(lost.get(each, 0) for each in reasons) / max(whole, 1) for _, whole, lost in self._losses())

    @property
    def analysed(self) -> int:
        return self.cohort - sum(self.excluded.values())

    @property
    def repeats(self) -> bool:
        return self.cohort > self.cohort_patients

    @property
    def has_gaps(self) -> bool:
        """Whether so many outcomes are missing, or so many more in one arm, that they could change the result."""
        return bool(self.too_many("missing_outcome")) or "losses" in self.unlike_arms

    @property
    def drops_non_events(self) -> bool:
        """Whether `after_outcome` took over a tenth of the rows that should have been analysed."""
        return self.beyond_follow_up > MOST_MISSING * (self.analysed + self.beyond_follow_up)

    def too_many(self, reason: str) -> str | None:
        """Words such as "60 of 500 rows", if that reason takes over a tenth of the rows, the patients or a level."""
        unfollowed, both = (self.censored_at_once, self.lacking_both) if reason == "missing_outcome" else (0, {})
        for unit, whole, lost in self._losses():
            eligible = whole - lost.get("development", 0) - lost.get("exposed", 0)
            count = lost.get(reason, 0) + both.get(f"{unit}s", 0)
            count += lost.get("below_limit", 0) if reason == "missing_outcome" else 0
            count += round(unfollowed * (eligible - count))
            if count > MOST_MISSING * eligible:
                return f"{count:,} of {counted(eligible, unit)}"
        if levels := self.thinned.get(reason):
            return f"Over 10% of the rows with {levels[0].column} '{levels[0].level}'"
        return None

    def _losses(self) -> Iterator[tuple[str, int, Mapping[str, int]]]:
        """For rows and for patients: how many there were, and how many each reason took."""
        yield "row", self.cohort, self.excluded
        yield "patient", self.cohort_patients, self.patients_lost if self.repeats else self.excluded
