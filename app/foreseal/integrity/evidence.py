"""All that a check may look at, and what it returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from foreseal.integrity.linkage.development import Overlap
from foreseal.integrity.linkage.records import Mask, Records
from foreseal.integrity.wording import Count
from foreseal.schema.report import Check, CheckStatus
from foreseal.schema.study import Study

Failing = Literal["before_plan", "same_model", "spare_plan", "erased", "forgotten"]
Cause = Failing | Literal["rival", "other_outcome", "returning", "same_file", "rerun"]
FAILING: tuple[Cause, ...] = get_args(Failing)


@dataclass(frozen=True)
class Exposure:
    """Rows of this cohort whose patients an earlier evaluation analysed, and what that means for this plan."""

    evaluation: str
    cause: Cause
    rows: Mask


@dataclass(frozen=True)
class Evidence:
    study: Study
    cohort: Records
    analysed: Mask
    development: Overlap | None
    exposures: list[Exposure]

    def count(self, rows: Mask) -> Count:
        """Of these rows, those that the plan analyses."""
        return self.cohort.count(rows & self.analysed)

    @cached_property
    def everyone(self) -> Count:
        return self.cohort.count(self.analysed)


@dataclass(frozen=True)
class Finding:
    status: CheckStatus
    detail: str
    count: Count | None = None

    def named(self, check: str) -> Check:
        return Check(
            check=check, status=self.status, detail=self.detail, **(self.count._asdict() if self.count else {})
        )


NO_DEVELOPMENT_LIST = Finding(
    "not_checked", "The model has no development list. Register it with one to have this checked."
)
