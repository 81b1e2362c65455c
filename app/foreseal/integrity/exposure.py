"""The plain values that `exposure_rules` takes and gives.

Every mask has one item for each row of the cohort under review. `linkage` works out which rows those are.
"""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Counts = NDArray[np.uint32]
Entries = int | NDArray[np.int64]
"""A place in the log, for all the rows or for each."""

NEVER = sys.maxsize
"""A place after every entry of the log. It stands for what has not happened yet."""

PlanResult = Literal["met", "met_with_shortfall", "unmet", "not_independent", "retracted"]
WaivableCause = Literal[
    "completed_late", "after_attempts", "uncounted", "lost_later", "dropped_plan", "after_shortfall"
]
FailingCause = Literal["before_plan", "earlier_plan", "lost", "used_up", "staged", WaivableCause]
Cause = FailingCause | Literal["after_plan", "attempt", "rerun", "other_outcome", "returning", "declared"]
FAILING: tuple[Cause, ...] = get_args(FailingCause)
WAIVABLE: tuple[Cause, ...] = get_args(WaivableCause)
EXPOSED: tuple[Cause, ...] = ("before_plan", "completed_late", "after_attempts", "uncounted", "lost", "lost_later")
"""What `exposed` in `design.exclude` leaves out. A plan that only has to wait keeps its patients: whatever
it waits for can be withdrawn, and that would let its author choose them after a look."""


class Asked(NamedTuple):
    """What one version of a plan asks."""

    content: str
    """Equal for plans that differ only in prose, in author, or in exclusions that their data forces."""
    question: str


@dataclass(frozen=True, kw_only=True)
class RegisteredPlan:
    id: str
    model: str
    asked: Asked
    registered: int
    before: Mapping[int, Asked] = field(default_factory=dict)
    """For the entry of each amendment, in order, what it replaced."""
    attempts: int = 1
    """Those of its dataset."""

    def asked_at(self, entry: int) -> Asked:
        return next((asked for amended, asked in self.before.items() if amended > entry), self.asked)


@dataclass(frozen=True, kw_only=True)
class NearbyPlan(RegisteredPlan):
    """Another plan on some of the same patients and the same outcome."""

    since: int
    """The entry from which it waited on these patients."""
    until: int
    """The entry at which it was evaluated or withdrawn, or lost these patients. `NEVER` while it still waits."""
    result: PlanResult | None
    """None unless it was evaluated on these patients. An evaluation that has no report yet is `unmet`."""
    rows: Mask


@dataclass(frozen=True)
class Candidate:
    """The plan under review."""

    id: str | None
    """None if it is not registered yet."""
    model: str
    """Equal for all registrations of one model."""
    asked: Asked
    registered: int
    frozen: Entries
    rows: int
    unspent: Sequence[RegisteredPlan] = ()
    """Its model's unspent plans on any patients, with the plan itself if it is registered."""
    attempts: int | None = None
    """Set if it is an attempt at a holdout, to the number that the holdout allows."""


@dataclass(frozen=True)
class PriorLook:
    evaluation: str
    entry: int
    model: str
    rivals: int
    rows: Mask
    """The patients whom it exposed, unless all their rows here are later."""
    same_episodes: Mask
    """Those of `rows` that are not all earlier either. Only they can have been the subject of a rival."""
    rival_counts: Mapping[str, int] | None
    """The k that it logged for each waiting plan. Looks of release 0.1.0 logged none, and are counted anew."""
    attempt: Literal["withheld", "told"] | None = None
    """Set if it was an attempt at a holdout, which is then its `model`."""
    attempts: int = 1
    """The number that its holdout allows."""


@dataclass(frozen=True)
class LostLook:
    evaluation: str
    rows: Mask
    rerun: bool
    """True if the plan under review is the one that was lost, on the same files."""
    rivals: int
    restored: int = 0
    """The entry of the restore. Whatever is before it was in the backup, and so came before the look."""


@dataclass(frozen=True)
class Exposure:
    """Some rows of the cohort, and what an earlier look or plan means for them."""

    source: str
    """The id of that evaluation or plan."""
    cause: Cause
    rows: Mask


@dataclass(frozen=True)
class Ruling:
    exposures: list[Exposure]
    rivals: Counts
    """The k of each row."""
    unexposed: Mask
    waiting: dict[str, Mask]
    """The rows of each other plan that is waiting now."""
    tried: list[NearbyPlan]
    """The copies of this plan that were evaluated, and did not earn an approval."""
    forerunners: dict[str, int]
    """For each, the entry of the first look that it was in time for."""

    def rows_with(self, causes: Collection[Cause]) -> Mask:
        rows = np.zeros_like(self.unexposed)
        for exposure in self.exposures:
            if exposure.cause in causes:
                rows |= exposure.rows
        return rows

    def to_leave_out(self, passed_over: Callable[[set[str]], Mask] | None = None) -> Mask:
        """The rows that `exposed` leaves out. The waivable ones stay if under a tenth would be left.

        `passed_over` gives the further rows to leave out with those of some looks.
        """

        def rows(causes: Collection[Cause]) -> Mask:
            sources = {each.source for each in self.exposures if each.cause in causes}
            return self.rows_with(causes) | (passed_over(sources) if passed_over else False)

        most, certain = rows(EXPOSED), rows(set(EXPOSED) - set(WAIVABLE))
        return certain if 10 * (~most).sum() < (~certain).sum() else most

    def exposures_of(self, analysed: Mask) -> list[Exposure]:
        """With the part of rule 3 that depends on whom the plan analyses. Give each of those patients' rows."""
        unlike = (twin for twin in self.tried if not np.array_equal(twin.rows, analysed))
        causes: dict[bool, Cause] = {True: "dropped_plan", False: "earlier_plan"}
        return [*self.exposures, *(Exposure(twin.id, causes[twin.result == "retracted"], analysed) for twin in unlike)]

    def rivals_of(self, analysed: Mask) -> int:
        return int(self.rivals.max(initial=1, where=analysed))

    def counts_to_log(self, analysed: Mask) -> dict[str, int]:
        """The k that a look at these rows fixes for each plan that waits on a patient whom it is first to expose."""
        opened = {plan: rows & analysed & self.unexposed for plan, rows in self.waiting.items()}
        return {plan: self.rivals_of(rows) for plan, rows in opened.items() if rows.any()}
